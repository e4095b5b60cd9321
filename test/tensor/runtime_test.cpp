#include <optional>
#include <thread>

#include "tensor/checks.h"

using namespace mind;
using namespace checks;

namespace {

void launch_one() { (tensor({1., 2.}) * 2).realize(); }

}  // namespace

TEST_CASE("runtime: the innermost is current, whatever the order of destruction") {
  std::optional<Runtime> outer(std::in_place);
  const Runtime middle;
  {
    const Runtime inner;
    launch_one();
    CHECK(inner.stats().kernels_launched == 1);
  }
  outer.reset();
  launch_one(), launch_one();
  CHECK(middle.stats().kernels_launched == 2);
  CHECK(Runtime::current().stats().kernels_launched == 2);
}

TEST_CASE("runtime: a detached one is current only where it is entered") {
  Runtime runtime = Runtime::detached({});
  launch_one();
  std::thread([&] {
    launch_one();
    const Runtime::Scope scope = runtime.enter();
    launch_one();
  }).join();
  CHECK(runtime.stats().kernels_launched == 1);
}

TEST_CASE("runtime: threads may read one lazy tensor") {
  const Tensor shared = param(tensor({1., 2.})) * 3;
  std::vector<Values> seen(4);
  {
    std::vector<std::jthread> threads;
    threads.reserve(seen.size());
    for (Values& mine : seen) threads.emplace_back([&] { mine = values(shared); });
  }
  for (const Values& found : seen) CHECK(found == exactly({3, 6}));
}

TEST_CASE("runtime: a profile totals each kernel's launches") {
  const Runtime runtime({.profile = true});
  launch_one(), launch_one();
  REQUIRE(runtime.profile().size() == 1);
  CHECK(runtime.profile()[0].launches == 2);
}
