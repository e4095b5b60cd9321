// Compiled programs give the interpreter's bits. They run on the default device, so MIND_DEVICE tests any other.
#include <doctest/doctest.h>

#include <algorithm>

#include "property/program.h"
#include "support/process.h"
#include "tensor/checks.h"

namespace mind::property {
namespace {

Steps steps() { return checks::webgpu_is_chosen() ? Steps::portable : Steps::any; }

/// Lavapipe is slow to compile. The model in codegen/words_test.cpp runs more of the same lowering.
int seeds(int usual) { return checks::webgpu_is_chosen() ? usual / 2 : usual; }

/// Tensor cores have bits of their own. tensor/tensor_cores_test.cpp holds them to a tolerance.
RuntimeConfig compiled(uint64_t seed) {
  const bool gcc = seed % 5 == 4 && support::find_program("gcc");
  return {.max_threads = Random(seed).pick({1, 2, 3, 7}), .c_compiler = gcc ? "gcc" : "", .tensor_cores = "off"};
}

/// Runs `write` in both runtimes.
void check_against_interpreter(uint64_t seed, const std::function<Program()>& write) {
  std::vector<Elements> expected;
  {
    const Runtime runtime(interpreted());
    const Tensors outputs = write().outputs;
    realize(outputs);
    std::ranges::transform(outputs, std::back_inserter(expected), elements_of);
  }
  const Runtime runtime(compiled(seed));
  const Program program = write();
  const Tensors& outputs = program.outputs;
  INFO(program.listing);
  realize(outputs);
  for (size_t output = 0; output < outputs.size(); ++output) {
    CAPTURE(output);
    CHECK(difference(elements_of(outputs[output]), expected[output], outputs[output].dtype()) == "");
  }
}

Program call_at_several_extents(uint64_t seed) {
  Random random(~seed);
  const int64_t most = 2 + random_extent(random, 20'000), least = random.below(2);
  std::vector<int64_t> extents{random_extent(random, 40'000 / most)};
  if (random.one_in(2)) extents.push_back(random.between(1, 3));
  const int axis = random.below(extents.size() + 1);
  extents.insert(extents.begin() + axis, most);

  Program calls;
  const auto body = [&](const Tensor& x) {
    Program program = random_program(seed, {x}, 50'000, steps());
    calls.listing = program.listing;
    return program.outputs;
  };
  const auto traced = jit(body, {.dynamic = {{.axis = axis, .max = most, .min = least}}});
  for (const int64_t extent : {most, least, random.between(least, most), std::min<int64_t>(most - 1, 33)}) {
    extents[axis] = extent;
    std::ranges::copy(traced(random_tensor(random, extents, f32)), std::back_inserter(calls.outputs));
    calls.listing += "\ncalled with n = " + std::to_string(extent);
  }
  return calls;
}

/// Whatever is assigned to one state may read the others, in step with the write or not.
Program assign_repeatedly(uint64_t seed) {
  Random random(~seed);
  const int64_t side = random_extent(random, 300);
  Tensors states;
  for (int count = 0; count < 3; ++count) states.push_back(random_tensor(random, {side, side}, f32));

  Program calls;
  const auto step = jit([&] {
    const Program program = random_program(seed, states, 30'000, steps());
    calls.listing = program.listing;
    Random choices(seed);
    for (const Tensor& state : states) {
      const Tensor other = choices.pick(states), output = choices.pick(program.outputs).cast(f32);
      const Tensor change = output.shape() == state.shape() ? output : other;
      if (choices.one_in(3)) {
        const int axis = choices.below(2);
        const auto write = [&] { state.assign_slice(axis, side / 3, change.slice(axis, 0, side / 2)); };
        choices.one_in(2) ? write() : cond(sum(other) > 0, write);
        if (choices.one_in(2)) continue;
      }
      const int axis = choices.below(2);
      const bool portable = steps() == Steps::portable;
      const Tensor centred = state - (portable ? max(state, axis, true) : mean(state, axis, true));
      const Tensor product = portable ? matmul(coarse(state), coarse(other)) : matmul(state, other);
      state.assign(choices.pick({change, state + change, state * 0.5 + other, other.transpose(0, 1) - state,
                                 state.flip(1), centred, product}));
    }
    return choices.one_in(2) ? program.outputs : Tensors();
  });
  for (int call = 0; call < 3; ++call) std::ranges::copy(step(), std::back_inserter(calls.outputs));
  std::ranges::copy(states, std::back_inserter(calls.outputs));
  return calls;
}

/// `apply` keeps the first axis, which is the batch.
void check_rows(Random& random, std::vector<int64_t> shape, const std::function<Tensor(const Tensor&)>& apply) {
  const int64_t batch = random.pick({37, 64, 130});
  shape.insert(shape.begin(), batch);
  const Tensor x = random_tensor(random, shape, f32);
  const Elements whole = elements_of(apply(x));
  const auto symbolic = jit(apply, {.dynamic = {{.max = batch}}});
  for (const int64_t rows : {int64_t{1}, random.between(2, 17)}) {
    const Tensor part = x.slice(0, batch - rows, batch).realize();
    const Elements expected(whole.end() - std::ssize(whole) / batch * rows, whole.end());
    CHECK(difference(elements_of(apply(part)), expected, f32) == "");
    CHECK(difference(elements_of(symbolic(part)), expected, f32) == "");
  }
}

TEST_CASE("random graphs equal the interpreter") {
  for_each_seed(seeds(60), [](uint64_t seed) {
    check_against_interpreter(seed, [=] { return random_program(seed, {}, 150'000, steps()); });
  });
}

TEST_CASE("random graphs with gradients equal the interpreter") {
  for_each_seed(seeds(10), [](uint64_t seed) {
    check_against_interpreter(seed, [=] { return random_program_with_gradients(seed, 60'000, steps()); });
  });
}

TEST_CASE("rare graphs with gradients equal the interpreter") {
  // Products whose zeros would shorten the chains in some lanes only; and one whose windows differ from row to row.
  for (const uint64_t seed : {107654, 108097, 108980}) {
    check_against_interpreter(seed, [=] { return random_program_with_gradients(seed, 60'000, steps()); });
  }
}

TEST_CASE("random graphs with a symbolic extent equal the interpreter") {
  for_each_seed(seeds(20),
                [](uint64_t seed) { check_against_interpreter(seed, [=] { return call_at_several_extents(seed); }); });
}

TEST_CASE("random assignments equal the interpreter") {
  for_each_seed(seeds(8),
                [](uint64_t seed) { check_against_interpreter(seed, [=] { return assign_repeatedly(seed); }); });
}

TEST_CASE("a row's result is the same in a batch of any size") {
  for_each_seed(seeds(2), [](uint64_t seed) {
    const Runtime runtime(compiled(seed));
    Random random(seed);
    // Long rows are split among cores in a small batch only.
    const int64_t length = seed % 2 == 0 ? random.between(16'385, 20'000) : random.between(2, 1100);
    const int64_t channels = random.pick({3, 32, 120});
    const Tensor weights = random_tensor(random, {length, random.between(1, 70)}, f32);
    const Tensor filters = random_tensor(random, {random.between(1, 20), channels, 3, 3}, f32);
    check_rows(random, {length}, [](const Tensor& x) { return sum(x, 1); });
    check_rows(random, {length}, [](const Tensor& x) { return softmax(x); });
    check_rows(random, {length}, [](const Tensor& x) { return layer_norm(x); });
    check_rows(random, {length}, [&](const Tensor& x) { return matmul(x, weights); });
    check_rows(random, {channels, 7, 9}, [&](const Tensor& x) { return conv2d(x, filters, {.padding = 1}); });
  });
}

}  // namespace
}  // namespace mind::property
