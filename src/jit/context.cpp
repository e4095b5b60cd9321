#include "jit/context.h"

#include <algorithm>
#include <cstdio>

#include "device/registry.h"
#include "jit/settings.h"
#include "jit/source_cache.h"
#include "jit/tuner.h"
#include "mind/error.h"

namespace mind::exec {
namespace {

thread_local bool draws_are_forbidden = false;

void require_draws_allowed() {
  if (draws_are_forbidden) throw Error("work in the background cannot use the random stream");
}

}  // namespace

Context::Context(RuntimeConfig config, bool explains)
    : config_(resolved(std::move(config))),
      explains_(explains),
      default_device_(&device::find(config_.device)),
      seed_(config_.seed) {
  memory_->limit = std::min<uint64_t>(config_.max_memory_mb, uint64_t{1} << 43) << 20;
}

const std::string& Context::backend_name(const device::Device& device) const {
  const device::Properties& properties = device.properties();
  return properties.backend_setting ? config_.*properties.backend_setting : properties.backends[0];
}

const device::Backend* Context::backend(device::Device& device) const {
  const std::string& name = backend_name(device);
  return device.is_host() && name == "interp" ? nullptr : &device.backend(name, config_.c_compiler);
}

BuildOptions Context::build_options() const {
  return {disk_cache(), config_.dump_dir, *config_.use_dump, *config_.debug_info, config_.max_threads, stop()};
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
  if (count == 0) return {seed_, next_draw_};  // so that most replays write nothing that threads share
  require_draws_allowed();
  return {seed_, next_draw_.fetch_add(count)};
}

void Context::restart_draws(Draw next) {
  require_draws_allowed();
  seed_ = next.seed;
  next_draw_ = next.number;
}

void Context::trim() {
  plans_.clear();
  forget_sources();
  forget_kernels();
  forget_tunings();
  for (device::Device* device : device::opened_devices()) device->trim();
}

void Context::count_compilations(uint64_t count) {
  compiled_ += count;
  if (config_.profile) records_.add_compilations(count);
}

void forbid_draws_on_this_thread() { draws_are_forbidden = true; }

device::Device& find_device(std::string_view name) { return device::find(name); }

void synchronize_devices() {
  for (device::Device* device : device::opened_devices()) device->synchronize();
}

void print_debug(const std::string& text) { (void)std::fputs(text.c_str(), stderr); }

}  // namespace mind::exec
