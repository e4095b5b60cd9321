// The collectives, in a world of any size. Each rank works out what the others hold.
#include <csignal>
#include <thread>

#include "dist/ranks.h"
#include "io/files.h"

namespace {

using namespace mind;
using namespace checks;
using dist::Combine;

/// Of magnitudes so unlike that another order gives another sum.
Tensor held_by(int rank, const Shape& shape) {
  return (sample_f32(shape, rank + 1) * std::pow(100.0, rank % 2)).realize();
}

Tensor in_rank_order(const std::function<Tensor(int)>& of,
                     const std::function<Tensor(Tensor, Tensor)>& combine = std::plus()) {
  Tensor total = of(0);
  for (int rank = 1; rank < dist::world_size(); ++rank) total = combine(total, of(rank));
  return total;
}

void check_each_collective() {
  const int rank = dist::rank(), size = dist::world_size();
  for (const Shape& shape : {Shape{size, 7}, Shape{size * 20'011}, Shape{0, 2}}) {
    const auto of = [&](int other) { return held_by(other, shape); };
    const Tensor total = in_rank_order(of), x = of(rank);
    CHECK(values(dist::all_reduce(x)) == values(total));
    CHECK(values(dist::broadcast(x, size - 1)) == values(of(size - 1)));
    const Dim share = shape[0] / size;
    CHECK(values(dist::reduce_scatter(x)) == values(total.slice(0, share * rank, share * (rank + 1))));
    std::vector<Tensor> all;
    for (int other = 0; other < size; ++other) all.push_back(of(other));
    CHECK(files::identical({{"", dist::all_gather(x)}}, {{"", stack(all)}}));
    CHECK(values(x) == values(of(rank)));
  }
  dist::barrier();
}

void check_each_combination() {
  for (const DType dtype : {bool_, i8, u32, i64, u64, bf16, f64}) {
    CAPTURE(dtype);
    const auto of = [&](int rank) { return tensor({rank + 1, 4 - rank, 0}).cast(dtype); };
    const Tensor x = of(dist::rank());
    CHECK(values(dist::all_reduce(x, Combine::max)) ==
          values(in_rank_order(of, [](Tensor a, Tensor b) { return maximum(a, b); })));
    if (dtype == bool_) continue;
    CHECK(
        files::identical({{"", dist::all_reduce(x, Combine::product)}}, {{"", in_rank_order(of, std::multiplies())}}));
  }
  const double own = dist::rank();
  const double last = dist::world_size() - 1, any_nan = last == 0 ? 1 : not_a_number;
  for (const DType dtype : {f16, f32, f64}) {
    const Tensor x =
        tensor({own, -1 - own, own == 0 ? 1 : not_a_number, own == last ? 1 : -not_a_number, -inf}).cast(dtype);
    CHECK(values(dist::all_reduce(x, Combine::min)) == exactly({0, -1 - last, any_nan, any_nan, -inf}));
    CHECK(values(dist::all_reduce(x, Combine::max)) == exactly({last, -1, any_nan, any_nan, -inf}));
  }
  const Tensor zeros_of_both_signs = tensor({own == 0 ? -0.0 : 0.0, own == last ? -0.0 : 0.0});
  CHECK(all(signbit(dist::all_reduce(zeros_of_both_signs, Combine::min))).item<bool>());
  CHECK(any(signbit(dist::all_reduce(zeros_of_both_signs, Combine::max))).item<bool>() == (last == 0));
  CHECK(dist::all_reduce(tensor(own), Combine::mean).item<double>() == (dist::world_size() - 1) / 2.0);
  CHECK_THROWS_AS(dist::all_reduce(arange(2), Combine::mean), DTypeError);
  CHECK_THROWS_AS(dist::broadcast(ones({2}), dist::world_size()), IndexError);
  CHECK_THROWS_AS(dist::reduce_scatter(ones({})), ShapeError);
  CHECK(!requires_grad(dist::all_reduce(param(ones({2})))));
}

void check_under_jit() {
  const int rank = dist::rank(), size = dist::world_size();
  const Tensor total = zeros({2}).realize();
  int traces = 0;
  const auto step = jit(
      [&](const Tensor& x, const Tensor& big) {
        ++traces;
        const Tensor ignored_by_most = dist::all_gather(x);
        const std::vector<Tensor> sums = dist::all_reduce({x * 2, Tensor(), big + 1, arange(2), big * 2});
        dist::barrier();
        total.assign(total + sum(sums[0]) + sums[3] + sums[2][0] + sums[4][1]);
        return rank == 0 ? sum(ignored_by_most) : sum(x) * size;
      },
      {.dynamic = {{.max = 8}}});
  const Tensor big = ones({70'000}).realize();
  double expected = 0, calls = 0;
  for (const int length : {3, 3, 3, 3, 3, 3, 8, 1}) {
    CHECK(step(ones({length}), big).item<double>() == length * size);
    expected += size * (2 * length + 4), calls += 1;
  }
  CHECK(values(total) == exactly({expected, expected + calls * size}));
  CHECK(traces == 1);
}

TEST_CASE("dist: without a launcher a program is a world of one") {
  CHECK((dist::rank() == 0 && dist::world_size() == 1 && dist::local_rank() == 0));
  check_each_collective();
  check_each_combination();
  check_under_jit();
}

TEST_CASE("rank: collectives" * doctest::skip()) {
  const Runtime runtime({.device = dist::local_device().name()});
  CHECK(std::to_string(dist::world_size()) == variable("OMPI_COMM_WORLD_SIZE"));
  CHECK(dist::local_rank() == dist::rank());
  check_each_collective();
  check_each_combination();
  check_under_jit();
}

TEST_CASE_FIXTURE(Job, "dist: the collectives, on several ranks and on one") {
  if (!is_possible()) return;
  CHECK_MESSAGE(run(1, "collectives"), output);
  // NCCL sums in an order of its own, which two ranks don't show.
  CHECK_MESSAGE(run(is_chosen("cuda") ? 2 : 3, "collectives"), output);
  if (is_chosen("cuda")) return;
  CHECK_MESSAGE(run(2, "collectives", {"MIND_CPU_BACKEND=interp"}), output);
}

/// Each call has another input, and a result at another address.
TEST_CASE("rank: replays" * doctest::skip()) {
  const Runtime runtime({.device = dist::local_device().name()});
  const auto step = jit([](const Tensor& x) {
    const Tensor total = sum(dist::all_gather(dist::all_reduce(x * 2) + 1));
    return dist::broadcast(total);
  });
  std::vector<Tensor> results;
  for (int call = 0; call < 30; ++call) {
    if (call == 10 && dist::rank() == 0) std::cout << "warm\n" << std::flush;
    results.push_back(step(full({1000}, static_cast<float>(call))));
    synchronize();  // so that no rank is far behind the one that prints
  }
  const int size = dist::world_size();
  for (int call = 0; call < 30; ++call) CHECK(results[call].item<double>() == 1000 * size * (2 * call * size + 1));
}

TEST_CASE_FIXTURE(Job, "dist: on a GPU a graph replays the collectives, but for one that writes a result") {
  if (!is_chosen("cuda") || !is_possible()) return;
  for (const int ranks : {1, 2}) {
    REQUIRE_MESSAGE(run(ranks, "replays", {"NCCL_DEBUG=INFO", "NCCL_DEBUG_SUBSYS=COLL"}), output);
    // NCCL logs each call that it gets, and a replay makes none.
    const std::string cold = output.substr(0, output.find("warm\n")), warm = output.substr(cold.size());
    for (const std::string call : {"AllReduce: opCount", "AllGather: opCount"})
      CHECK_MESSAGE((contains(cold, call) && !contains(warm, call)), output);
    CHECK_MESSAGE(contains(warm, "Broadcast: opCount"), output);
  }
}

TEST_CASE("rank: a fault" * doctest::skip()) {
  const std::string fault = dist::rank() == 1 ? variable("FAULT") : "";
  const auto step = jit([](const Tensor& x) { return dist::all_reduce(x); });
  step(ones({2, 3}));
  if (fault == "ends") return;
  if (fault == "throws") throw Error("the data is bad");
  if (fault == "dies") (void)std::raise(SIGKILL);
  if (fault == "hangs") std::this_thread::sleep_for(std::chrono::minutes(5));
  fault == "differs" ? dist::broadcast(ones({2, 3})) : step(fault == "reshapes" ? ones({3, 2}) : ones({2, 3}));
  // The host runs ahead of a GPU, but only until a collective of its own, as before a checkpoint is written.
  if (is_chosen("cuda")) dist::broadcast(ones({}).to("cpu"));
  std::cout << "went on\n";
}

TEST_CASE_FIXTURE(Job, "dist: a rank that disagrees, ends, dies or hangs ends the job with a message") {
  if (!is_possible()) return;
  const std::string place = is_chosen("cuda") ? " on a GPU" : "";
  const std::vector<std::pair<std::string, std::string>> faults = {
      {"reshapes", "mind: the ranks disagree: rank 0 is at all_reduce (sum) of f32[2, 3]" + place +
                       ", but rank 1 is at all_reduce (sum) of f32[3, 2]" + place + "\n"},
      {"differs", "but rank 1 is at broadcast from rank 0 of f32[2, 3]"},
      {"ends", "but rank 1 is at the end of its program"},
      {"throws", "the data is bad"},
      {"dies", "rank 1"},
      {"hangs", "another rank is dead or stuck: rank 0 has waited 3 s at all_reduce"}};
  for (const auto& fault : faults) {
    CHECK(!run(2, "a fault",
               {"FAULT=" + fault.first, fault.first == "hangs" ? "MIND_DIST_TIMEOUT_S=3" : "MIND_DIST_TIMEOUT_S=600"}));
    CHECK_MESSAGE((contains(output, fault.second) && !contains(output, "went on")), output);
  }
}

}  // namespace
