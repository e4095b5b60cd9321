// Which devices there are, and how to add one.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "mind/device.h"

namespace mind {

struct BackendInfo {
  std::string name;
  /// Why it cannot be used, and what to install. Empty if it can.
  std::string problem = {};

  bool available() const { return problem.empty(); }
};

struct DeviceInfo {
  /// As Device takes it: `cpu`, `cuda:0`, or `cuda` if there is none.
  std::string name;
  /// Why it is absent, and what to install. Empty if it is present, and only then is the rest filled in.
  std::string problem = {};

  std::string description = {};
  /// A GPU that its driver imitates on the CPU, and that `gpu` therefore never picks.
  bool is_emulated = false;
  // These three are 0 where the driver doesn't tell, as WebGPU doesn't.
  size_t memory_bytes = 0;
  /// Cores, multiprocessors or compute units.
  int processors = 0;
  /// Threads that run in step: 1 on a CPU.
  int subgroup_size = 0;
  /// The default first.
  std::vector<BackendInfo> backends = {};

  bool available() const { return problem.empty(); }
};

/// The CPU, the GPUs from the best kind down, and then registered devices. It loads each driver and compiler, so a
/// process that forks later cannot use a GPU in the child.
std::vector<DeviceInfo> list_devices();

/// A device of your own, for which MIND fuses, tiles and renders kernels. Any thread may call its functions, and
/// several at once. They report failure by throwing DeviceError.
///
/// Later releases add only fields at the end of these structures, enumerators, and functions that have a default.
class CustomDevice {
 public:
  /// MIND adds offsets in bytes to it, and passes it to kernels as a pointer.
  using Address = uint64_t;
  enum class Language : uint8_t { c, ptx, cuda, hip };

  struct Properties {
    std::string description = {};
    Language language = Language::c;
    /// Whatever decides a binary besides its source, such as the compiler's version and flags. It keys the disk cache.
    std::string compiler = {};
    /// Required for PTX: `sm_90`.
    std::string architecture = {};
    /// A quarter of it may be kept in released blocks.
    size_t memory_bytes = 0;
    int processors = 1;
    /// For C: 16, 32 or 64.
    int vector_bytes = 16;
    /// For the others: 32, or in HIP 64 too.
    int subgroup_size = 32;
  };

  /// In C the entry is `void name(const void* arguments, int core_id, int core_count, void* scratch)`. In the other
  /// languages it is a kernel with a parameter for each argument.
  struct Source {
    std::string name, text;
    /// For C: what `scratch` must point to, aligned to 64 bytes and private to the call.
    size_t scratch_bytes = 0;
    /// For the others: the threads of a workgroup.
    std::array<int, 3> workgroup = {1, 1, 1};
  };

  struct Launch {
    /// Each is in the low bytes of its word. The span ends with the call.
    std::span<const uint64_t> arguments;
    /// For C, pick a `core_count` from 1 to this, and call the entry once for each `core_id` below it. For the others,
    /// the number of workgroups, along x.
    int64_t shards = 1;
  };
  /// May return before the kernel ends, if launches and copies take effect in the order of their calls.
  using Launcher = std::function<void(const Launch&)>;

  virtual ~CustomDevice() = default;

  /// Read once, when the device is registered.
  virtual Properties properties() const = 0;

  /// Aligned to 64 bytes; 0 if memory has run out. MIND keeps released blocks for reuse.
  virtual Address allocate(size_t bytes) = 0;
  virtual void free(Address block) noexcept = 0;
  /// Both return when the host's memory is free to use.
  virtual void upload(Address to, const void* from, size_t bytes) = 0;
  virtual void download(void* to, Address from, size_t bytes) = 0;
  /// Within the device. By default, by way of the host.
  virtual void copy(Address to, Address from, size_t bytes);
  /// Waits for all launches and copies.
  virtual void synchronize() {}

  /// Returns a binary, which MIND caches. Throws CompileError with the compiler's log.
  virtual std::string compile(const Source& source) = 0;
  virtual Launcher load(const Source& source, const std::string& binary) = 0;
};

/// The name is a word of letters, digits and underscores, perhaps with a number: `npu`, `npu:1`. The device lives until
/// the process ends. Throws DeviceError if the name is taken, or a property is out of range.
Device register_device(const std::string& name, std::shared_ptr<CustomDevice> device);

}  // namespace mind
