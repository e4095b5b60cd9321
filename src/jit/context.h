// What a Runtime is underneath: its settings, its counters, its random stream and its plans.
#pragma once

#include <atomic>
#include <memory>

#include "jit/kernel_cache.h"
#include "jit/recent.h"
#include "jit/storage.h"
#include "jit/watch/records.h"
#include "mind/runtime.h"

namespace mind::exec {

class Plan;

/// A place in a random stream.
struct Draw {
  uint64_t seed, number;
};

/// Thread-safe.
class Context {
 public:
  /// Throws as `resolved` does. In one that explains, each plan that runs leaves an Explanation in the records.
  explicit Context(RuntimeConfig config, bool explains = false);

  const RuntimeConfig& config() const { return config_; }
  int debug() const { return config_.debug.value_or(0); }
  bool explains() const { return explains_; }
  bool times_launches() const { return config_.profile || debug() >= 1 || explains_; }
  /// Whether what each kernel writes is to be read.
  bool inspects_values() const { return config_.trace || *config_.check_kernels || *config_.check_nan; }
  bool is_watched() const { return times_launches() || inspects_values(); }
  Records& records() { return records_; }

  device::Device& default_device() const { return *default_device_; }
  const std::string& backend_name(const device::Device& device) const;
  /// Null for the interpreter.
  const device::Backend* backend(device::Device& device) const;
  /// As the settings narrow it.
  uop::Target narrowed(uop::Target target) const;
  uop::Target target(const device::Backend& backend) const { return narrowed(backend.target()); }
  support::DiskCache disk_cache() const { return {config_.cache_dir, static_cast<uint64_t>(*config_.cache_mb) << 20}; }
  BuildOptions build_options() const;

  /// For work that begins now. `own` may cancel it too.
  support::Stop stop(const support::Cancellations* own = nullptr) const {
    return {config_.timeout_ms, cancellations_, own};
  }
  void cancel() { ++cancellations_; }

  StoragePtr allocate(device::Device& device, size_t bytes) const {
    return std::make_shared<Storage>(device, bytes, memory_);
  }
  const std::shared_ptr<MemoryAccount>& account() const { return memory_; }
  /// What may be given as a result: the storage itself, or a copy of memory that its lender can change.
  StoragePtr settled(const StoragePtr& storage) const;

  /// The first of `count` draws, which no other caller gets.
  Draw reserve_draws(uint64_t count);
  void restart_draws(Draw next);

  SharedRecent<Plan>& plans() { return plans_; }
  /// Its own plans, and all that the process keeps for reuse.
  void trim();

  void count_launches(uint64_t count) { launched_.fetch_add(count, std::memory_order_relaxed); }
  void count_compilations(uint64_t count);
  Stats stats() const { return {launched_, compiled_, memory_->in_use, memory_->peak}; }

 private:
  const RuntimeConfig config_;
  const bool explains_;
  device::Device* const default_device_;
  const std::shared_ptr<MemoryAccount> memory_ = std::make_shared<MemoryAccount>();
  std::atomic<uint64_t> launched_ = 0, compiled_ = 0;
  support::Cancellations cancellations_ = 0;
  std::atomic<uint64_t> seed_, next_draw_ = 0;
  SharedRecent<Plan> plans_{1024};
  Records records_;
};

/// For a thread whose timing must not decide any random number: from now on, using a random stream throws Error there.
void forbid_draws_on_this_thread();

/// Throws DeviceError if it is unknown or absent.
device::Device& find_device(std::string_view name);
/// Waits for every device that is in use.
void synchronize_devices();

/// For MIND_DEBUG: the only way in which the library prints.
void print_debug(const std::string& text);

}  // namespace mind::exec
