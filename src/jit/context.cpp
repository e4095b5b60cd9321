#include "jit/context.h"

#include <algorithm>
#include <charconv>
#include <cstdio>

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

thread_local bool draws_are_forbidden = false;

void require_draws_allowed() {
  if (draws_are_forbidden) throw Error("work in the background cannot use the random stream");
}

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

RuntimeConfig resolved(RuntimeConfig config) {
  if (config.max_threads < 0 || config.timeout_ms < 0 || config.tune_ms.value_or(0) < 0) {
    throw Error("Runtime: a limit cannot be negative");
  }
  if (config.debug && (*config.debug < 0 || *config.debug > 3)) throw Error("Runtime: debug must be from 0 to 3");
  default_to(config.device, "MIND_DEVICE", "cpu");
  default_to(config.cpu_backend, "MIND_CPU_BACKEND", "clang");
  default_to(config.cuda_backend, "MIND_CUDA_BACKEND", "ptx");
  default_to(config.c_compiler, "MIND_CC");
  default_to(config.cache_dir, "MIND_CACHE_DIR", default_cache_dir());
  default_to(config.dump_dir, "MIND_DUMP_DIR");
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
  if (!config.tf32) config.tf32 = whole_number("MIND_TF32", 0, 1) == 1;
  if (!config.debug) config.debug = whole_number("MIND_DEBUG", 0, 3);
  if (!config.tune_ms) config.tune_ms = whole_number("MIND_TUNE_MS", 0, longest_tuning_ms);
  if (config.max_threads == 0) {
    config.max_threads = whole_number("MIND_THREADS", 1, most_threads).value_or(device::available_cores());
  }
  config.max_threads = std::min(config.max_threads, most_threads);
  return config;
}

}  // namespace

Storage::Storage(device::Device& device, size_t bytes, std::shared_ptr<MemoryAccount> account)
    : device_(device), bytes_(bytes), account_(std::move(account)) {
  const uint64_t in_use = account_ ? account_->in_use += bytes : 0;
  try {
    if (account_ && account_->limit != 0 && in_use > account_->limit) {
      fail<LimitError>("{} more bytes, with {} in use, would exceed max_memory_mb = {}", bytes, in_use - bytes,
                       account_->limit >> 20);
    }
    address_ = device.allocate(bytes);
  } catch (...) {
    if (account_) account_->in_use -= bytes;
    throw;
  }
  for (uint64_t peak = account_ ? account_->peak.load() : 0; peak < in_use;) {
    if (account_->peak.compare_exchange_weak(peak, in_use)) break;
  }
}

Storage::~Storage() {
  if (account_) account_->in_use -= bytes_;
  if (!loan_) {
    device_.release(address_, bytes_);
    return;
  }
  try {
    if (loan_->owner) device_.synchronize();  // the lender knows nothing of kernels that are still to run
  } catch (const std::exception&) {           // NOLINT(bugprone-empty-catch): the device is lost, so none will
  }
}

Context::Context(RuntimeConfig config)
    : config_(resolved(std::move(config))),
      default_device_(&device::find(config_.device)),
      next_draw_{config_.seed, 0} {
  memory_->limit = std::min<uint64_t>(config_.max_memory_mb, uint64_t{1} << 43) << 20;
}

const device::Backend* Context::backend(device::Device& device) const {
  const device::Properties& properties = device.properties();
  const std::string& name = properties.backend_setting ? config_.*properties.backend_setting : properties.backends[0];
  return device.is_host() && name == "interp" ? nullptr : &device.backend(name, config_.c_compiler);
}

uop::Target Context::narrowed(uop::Target target) const {
  using Unit = uop::Target::MatrixUnit;
  if (config_.tensor_cores == "mma") target.matrix_unit = std::min(target.matrix_unit, Unit::warp);
  if (config_.tensor_cores == "off") target.matrix_unit = Unit::none;
  target.allows_tf32 = target.has_matrix_unit() && *config_.tf32;
  return target;
}

StoragePtr Context::settled(const StoragePtr& storage) const {
  if (!storage->loan_ || !storage->loan_->changes) return storage;
  StoragePtr copy = allocate(storage->device_, storage->bytes_);
  storage->device_.copy(copy->address_, storage->address_, storage->bytes_);
  return copy;
}

Draw Context::reserve_draws(uint64_t count) {
  if (count > 0) require_draws_allowed();
  const std::lock_guard lock(mutex_);
  return std::exchange(next_draw_, {next_draw_.seed, next_draw_.number + count});
}

void Context::restart_draws(Draw next) {
  require_draws_allowed();
  const std::lock_guard lock(mutex_);
  next_draw_ = next;
}

std::shared_ptr<const Plan> Context::find_plan(const support::Digest& key) {
  const std::lock_guard lock(mutex_);
  return plans_.find(key);
}

void Context::keep_plan(const support::Digest& key, std::shared_ptr<const Plan> plan) {
  const std::lock_guard lock(mutex_);
  plans_.insert(key, std::move(plan));
}

void Context::launch(const device::Kernel& kernel, const device::Launch& launch, device::Device& device,
                     const std::string& name, double flops, double bytes) {
  count_launches(1);
  if (!times_launches()) return kernel.launch(launch);
  record({name, 1, device.time([&] { kernel.launch(launch); }), flops, bytes});
}

void Context::record(const KernelProfile& launch) {
  if (debug() >= 1) {
    const double nanoseconds = std::max(launch.seconds * 1e9, 1.0);
    print_debug(support::text("mind: {:<44} {:10.1f} us {:9.1f} GFLOP/s {:8.1f} GB/s\n", launch.name, nanoseconds / 1e3,
                              launch.flops / nanoseconds, launch.bytes / nanoseconds));
  }
  if (!config_.profile) return;
  const std::lock_guard lock(mutex_);
  KernelProfile& total = profile_[launch.name];
  total = {launch.name, total.launches + 1, total.seconds + launch.seconds, total.flops + launch.flops,
           total.bytes + launch.bytes};
}

std::vector<KernelProfile> Context::profile() const {
  const std::lock_guard lock(mutex_);
  std::vector<KernelProfile> kernels;
  for (const auto& [name, total] : profile_) kernels.push_back(total);
  std::ranges::sort(kernels, std::greater(), &KernelProfile::seconds);
  return kernels;
}

void forbid_draws_on_this_thread() { draws_are_forbidden = true; }

device::Device& find_device(std::string_view name) { return device::find(name); }

void synchronize_devices() {
  for (device::Device* device : device::opened_devices()) device->synchronize();
}

void print_debug(const std::string& text) { (void)std::fputs(text.c_str(), stderr); }

}  // namespace mind::exec
