// How many blocks a device's allocator gives and takes back in a second, and on CUDA how many the driver does.
//
//   mind_allocation [DEVICE]
#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>

#include "device/cuda/driver.h"
#include "device/registry.h"
#include "mind/error.h"

namespace {

using namespace mind::device;

/// The median of several trials.
template <class Pair>
double pairs_a_second(int count, const Pair& pair) {
  std::array<double, 5> rates{};
  for (double& rate : rates) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < count; ++i) pair();
    rate = count / std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  std::ranges::sort(rates);
  return rates[rates.size() / 2];
}

void measure(Device& device, size_t bytes) {
  const double cached = pairs_a_second(1'000'000, [&] { device.release(device.allocate(bytes), bytes); });
  std::printf("%10zu bytes: %6.1f million pairs a second", bytes, cached / 1e6);
  if (device.name().starts_with("cuda")) {  // whose context the allocations above have made current
    const cuda::Driver& api = cuda::driver();
    const double direct = pairs_a_second(100, [&] { api.free(api.try_to_allocate(bytes)); });
    std::printf(", %.0f x cuMemAlloc and cuMemFree (%.1f us)", cached / direct, 1e6 / direct);
  }
  std::printf("\n");
}

}  // namespace

int main(int argc, char** argv) try {
  Device& device = find(argc > 1 ? argv[1] : "gpu");
  std::printf("%s\n", device.properties().description.c_str());
  for (const size_t bytes : {1 << 10, 1 << 20, 64 << 20}) measure(device, bytes);
} catch (const mind::Error& error) {
  (void)std::fprintf(stderr, "mind_allocation: %s\n", error.what());
  return 1;
}
