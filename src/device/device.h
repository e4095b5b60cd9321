// What the rest of MIND asks of a device. A device sees memory, source text and launches, and never a graph.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "mind/runtime.h"
#include "support/effect.h"
#include "support/stop.h"
#include "uop/target.h"

namespace mind::device {

/// A pointer on the device, as a kernel takes it.
using Address = uint64_t;
/// A point in the order of a device's launches and copies. 0 stands for the end, wherever that is by then.
using Fence = uint64_t;

class Channel;
class LaunchGraph;
struct LaunchNode;

/// One rendered kernel. Each of its arguments fills the low bytes of one 8-byte slot.
///
/// In C, LLVM IR and MLIR the entry is `void name(const void* slots, int core_id, int core_count, void* scratch)`.
/// In PTX it is `.entry name`, and in CUDA C and HIP `extern "C" __global__ void name`, each with a parameter for each
/// slot and static shared memory.
struct Source {
  std::string name;
  std::string text;
  /// Private to the thread that runs a shard, and aligned to 64 bytes.
  size_t scratch_bytes = 0;
  /// A workgroup's extents, x then y.
  std::array<int, 2> workgroup = {1, 1};
  /// Shared memory beyond what the source declares.
  int64_t shared_bytes = 0;
  /// The last parameters. Each is made from `tile_map_slots` slots at the end of a launch's: an address, the element at
  /// which the array starts, its extents, and the strides of all but the first.
  std::vector<uop::TileBox> tile_maps = {};
  /// A file that holds the text. If there is one, a backend that can builds the kernel for a debugger.
  std::string debugged_file = {};
};

inline size_t tile_map_slots(const uop::TileBox& box) { return 2 * box.extents.size() + 1; }

/// How a user's GPU kernel is launched: x, y and z.
struct Grid {
  std::array<int64_t, 3> workgroups, threads;
  int64_t shared_bytes;
};

struct Launch {
  std::span<const uint64_t> slots;
  /// Independent pieces of work: a GPU's grid, or the greatest useful `core_count`. At least 1.
  int64_t shards = 1;
  /// The most host threads to use.
  int threads = 1;
  /// Stands in for `shards` and the source's workgroup.
  const Grid* grid = nullptr;
  /// On the host, the shards that have not begun once this is due never run. It is asked at least `pieces` times.
  const support::Stop* stop = nullptr;
  int64_t pieces = 1;
  /// If null, it takes effect in the device's own order.
  Channel* channel = nullptr;
};

/// A loaded kernel. Any number of threads may launch it at once.
class Kernel {
 public:
  virtual ~Kernel() = default;
  /// May return before the kernel ends, but takes effect in the order of the device's launches and copies.
  virtual void launch(const Launch& launch) const = 0;
  /// Sets aside what launches through this channel, on up to so many threads, would otherwise allocate.
  virtual void reserve(Channel& /*channel*/, size_t /*slots*/, int /*threads*/) const {}
};

/// One way to turn source into kernels for a device. Thread-safe.
class Backend {
 public:
  virtual ~Backend() = default;
  virtual const uop::Target& target() const = 0;
  /// Of source files: `c`, `ptx` and so on.
  virtual std::string extension() const = 0;
  /// All that decides a binary besides its source: the compiler's version and flags, and the real hardware.
  virtual std::string identity() const = 0;
  /// Throws CompileError with the compiler's log.
  virtual std::string compile(const Source& source) const = 0;
  /// The same, unless `stop` is due first. By default a compiler that is out of time is left to run on another thread.
  virtual std::string compile_until(const Source& source, const support::Stop& stop) const;
  virtual std::shared_ptr<const Kernel> load(const Source& source, const std::string& binary) const = 0;

  /// How many bytes of generated source are worth one run of a compiler that is slow to start; 0 for a run each.
  virtual size_t batch_bytes() const { return 0; }
  /// One binary, from which `load` takes any of the kernels. Throws CompileError, though each alone may compile.
  virtual std::string compile_batch(std::span<const Source> sources, const support::Stop& stop) const;
};

/// What is known of a device before any of its backends is opened.
struct Properties {
  /// The maker's name for it.
  std::string description;
  size_t memory_bytes = 0;
  /// As in Target.
  int processors = 1, subgroup_size = 1;
  /// The names that `Device::backend` knows, present or not. The first is the default.
  std::vector<std::string> backends;
  /// What chooses among them; null if there is only one.
  std::string RuntimeConfig::* backend_setting = nullptr;
  /// What `Device::source_backend` compiles; none if the device takes no kernels from users.
  std::optional<uop::Target::Language> source_language = {};
  /// A GPU that a driver imitates on the CPU. It has to be asked for by name.
  bool is_emulated = false;
  /// Whether `Device::record` is worth calling.
  bool records_launches = false;
};

/// The most that a device can do in a second; 0 where that is unknown.
struct Peak {
  /// In f32, and in 16 bits on a matrix unit.
  double flops = 0, matrix_flops = 0;
  double bytes = 0;
};

/// Thread-safe. Devices and their backends live until the process ends.
class Device {
 public:
  virtual ~Device() = default;
  /// `cpu`, `cuda:0`.
  virtual const std::string& name() const = 0;
  virtual const Properties& properties() const = 0;
  /// Whether the host can use an Address as a pointer.
  virtual bool is_host() const = 0;

  /// From the caching allocator: aligned to 64 bytes and at least that long. Throws LimitError.
  virtual Address allocate(size_t bytes) = 0;
  /// May be called while launched kernels still use the memory, as whatever reuses it runs after them.
  virtual void release(Address address, size_t bytes) noexcept = 0;
  /// Gives the blocks that the allocator keeps back to the system.
  virtual void trim() = 0;
  /// Both return when the host's memory is free to use.
  virtual void upload(Address to, const void* from, size_t bytes) = 0;
  virtual void download(void* to, Address from, size_t bytes) = 0;
  /// Of memory that nothing after the fence writes, so that it need not wait for later work.
  virtual void download_after(Fence /*fence*/, void* to, Address from, size_t bytes) { download(to, from, bytes); }
  /// After all that has been launched so far.
  virtual Fence fence() { return 0; }
  /// Whether the work before the fence has ended. A device that can't tell waits for it.
  virtual bool has_reached(Fence fence);
  /// Within the device, and in the order of its launches.
  virtual void copy(Address to, Address from, size_t bytes) = 0;
  virtual void synchronize() = 0;
  /// The seconds that the device spends on what `work` launches. Waits for it. By default, by the host's clock.
  virtual double time(const std::function<void()>& work);
  /// Launches nothing yet. Null if the device can't, and the kernels have to be launched one by one.
  virtual std::unique_ptr<LaunchGraph> record(std::span<const LaunchNode> nodes);
  /// The effect must outlive the kernel. Throws DeviceError unless this is the host, or a GPU with streams.
  virtual std::shared_ptr<const Kernel> load_effect(const support::Effect& effect);
  /// Throws DeviceError if the device's memory is not the caller's to address.
  virtual std::unique_ptr<Channel> open_channel();
  /// With this many of the host's threads. It may take a measurement.
  virtual Peak peak(int /*threads*/) { return {}; }

  /// `compiler` names the program that builds C; empty means the first of clang and cc on PATH.
  /// Throws DeviceError, listing the choices or saying what to install.
  virtual const Backend& backend(const std::string& name, const std::string& compiler) = 0;
  /// For the language that users write kernels in. Throws DeviceError if there is none.
  virtual const Backend& source_backend(const std::string& compiler) = 0;
};

}  // namespace mind::device
