#include "device/gpu/driver.h"

#include <pthread.h>

#include <atomic>

#include "mind/error.h"
#include "support/format.h"

namespace mind::device::gpu {
namespace {

using support::fail;

/// A bit for each Api. `inherited` is written only by a new child, which has one thread.
std::atomic<unsigned> started = 0;
unsigned inherited = 0;

unsigned bit_of(Api api) { return 1U << static_cast<unsigned>(api); }

}  // namespace

std::string_view name_of(Api api) { return api == Api::cuda ? "CUDA" : "HIP"; }

void Driver::start() const {
  require_usable();
  const Result result = initialize.unchecked(0);
  // ROCm 5 reports that there is none as an invalid one.
  if (result == Result::no_device || result == Result::invalid_device) {
    fail<DeviceError>("the {0} driver finds no GPU; check {0}_VISIBLE_DEVICES{1}", name_of(api),
                      api == Api::hip ? ", and that you may use /dev/kfd" : "");
  }
  if (result != Result::success) {
    fail<DeviceError>("the {} driver cannot start: {}; install one that suits the GPU", name_of(api), describe(result));
  }
  if (started.fetch_or(bit_of(api)) == 0) pthread_atfork(nullptr, nullptr, [] { inherited = started; });
}

void Driver::require_usable() const {
  if ((inherited & bit_of(api)) == 0) return;
  fail<DeviceError>("{} cannot be used after fork, as the parent had used it; fork first, or use exec", name_of(api));
}

Address Driver::try_to_allocate(size_t bytes) const {
  Address address = 0;
  const Result result = allocate.unchecked(&address, bytes);
  if (result == Result::out_of_memory) return 0;
  allocate.check(result);
  return address;
}

bool Driver::has_reached(Event event) const {
  const Result result = query_event.unchecked(event);
  if (result != Result::not_ready) query_event.check(result);
  return result == Result::success;
}

void Driver::allow_shared_bytes(Function /*function*/, int /*bytes*/) const {}

TileMap Driver::encode(const uop::TileBox& /*box*/, std::span<const uint64_t> /*slots*/) const {
  fail<DeviceError>("{} has no engine that copies tiles", name_of(api));
}

void Driver::check(Result result, const char* call) const {
  if (result == Result::success) return;
  if (result == Result::out_of_memory) fail<LimitError>("{}: the GPU is out of memory", call);
  if (result == Result::shut_down)
    fail<DeviceError>("the {} driver has shut down, as the process is exiting", name_of(api));
  fail<DeviceError>("{}: {}", call, describe(result));
}

}  // namespace mind::device::gpu
