#include "jit/settings.h"

#include <algorithm>
#include <charconv>

#include "device/cpu/cpu_device.h"
#include "device/cuda/cuda_device.h"
#include "device/registry.h"
#include "jit/kernel_cache.h"
#include "mind/error.h"
#include "support/environment.h"
#include "support/format.h"

namespace mind::exec {
namespace {

using support::fail;

constexpr int most_threads = 1024;
constexpr int longest_tuning_ms = 24 * 3600 * 1000;
constexpr int usual_cache_mb = 1024;

void default_to(std::string& setting, const char* variable, const std::string& fallback = {}) {
  if (setting.empty()) setting = support::environment(variable).value_or(fallback);
}

std::optional<int> whole_number(const char* variable, int least, int most) {
  const std::optional<std::string> value = support::environment(variable);
  if (!value) return std::nullopt;
  int number = 0;
  const auto [end, error] = std::from_chars(value->data(), value->data() + value->size(), number);
  if (error != std::errc() || end != value->data() + value->size() || number < least || number > most) {
    fail<DeviceError>("{} is '{}'; it must be a whole number from {} to {}", variable, *value, least, most);
  }
  return number;
}

void default_to(std::optional<bool>& setting, const char* variable) {
  if (!setting) setting = whole_number(variable, 0, 1) == 1;
}

void resolve_backends(RuntimeConfig& config) {
  default_to(config.device, "MIND_DEVICE", "cpu");
  default_to(config.cpu_backend, "MIND_CPU_BACKEND", "clang");
  default_to(config.cuda_backend, "MIND_CUDA_BACKEND", "ptx");
  default_to(config.c_compiler, "MIND_CC");
  config.cpu_backend = support::lowercase(config.cpu_backend);
  config.cuda_backend = support::lowercase(config.cuda_backend);
  // Now, as a mistake would otherwise go unnoticed until a kernel needed that device.
  if (config.cpu_backend != "interp") device::cpu::check_backend_name(config.cpu_backend);
  device::cuda::check_backend_name(config.cuda_backend);
  default_to(config.tensor_cores, "MIND_TENSOR_CORES", "auto");
  config.tensor_cores = support::lowercase(config.tensor_cores);
  if (config.tensor_cores != "auto" && config.tensor_cores != "mma" && config.tensor_cores != "off") {
    fail<DeviceError>("tensor_cores is '{}'; the choices are auto, mma and off", config.tensor_cores);
  }
  default_to(config.tf32, "MIND_TF32");
}

void resolve_limits(RuntimeConfig& config) {
  if (config.max_threads < 0 || config.timeout_ms < 0 || config.tune_ms.value_or(0) < 0 ||
      config.cache_mb.value_or(0) < 0) {
    throw Error("Runtime: a limit cannot be negative");
  }
  if (!config.cache_mb) config.cache_mb = whole_number("MIND_CACHE_MB", 0, INT32_MAX).value_or(usual_cache_mb);
  if (!config.tune_ms) config.tune_ms = whole_number("MIND_TUNE_MS", 0, longest_tuning_ms);
  if (config.max_threads == 0) {
    config.max_threads = whole_number("MIND_THREADS", 1, most_threads).value_or(device::available_cores());
  }
  config.max_threads = std::min(config.max_threads, most_threads);
}

void resolve_debugging(RuntimeConfig& config) {
  if (config.debug && (*config.debug < 0 || *config.debug > 3)) throw Error("Runtime: debug must be from 0 to 3");
  if (!config.debug) config.debug = whole_number("MIND_DEBUG", 0, 3);
  config.trace |= config.trace_values;
  default_to(config.check_kernels, "MIND_CHECK_KERNELS");
  default_to(config.check_nan, "MIND_CHECK_NAN");
  default_to(config.dump_dir, "MIND_DUMP_DIR");
  default_to(config.use_dump, "MIND_USE_DUMP");
  default_to(config.debug_info, "MIND_DEBUG_INFO");
  if (config.dump_dir.empty() && (*config.use_dump || *config.debug_info)) {
    fail<Error>("Runtime: {} needs a dump_dir, or MIND_DUMP_DIR", *config.use_dump ? "use_dump" : "debug_info");
  }
}

}  // namespace

RuntimeConfig resolved(RuntimeConfig config) {
  resolve_limits(config);
  resolve_backends(config);
  resolve_debugging(config);
  for (const std::string& capability : config.allow) {
    if (capability == "fileread" || capability == "filewrite" || capability == "native") continue;
    fail<Error>("'{}' is no capability; there are fileread, filewrite and native", capability);
  }
  default_to(config.cache_dir, "MIND_CACHE_DIR", default_cache_dir());
  return config;
}

}  // namespace mind::exec
