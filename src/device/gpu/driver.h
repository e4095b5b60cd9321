// What CUDA's driver API and HIP's runtime have in common, declared here so that building needs neither toolkit.
#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "device/device.h"
#include "support/library.h"

namespace mind::device::gpu {

enum class Api : uint8_t { cuda, hip };

/// Both number these alike.
enum class Result : int {
  success = 0,
  out_of_memory = 2,
  shut_down = 4,
  unknown_function = 98,
  no_device = 100,
  invalid_device = 101,
  not_ready = 600
};
constexpr unsigned non_blocking_stream = 1, untimed_event = 2;

using Stream = struct OpaqueStream*;
using Event = struct OpaqueEvent*;
using Module = struct OpaqueModule*;
using Function = struct OpaqueFunction*;
using Graph = struct OpaqueGraph*;
using GraphNode = struct OpaqueGraphNode*;
using Executable = struct OpaqueExecutable*;
/// What a thread makes current to work with one GPU: CUDA's context, or HIP's device number.
using ContextHandle = uintptr_t;

struct alignas(64) TileMap {
  std::array<uint64_t, 16> opaque;
};

/// A kernel with its arguments, laid out as CUDA describes a node of a graph.
struct Invocation {
  Function function;
  std::array<unsigned, 3> workgroups, threads;
  unsigned shared_bytes;
  void** parameters;
  void** extra = nullptr;
};

class Driver {
 public:
  /// A function of the driver's, which knows its name for the sake of messages.
  template <class... Parameters>
  class Call {
   public:
    Call(const Driver* driver, const char* name)
        : driver_(driver), name_(name), function_(driver->library.function<Result(Parameters...)>(name)) {}
    Call(const Driver* driver, const char* in_cuda, const char* in_hip)
        : Call(driver, driver->api == Api::cuda ? in_cuda : in_hip) {}

    void operator()(Parameters... arguments) const { check(unchecked(arguments...)); }
    Result unchecked(Parameters... arguments) const { return function_(arguments...); }
    /// Unless the call succeeded, throws LimitError if memory ran out and DeviceError otherwise.
    void check(Result result) const { driver_->check(result, name_); }

   private:
    const Driver* driver_;
    const char* name_;
    Result (*function_)(Parameters...);
  };

  Driver(const Driver&) = delete;
  Driver& operator=(const Driver&) = delete;
  virtual ~Driver() = default;

  /// Throws DeviceError if there is no GPU.
  void start() const;
  /// Throws DeviceError in a process that was forked after `start`, where the driver would hang.
  void require_usable() const;
  /// Gives 0 when memory has run out.
  Address try_to_allocate(size_t bytes) const;
  bool has_reached(Event event) const;

  virtual std::string describe(Result result) const = 0;
  /// The one that other libraries in the process share.
  virtual ContextHandle primary_context(int device) const = 0;
  /// On this thread. Returns the context that it displaced, if there was another.
  virtual std::optional<ContextHandle> make_current(ContextHandle context) const = 0;
  /// Only for targets that have those features. `slots` are as Source describes them.
  virtual void allow_shared_bytes(Function function, int bytes) const;
  virtual TileMap encode(const uop::TileBox& box, std::span<const uint64_t> slots) const;
  /// Whether the kernel waits by itself for those before it, and the driver can then start it while they still run.
  virtual bool may_start_early(const Source& /*source*/) const { return false; }
  /// Only for such kernels.
  virtual void launch_early(const Invocation& /*invocation*/, Stream /*stream*/) const {}
  virtual void add_early_edge(Graph /*graph*/, GraphNode /*from*/, GraphNode /*to*/) const {}
  /// A node for all that `work` puts on a stream. Null if the driver can't capture that.
  virtual GraphNode add_captured(Graph /*graph*/, std::span<const GraphNode> /*before*/,
                                 const std::function<void(Stream)>& /*work*/) const {
    return nullptr;
  }

  const Api api;
  const support::Library library;

  Call<unsigned> initialize{this, "cuInit", "hipInit"};
  Call<int*> version{this, "cuDriverGetVersion", "hipRuntimeGetVersion"};
  Call<int*> device_count{this, "cuDeviceGetCount", "hipGetDeviceCount"};
  Call<int*, int> device{this, "cuDeviceGet", "hipDeviceGet"};
  Call<char*, int, int> device_name{this, "cuDeviceGetName", "hipDeviceGetName"};
  Call<int*, int, int> attribute{this, "cuDeviceGetAttribute", "hipDeviceGetAttribute"};
  Call<size_t*, int> total_memory{this, "cuDeviceTotalMem_v2", "hipDeviceTotalMem"};

  Call<Address*, size_t> allocate{this, "cuMemAlloc_v2", "hipMalloc"};
  Call<Address> free{this, "cuMemFree_v2", "hipFree"};
  Call<std::byte**, size_t, unsigned> allocate_pinned{this, "cuMemHostAlloc", "hipHostMalloc"};
  Call<void*> free_pinned{this, "cuMemFreeHost", "hipHostFree"};
  Call<Address, const void*, size_t, Stream> upload{this, "cuMemcpyHtoDAsync_v2", "hipMemcpyHtoDAsync"};
  Call<void*, Address, size_t, Stream> download{this, "cuMemcpyDtoHAsync_v2", "hipMemcpyDtoHAsync"};
  Call<Address, Address, size_t, Stream> copy{this, "cuMemcpyDtoDAsync_v2", "hipMemcpyDtoDAsync"};

  Call<Stream*, unsigned> create_stream{this, "cuStreamCreate", "hipStreamCreateWithFlags"};
  Call<Stream> wait_for_stream{this, "cuStreamSynchronize", "hipStreamSynchronize"};
  Call<Stream, Event, unsigned> hold_stream{this, "cuStreamWaitEvent", "hipStreamWaitEvent"};
  Call<Event*, unsigned> create_event{this, "cuEventCreate", "hipEventCreateWithFlags"};
  Call<Event, Stream> record_event{this, "cuEventRecord", "hipEventRecord"};
  Call<Event> query_event{this, "cuEventQuery", "hipEventQuery"};
  Call<Event> wait_for_event{this, "cuEventSynchronize", "hipEventSynchronize"};
  Call<float*, Event, Event> milliseconds_between{this, "cuEventElapsedTime", "hipEventElapsedTime"};
  Call<Event> destroy_event{this, "cuEventDestroy_v2", "hipEventDestroy"};

  Call<Module*, const void*> load_module{this, "cuModuleLoadData", "hipModuleLoadData"};
  Call<Function*, Module, const char*> find_function{this, "cuModuleGetFunction", "hipModuleGetFunction"};
  Call<Module> unload_module{this, "cuModuleUnload", "hipModuleUnload"};
  Call<Function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Stream, void**, void**> launch{
      this, "cuLaunchKernel", "hipModuleLaunchKernel"};

  Call<Graph*, unsigned> create_graph{this, "cuGraphCreate", "hipGraphCreate"};
  Call<GraphNode*, Graph, const GraphNode*, size_t, const void*> add_node{this, "cuGraphAddKernelNode",
                                                                          "hipGraphAddKernelNode"};
  Call<Executable*, Graph, unsigned long long> instantiate{this, "cuGraphInstantiateWithFlags",
                                                           "hipGraphInstantiateWithFlags"};
  Call<Executable, GraphNode, const void*> update_node{this, "cuGraphExecKernelNodeSetParams",
                                                       "hipGraphExecKernelNodeSetParams"};
  Call<Executable, Stream> launch_graph{this, "cuGraphLaunch", "hipGraphLaunch"};
  Call<Executable> destroy_executable{this, "cuGraphExecDestroy", "hipGraphExecDestroy"};
  Call<Graph> destroy_graph{this, "cuGraphDestroy", "hipGraphDestroy"};

 protected:
  Driver(Api which, support::Library opened) : api(which), library(std::move(opened)) {}

 private:
  void check(Result result, const char* call) const;
};

/// `CUDA` or `HIP`.
std::string_view name_of(Api api);

}  // namespace mind::device::gpu
