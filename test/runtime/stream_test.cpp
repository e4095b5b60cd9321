// A prepared call on a CUDA stream of the host's.
#include "runtime/workloads.h"
#include "support/library.h"

using namespace mind;
using namespace checks;

TEST_CASE("prepared: on the host's stream, a call is in order with the host's work" *
          doctest::skip(!is_chosen("cuda"))) {
  constexpr size_t side = 64, bytes = side * side * sizeof(float);
  const auto function = jit([](const Tensor& x) { return many_products(x, 5) + 1; });
  PreparedCall call = function.prepare(zeros({side, side}));

  const support::Library driver = support::Library::open("libcuda.so.1");
  const auto cuda = [&]<class... Arguments>(const char* name, Arguments... arguments) {
    return driver.function<int(Arguments...)>(name)(arguments...);
  };
  void *context = nullptr, *stream = nullptr, *x = nullptr, *y = nullptr;
  float* result = nullptr;
  REQUIRE(cuda("cuDevicePrimaryCtxRetain", &context, 0) == 0);
  REQUIRE(cuda("cuCtxSetCurrent", context) == 0);
  REQUIRE(cuda("cuStreamCreate", &stream, 1U) + cuda("cuMemAllocHost_v2", &result, bytes) == 0);
  REQUIRE(cuda("cuMemAlloc_v2", &x, bytes) + cuda("cuMemAlloc_v2", &y, bytes) == 0);
  call.use_stream(stream);

  for (const float value : {1.0F, 2.0F, 4.0F}) {
    std::atomic<bool> is_open = false;
    const auto hold_the_stream = +[](void* gate) {
      while (!*static_cast<std::atomic<bool>*>(gate)) std::this_thread::yield();
    };
    REQUIRE(cuda("cuLaunchHostFunc", stream, hold_the_stream, &is_open) == 0);
    CHECK(cuda("cuMemsetD32Async", x, std::bit_cast<unsigned>(value), side * side, stream) == 0);
    call.start({{x, bytes}}, {{y, bytes}});
    CHECK(cuda("cuMemcpyDtoHAsync_v2", result, y, bytes, stream) == 0);
    CHECK(!call.is_done());
    is_open = true;
    CHECK(cuda("cuStreamSynchronize", stream) == 0);
    CHECK(call.is_done());
    CHECK(std::count(result, result + side * side, value + 1) == side * side);
  }
  CHECK_FAILS(call({{static_cast<char*>(x) + 4, bytes}}, {{y, bytes}}), Error, "aligned to 16");
  CHECK(cuda("cuMemFree_v2", x) + cuda("cuMemFree_v2", y) + cuda("cuMemFreeHost", result) == 0);
}
