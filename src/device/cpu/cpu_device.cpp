#include "device/cpu/cpu_device.h"

#include <sys/mman.h>

#include <cstdlib>
#include <cstring>
#include <map>

#include <malloc.h>
#include "device/allocator.h"
#include "device/cpu/c_backend.h"
#include "device/cpu/hardware.h"
#include "device/cpu/host_channel.h"
#include "device/cpu/llvm_backend.h"
#include "device/cpu/module.h"
#include "device/cpu/peak.h"
#include "mind/error.h"
#include "support/environment.h"
#include "support/format.h"
#include "support/resources.h"
#include "support/sanitizer.h"

namespace mind::device::cpu {
namespace {

void* pointer(Address address) { return reinterpret_cast<void*>(address); }

/// Huge pages spare a large tensor most of its page faults and TLB misses.
Address acquire(size_t bytes) {
  constexpr size_t cache_line = 64, huge_page = 2 << 20;
  const bool large = bytes >= huge_page;
  void* block = nullptr;
  if (posix_memalign(&block, large ? huge_page : cache_line, bytes) != 0) return 0;
  if (large) madvise(block, bytes, MADV_HUGEPAGE);
  support::forbid_access(block, bytes);
  return reinterpret_cast<Address>(block);
}

CachingAllocator::Memory host_memory() {
  const size_t capacity = support::usable_memory_bytes();
  return {.name = "cpu",
          .capacity_bytes = capacity,
          .cache_bytes = capacity / 8,
          .acquire = acquire,
          .free = [](Address address) { std::free(pointer(address)); }};
}

Properties host_properties() {
  const uop::Target target = host_target();
  return {.description = target.architecture,
          .memory_bytes = support::usable_memory_bytes(),
          .processors = target.processors,
          .backends = {"clang", "llvm", "mlir"},
          .backend_setting = &RuntimeConfig::cpu_backend,
          .source_language = uop::Target::Language::c};
}

class CpuDevice final : public Device {
 public:
  const std::string& name() const override { return name_; }
  const Properties& properties() const override { return properties_; }
  bool is_host() const override { return true; }

  Address allocate(size_t bytes) override {
    const Address address = allocator_.allocate(bytes);
    support::allow_access(pointer(address), bytes);
    return address;
  }
  void release(Address address, size_t bytes) noexcept override {
    support::forbid_access(pointer(address), bytes);
    allocator_.release(address, bytes);
  }
  void trim() override {
    allocator_.trim();
    malloc_trim(0);
  }
  void upload(Address to, const void* from, size_t bytes) override {
    if (bytes > 0) std::memcpy(pointer(to), from, bytes);
  }
  void download(void* to, Address from, size_t bytes) override {
    if (bytes > 0) std::memcpy(to, pointer(from), bytes);
  }
  void copy(Address to, Address from, size_t bytes) override { upload(to, pointer(from), bytes); }
  void synchronize() override {}
  std::unique_ptr<Channel> open_channel() override { return std::make_unique<HostChannel>(); }

  Peak peak(int threads) override {
    const std::lock_guard lock(measuring_);
    threads = std::min(threads, properties_.processors);
    if (!peaks_.contains(threads)) peaks_[threads] = measure_peak(threads);
    return peaks_[threads];
  }

  const Backend& backend(const std::string& name, const std::string& compiler) override {
    const std::string lower = support::lowercase(name);
    if (lower == "clang") return source_backend(compiler);
    const std::lock_guard lock(mutex_);
    if (const auto opened = backends_by_name_.find(lower); opened != backends_by_name_.end()) return *opened->second;
    check_backend_name(name);
    return *backends_by_name_.emplace(lower, lower == "llvm" ? make_llvm_backend() : make_mlir_backend()).first->second;
  }

  const Backend& source_backend(const std::string& compiler) override {
    const std::lock_guard lock(mutex_);
    std::unique_ptr<Backend>& backend = backends_by_compiler_[compiler];
    if (!backend) backend = make_c_backend(compiler);
    return *backend;
  }

 private:
  const std::string name_ = "cpu";
  const Properties properties_ = host_properties();
  CachingAllocator allocator_{host_memory()};
  support::ForkSafeMutex mutex_, measuring_;
  std::map<int, Peak> peaks_;
  std::map<std::string, std::unique_ptr<Backend>> backends_by_compiler_, backends_by_name_;
};

}  // namespace

void check_backend_name(const std::string& name) {
  const std::string lower = support::lowercase(name);
  try {
    if (lower != "clang" && lower != "llvm" && lower != "mlir") throw DeviceError("the name is unknown");
    if (lower == "mlir") find_module("mlir");
    if (lower != "clang") find_module("llvm");
  } catch (const DeviceError& error) {
    support::fail<DeviceError>("cannot use the CPU backend '{}': {}; the choices are clang, llvm, mlir and interp",
                               name, error.what());
  }
}

std::unique_ptr<Device> open(int ordinal) {
  if (ordinal != 0) throw DeviceError("all the cores form one device");
  return std::make_unique<CpuDevice>();
}

}  // namespace mind::device::cpu
