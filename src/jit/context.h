// What a Runtime is underneath: its settings, its counters, its random stream and its plans.
#pragma once

#include <atomic>
#include <map>
#include <memory>

#include "device/device.h"
#include "jit/recent.h"
#include "mind/runtime.h"
#include "support/fork_safe_mutex.h"
#include "support/hash.h"

namespace mind::exec {

class Plan;

/// Apart from its Context, because tensors may outlive that.
struct MemoryAccount {
  std::atomic<uint64_t> in_use = 0, peak = 0;
  uint64_t limit = 0;
};

/// A block of a device's memory. Values don't change, so any number of tensors may share one.
class Storage {
 public:
  /// Throws LimitError. `account` may be null.
  Storage(device::Device& device, size_t bytes, std::shared_ptr<MemoryAccount> account);
  /// Memory that `owner` keeps alive. No kernel writes to it, and no limit counts it.
  struct Loan {
    device::Address address;
    std::shared_ptr<const void> owner;
    /// Whether the lender may write to it.
    bool changes;
  };
  Storage(device::Device& device, size_t bytes, Loan loan)
      : device_(device), bytes_(bytes), address_(loan.address), loan_(std::move(loan)) {}
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;
  ~Storage();

  device::Address address() const { return address_; }
  bool is_borrowed() const { return loan_.has_value(); }
  /// Whether the contents may change without a new `version`.
  bool is_volatile() const { return loan_ && loan_->changes; }
  /// Counts the plans that have written over it.
  uint64_t version() const { return version_; }
  void overwrite() {
    ++version_;
    finish_at(0);
  }
  /// Notes that the contents are complete there, so that a read need not wait for later work.
  void finish_at(device::Fence fence) { finished_.store(fence, std::memory_order_relaxed); }
  void download(void* to, size_t bytes) const { device_.download_after(finished_, to, address_, bytes); }

 private:
  friend class Context;
  device::Device& device_;
  size_t bytes_ = 0;
  std::shared_ptr<MemoryAccount> account_;
  device::Address address_ = 0;
  std::optional<Loan> loan_;
  std::atomic<uint64_t> version_ = 0;
  std::atomic<device::Fence> finished_ = 0;
};
using StoragePtr = std::shared_ptr<Storage>;

/// A place in a random stream.
struct Draw {
  uint64_t seed, number;
};

/// Thread-safe.
class Context {
 public:
  /// Fills in from the environment what `config` leaves open, and throws DeviceError for a value that is unknown.
  explicit Context(RuntimeConfig config);

  const RuntimeConfig& config() const { return config_; }
  int debug() const { return config_.debug.value_or(0); }
  /// Whether `profile` or `debug` asks for the time of each launch.
  bool times_launches() const { return config_.profile || debug() >= 1; }
  device::Device& default_device() const { return *default_device_; }
  /// Null for the interpreter.
  const device::Backend* backend(device::Device& device) const;

  /// As the settings narrow it.
  uop::Target narrowed(uop::Target target) const;
  uop::Target target(const device::Backend& backend) const { return narrowed(backend.target()); }

  StoragePtr allocate(device::Device& device, size_t bytes) const {
    return std::make_shared<Storage>(device, bytes, memory_);
  }
  const std::shared_ptr<MemoryAccount>& account() const { return memory_; }
  /// What may be given as a result: the storage itself, or a copy of memory that its lender can change.
  StoragePtr settled(const StoragePtr& storage) const;

  /// The first of `count` draws, which no other caller gets.
  Draw reserve_draws(uint64_t count);
  void restart_draws(Draw next);

  std::shared_ptr<const Plan> find_plan(const support::Digest& key);
  void keep_plan(const support::Digest& key, std::shared_ptr<const Plan> plan);

  void count_launches(uint64_t count) { launched_.fetch_add(count, std::memory_order_relaxed); }
  void count_compilations(uint64_t count) { compiled_ += count; }
  /// Counts it, and times it if that is asked for.
  void launch(const device::Kernel& kernel, const device::Launch& launch, device::Device& device,
              const std::string& name, double flops, double bytes);

  Stats stats() const { return {launched_, compiled_, memory_->in_use, memory_->peak}; }
  std::vector<KernelProfile> profile() const;

 private:
  void record(const KernelProfile& launch);

  RuntimeConfig config_;
  device::Device* default_device_;
  std::shared_ptr<MemoryAccount> memory_ = std::make_shared<MemoryAccount>();
  std::atomic<uint64_t> launched_ = 0, compiled_ = 0;

  mutable support::ForkSafeMutex mutex_;
  Draw next_draw_;
  Recent<support::Digest, std::shared_ptr<const Plan>, support::DigestHash> plans_{1024};
  std::map<std::string, KernelProfile> profile_;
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
