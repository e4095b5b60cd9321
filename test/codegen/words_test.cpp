// What lowering makes up for on WebGPU, checked without it.
#include <doctest/doctest.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "codegen/lower/passes.h"
#include "codegen/model.h"
#include "property/exact.h"
#include "uop/build.h"
#include "uop/evaluate.h"
#include "uop/math/expand.h"
#include "uop/rewrite.h"

namespace mind::property {
namespace {

using namespace uop;

/// With the fewest buffers that WebGPU allows.
Target word_target(bool exact_floats, int processors = 1) {
  return {.language = Target::Language::wgsl,
          .architecture = "a model",
          .processors = processors,
          .subgroup_size = 32,
          .workgroup_bytes = 32 << 10,
          .vector_bytes = 0,
          .has_shuffles = false,
          .only_words = true,
          .exact_floats = exact_floats,
          .most_threads = 256,
          .most_buffers = 8};
}

bool computes_with_f64(const Case& test, const Target& target) {
  return std::ranges::any_of(schedule::schedule(test.request, target).kernels, [](const schedule::Kernel& kernel) {
    return std::ranges::count(topological_order(kernel.body), f64, &UOp::dtype) > 0;
  });
}

/// The worst that WGSL allows of normal floats: no fused multiply-add, and quotients and roots that are `off` places
/// out.
UOp on_a_poor_gpu(const UOp& root, int off) {
  return transform(codegen::distrust_floats(expand_all(root), word_target(false)), [&](const UOp& node, UOps sources) {
    if (node.is(Op::Fma)) return sources[0] * sources[1] + sources[2];
    const UOp exact = node.with(std::move(sources));
    const bool is_inexact = node.dtype() == f32 && (node.is(Op::Div) || node.is(Op::Sqrt));
    return is_inexact ? exact * (1 + off * 0x1p-23) : exact;
  });
}

/// In units of the last place, over arguments of both signs whose result is normal. The exponent of the first reaches
/// `range`.
double worst_error(Op op, int operands, int range = 60) {
  UOps formals{operand(f32, 0), operand(f32, 1)};
  formals.resize(operands);
  const UOp function = make(op, formals);
  Evaluator evaluate({function, on_a_poor_gpu(function, 2), on_a_poor_gpu(function, -2)});
  Random random(static_cast<uint64_t>(op));
  const auto draw = [&](int most) {
    const auto mantissa = static_cast<float>(random.between(1 << 23, 1 << 24) * random.pick({-1, 1}));
    return Bits{std::bit_cast<uint32_t>(std::ldexp(mantissa, static_cast<int>(random.between(-most, most)) - 24))};
  };
  const auto real = [](Bits bits) { return std::bit_cast<float>(static_cast<uint32_t>(bits)); };
  double worst = 0;
  for (int sample = 0; sample < 20'000; ++sample) {
    const std::span<const Bits> results = evaluate(std::array{draw(sample % 2 == 0 ? 7 : range), draw(7)});
    const float expected = real(results[0]);
    if (!std::isnormal(expected)) continue;
    for (const Bits found : results.subspan(1)) {
      const double error = std::abs(double{real(found)} - expected) / std::ldexp(1.0, std::ilogb(expected) - 23);
      worst = std::isnan(error) ? INFINITY : std::max(worst, error);
    }
  }
  return worst;
}

TEST_CASE("words: random graphs equal the interpreter on a model, or are refused for their f64") {
  for_each_seed(50, [](uint64_t seed) {
    const Case test = Case::random(seed, 20'000);
    const Target target = word_target(true, seed % 4 ? 1 : 128);
    if (!computes_with_f64(test, target)) return check_on_model(test, target);
    CHECK_THROWS_WITH_AS(check_on_model(test, target), doctest::Contains("f64"), DTypeError);
  });
}

TEST_CASE("words: integers, comparisons and casts keep every bit, with no help from floats") {
  const Runtime runtime(interpreted());
  for (int number = 0; number < static_cast<int>(f64); ++number) {
    const auto dtype = static_cast<DType>(number);
    CAPTURE(dtype);
    check_on_model(Case::of(exact_operations(dtype)), word_target(false));
  }
}

TEST_CASE("words: transcendental functions stay within 8 places, and remainders exact, on the poorest GPU") {
  for (Op op = Op::Exp; op <= Op::Erf; op = static_cast<Op>(static_cast<int>(op) + 1)) {
    CAPTURE(name_of(op));
    CHECK(worst_error(op, 1) <= 8);
  }
  for (const Op op : {Op::Atan2, Op::Hypot, Op::Pow}) {
    CAPTURE(name_of(op));
    CHECK(worst_error(op, 2) <= 8);
  }
  for (const Op op : {Op::Fmod, Op::Mod, Op::FloorDiv}) {
    CAPTURE(name_of(op));
    CHECK(worst_error(op, 2, 13) == 0);
  }
}

TEST_CASE("words: kernels keep to the limits on buffers and loops") {
  const Runtime runtime(interpreted());
  Random random(0);
  Tensors parts;
  Tensor total = zeros({5});
  for (int i = 0; i < 40; ++i) total += parts.emplace_back(random_tensor(random, {5}, f32));
  Target target = word_target(false);
  check_on_model(Case::of({total, concat(parts), argmax(total * parts[0])}), target);

  const Tensor places = random_tensor(random, {3000}, u8).cast(i64) % 7;
  const Case scattering = Case::of({scatter_add(zeros({7}, i8), 0, places, random_tensor(random, {3000}, i8))});
  synchronize();
  target.most_iterations = 200;
  check_on_model(scattering, target);
  target.most_iterations = 20;
  CHECK_THROWS_WITH_AS(check_on_model(scattering, target), doctest::Contains("iterations"), LimitError);
  target.most_buffer_bytes = 16;
  CHECK_THROWS_WITH_AS(check_on_model(Case::of({total}), target), doctest::Contains("20 bytes"), LimitError);
}

}  // namespace
}  // namespace mind::property
