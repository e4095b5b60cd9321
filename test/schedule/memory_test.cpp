// Intermediates share an arena, and outputs take their inputs' place, only where nothing can notice.
#include <doctest/doctest.h>

#include <algorithm>

#include "property/case.h"
#include "schedule/schedule.h"
#include "uop/build.h"
#include "uop/tensors.h"

namespace mind::schedule {
namespace {

using namespace uop;

struct Tenancy {
  int64_t begin, end;
  size_t first_kernel, last_kernel;
};

std::vector<Tenancy> tenancies(const Schedule& plan) {
  std::vector<Tenancy> all;
  for (int id = 0; id < std::ssize(plan.arrays); ++id) {
    const Array& array = plan.arrays[id];
    if (!array.offset) continue;
    std::vector<size_t> users;
    for (size_t kernel = 0; kernel < plan.kernels.size(); ++kernel) {
      if (std::ranges::count(plan.kernels[kernel].arrays, id) > 0) users.push_back(kernel);
    }
    const int64_t bytes = array.elements.bounds().max * size_of(array.dtype);
    all.push_back({*array.offset, *array.offset + bytes, users.front(), users.back()});
  }
  return all;
}

void check_arena(const Schedule& plan) {
  const std::vector<Tenancy> all = tenancies(plan);
  for (const Tenancy& a : all) {
    CHECK(a.begin % 64 == 0);
    CHECK(a.end <= plan.arena_bytes);
    const auto collides = [&](const Tenancy& b) {
      return &a != &b && a.begin < b.end && b.begin < a.end && a.first_kernel <= b.last_kernel &&
             b.first_kernel <= a.last_kernel;
    };
    CHECK(std::ranges::none_of(all, collides));
  }
}

UOp square(int slot) { return make(Op::Input, f32, {tuple({index(64), index(64)})}, Slot{slot}); }
/// A scan always reaches memory.
UOp running_sum(const UOp& x) { return scan(combiner_of(Op::Add, f32), {x})[0]; }

/// For each output, the input that it may overwrite, or -1.
std::vector<int> donors(const UOps& outputs, const std::vector<Donation>& donations = {{0, 0}}) {
  const Schedule plan = schedule({{square(0), square(1)}, outputs, donations}, {});
  std::vector<int> all;
  for (const int array : plan.outputs) all.push_back(plan.arrays[array].donor.value_or(-1));
  return all;
}

TEST_CASE("the arena never overlaps live arrays") {
  property::for_each_seed(100, [](uint64_t seed) {
    check_arena(schedule(property::Case::random(seed, 20'000).request, {}));

    // Many sizes and lifetimes, so that holes are split and joined.
    property::Random random(seed);
    UOps values{square(0)};
    for (int step = 0; step < 20; ++step) {
      const UOp joined = make(Op::Concat, {random.pick(values), values.back()}, Along{0});
      values.push_back(
          running_sum(slice(joined, 0, index(0), index(random.between(1, joined.shape()[0].bounds().max)))));
    }
    check_arena(schedule({{square(0)}, {values.back()}}, {}));
  });
}

TEST_CASE("a chain of any length needs room for two intermediates") {
  UOp x = square(0);
  for (int step = 0; step < 10; ++step) x = running_sum(x);
  const Schedule plan = schedule({{square(0)}, {x}}, {});
  CHECK(tenancies(plan).size() == 9);
  CHECK(plan.arena_bytes == 2 * 64 * 64 * 4);
}

TEST_CASE("a donation is accepted where each element is read only to be replaced") {
  const UOp x = square(0), y = square(1);
  CHECK(donors({x * 2 + transpose(y)}) == std::vector{0});
  CHECK(donors({x + contract(y, y)}) == std::vector{0});
  CHECK(donors({running_sum(y)}) == std::vector{0});
  CHECK(donors({x + y, x - y}, {{0, 0}, {1, 1}}) == std::vector{0, 1});
  // The other reader runs first, whichever order they are asked for in.
  CHECK(donors({x + 1, running_sum(x)}) == std::vector{0, -1});
  CHECK(donors({running_sum(x), x + 1}, {{0, 1}}) == std::vector{-1, 0});
}

TEST_CASE("a donation is refused while the old value is needed") {
  const UOp x = square(0), y = square(1);
  CHECK(donors({transpose(x) + 1}) == std::vector{-1});
  CHECK(donors({x + flip(x, 1)}) == std::vector{-1});
  CHECK(donors({contract(x, y)}) == std::vector{-1});
  CHECK(donors({x + 1, x}) == std::vector{-1, -1});
  CHECK(donors({running_sum(y), contract(running_sum(y), x)}) == std::vector{-1, -1});
  CHECK(std::ranges::count(donors({y + 1, y * 2}, {{0, 0}, {0, 1}}), 0) == 1);
}

TEST_CASE("kernels that overwrite an input come last") {
  const UOp x = square(0);
  const Schedule plan = schedule({{x}, {x + 1, running_sum(running_sum(x))}, {{0, 0}}}, {});
  CHECK(plan.kernels.size() == 3);
  CHECK(plan.commit == 2);
}

}  // namespace
}  // namespace mind::schedule
