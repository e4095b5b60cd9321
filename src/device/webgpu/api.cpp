#include "device/webgpu/api.h"

#include <pthread.h>

#include <atomic>
#include <cstdlib>

#include "mind/error.h"
#include "support/environment.h"
#include "support/format.h"

namespace mind::device::webgpu {
namespace {

constexpr uint32_t major_version = 27;
#ifdef __APPLE__
constexpr const char* library_name = "libwgpu_native.dylib";
#else
constexpr const char* library_name = "libwgpu_native.so";
#endif

/// Why the library may no longer be called, or null.
std::atomic<const char*> obstacle = nullptr;

support::Library find_library() {
  if (const auto path = support::environment("MIND_WGPU_LIBRARY")) return support::Library::open(*path);
#ifdef MIND_WGPU_LIBRARY
  try {
    return support::Library::open(MIND_WGPU_LIBRARY);
  } catch (const DeviceError&) {  // NOLINT(bugprone-empty-catch): this is not the machine that built MIND
  }
#endif
  return support::Library::open(library_name);
}

Api load() {
  try {
    support::Library library = find_library();
    // Structures change from one major version to the next. A build that was given no version says 0.
    const uint32_t found = library.function<uint32_t()>("wgpuGetVersion")() >> 24;
    if (found != major_version && found != 0) support::fail<DeviceError>("its version is {}", found);
    return Api{std::move(library)};
  } catch (const DeviceError& error) {
    support::fail<DeviceError>(
        "no usable wgpu-native ({}); install version {}.0.4, such as conda-forge's wgpu-native, and name its {} in "
        "MIND_WGPU_LIBRARY",
        error.what(), major_version, library_name);
  }
}

Api start() {
  Api loaded = load();
  // Mesa's layer for choosing a GPU asks the desktop, and complains on stderr if there is none. MIND chooses by itself.
  if (!support::environment("XDG_RUNTIME_DIR")) setenv("NODEVICE_SELECT", "1", 0);  // NOLINT(concurrency-mt-unsafe)
  const InstanceExtras extras;
  const InstanceDescriptor descriptor{&extras.chain};
  loaded.instance = loaded.create_instance(&descriptor);
  pthread_atfork(nullptr, nullptr, [] {
    obstacle = "WebGPU cannot be used after fork, as the parent had used it; fork first, or use exec";
  });
  // The drivers are loaded by now, so this runs before their destructors.
  (void)std::atexit([] { obstacle = "the WebGPU driver has shut down, as the process is exiting"; });
  return loaded;
}

}  // namespace

const Api& api() {
  if (const char* reason = obstacle) throw DeviceError(reason);
  static const Api& loaded = *new Api(start());
  return loaded;
}

bool is_out_of_reach() noexcept { return obstacle != nullptr; }

}  // namespace mind::device::webgpu
