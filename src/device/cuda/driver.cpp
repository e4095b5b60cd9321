#include "device/cuda/driver.h"

#include "mind/error.h"
#include "support/format.h"

namespace mind::device::cuda {

std::string Driver::describe(gpu::Result result) const {
  const char* name = nullptr;
  const char* meaning = nullptr;
  error_name.unchecked(result, &name);
  error_text.unchecked(result, &meaning);
  if (name == nullptr || meaning == nullptr) return support::text("CUDA error {}", static_cast<int>(result));
  return support::text("{} ({})", meaning, name);
}

gpu::ContextHandle Driver::primary_context(int number) const {
  gpu::ContextHandle context = 0;
  retain_primary_context(&context, number);
  return context;
}

std::optional<gpu::ContextHandle> Driver::make_current(gpu::ContextHandle context) const {
  gpu::ContextHandle current = 0;
  get_context(&current);
  if (current == context) return {};
  set_context(context);
  return current != 0 ? std::optional(current) : std::nullopt;
}

const Driver& driver() try {
  static const Driver& loaded = *new Driver(support::Library::open("libcuda.so.1"));
  return loaded;
} catch (const DeviceError& error) {
  support::fail<DeviceError>("no usable CUDA driver ({}); install NVIDIA's driver", error.what());
}

}  // namespace mind::device::cuda
