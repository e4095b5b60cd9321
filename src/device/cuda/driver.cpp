#include "device/cuda/driver.h"

#include <pthread.h>

#include "mind/error.h"
#include "support/format.h"

namespace mind::device::cuda {
namespace {

/// Written only by a new child, which has one thread.
bool forked = false;

std::string describe(const Driver& api, Result result) {
  const char* name = nullptr;
  const char* meaning = nullptr;
  api.error_name.unchecked(result, &name);
  api.error_text.unchecked(result, &meaning);
  if (name == nullptr || meaning == nullptr) return support::text("CUDA error {}", static_cast<int>(result));
  return support::text("{} ({})", meaning, name);
}

Driver load() {
  try {
    return Driver{support::Library::open("libcuda.so.1")};
  } catch (const DeviceError& error) {
    support::fail<DeviceError>("no usable CUDA driver ({}); install NVIDIA's driver", error.what());
  }
}

Driver start() {
  const Driver api = load();
  const Result result = api.initialize.unchecked(0);
  if (result == Result::no_device) throw DeviceError("the CUDA driver finds no GPU; check CUDA_VISIBLE_DEVICES");
  if (result != Result::success) {
    support::fail<DeviceError>("the CUDA driver cannot start: {}; install one that suits the GPU",
                               describe(api, result));
  }
  pthread_atfork(nullptr, nullptr, [] { forked = true; });
  return api;
}

}  // namespace

const Driver& driver() {
  if (forked) throw DeviceError("CUDA cannot be used after fork, as the parent had used it; fork first, or use exec");
  static const Driver& api = *new Driver(start());
  return api;
}

std::string describe(Result result) { return describe(driver(), result); }

void check(Result result, const char* call) {
  if (result == Result::success) return;
  if (result == Result::out_of_memory) support::fail<LimitError>("{}: the GPU is out of memory", call);
  if (result == Result::shut_down) throw DeviceError("the CUDA driver has shut down, as the process is exiting");
  support::fail<DeviceError>("{}: {}", call, describe(result));
}

}  // namespace mind::device::cuda
