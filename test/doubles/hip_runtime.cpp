// A stand-in for ROCm's libamdhip64 with two GPUs, whose kernels run on the host. It is built against ROCm's header, so
// the numbers and layouts that MIND declares for itself are checked. It is as strict as the real one may be: work waits
// in its stream until something waits for it, a graph runs its nodes as far out of order as its edges allow, and each
// handle and block belongs to one device.
#include <dlfcn.h>
#include <hip/hip_runtime_api.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "hip_counts.h"
#include "hip_module.h"

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name): ROCm's names

struct ihipStream_t {
  int device;
  std::deque<std::function<void()>> waiting = {};
  uint64_t finished = 0;
  bool has_had_kernels = false;

  uint64_t end() const { return finished + waiting.size(); }
  void run_until(uint64_t position) {
    for (; finished < position; ++finished, waiting.pop_front()) waiting.front()();
  }
};
struct ihipEvent_t {
  using Time = std::optional<std::chrono::steady_clock::time_point>;
  hipStream_t stream = nullptr;
  uint64_t position = 0, polls = 0;
  /// Shared with the stream, as an event may be destroyed before it is reached.
  std::shared_ptr<Time> reached = std::make_shared<Time>();
};
struct ihipModuleSymbol_t {
  int device;
  const HipKernel* kernel;
};
struct ihipModule_t {
  void* library;
  ihipModuleSymbol_t function;
};
struct hipGraphNode {
  size_t position;
  std::vector<size_t> after;
  uint64_t depth;
  std::function<void()> run;
};
struct ihipGraph {
  std::deque<hipGraphNode> nodes;
};
struct hipGraphExec : ihipGraph {};

namespace {

struct Model {
  const char* name;
  const char* architecture;
  int compute_units, wavefront_size;
  size_t memory_bytes;
};
constexpr std::array<Model, 2> models{{{"Double of an Instinct", "gfx90a:sramecc+:xnack-", 2, 64, size_t{4} << 30},
                                       {"Double of a Radeon", "gfx1030", 1, 32, 64 << 20}}};

constexpr int pinned = -1;

struct Block {
  /// Or `pinned`.
  int device;
  size_t bytes;
};

struct State {
  std::mutex mutex;
  std::map<uintptr_t, Block> blocks;
  std::array<size_t, models.size()> used = {};
  HipCounts counts;
};
State& state = *new State;
thread_local int current = 0;

bool exists(int device) { return device >= 0 && std::cmp_less(device, models.size()); }

bool is_in(int device, const void* pointer, size_t bytes) {
  const auto address = reinterpret_cast<uintptr_t>(pointer);
  const std::lock_guard lock(state.mutex);
  auto block = state.blocks.upper_bound(address);
  if (block == state.blocks.begin()) return false;
  --block;
  return block->second.device == device && address + bytes <= block->first + block->second.bytes;
}

/// ROCm copies from any, but only pinned memory lets the host go on, so MIND's device must use that.
bool is_host_memory(const void* pointer, size_t bytes) {
  return is_in(pinned, pointer, bytes) || std::getenv("MIND_DOUBLE_TAKES_PAGEABLE_MEMORY") != nullptr;
}

hipError_t enqueue(hipStream_t stream, std::function<void()> work) {
  if (stream == nullptr || stream->device != current) return hipErrorInvalidHandle;
  const std::lock_guard lock(state.mutex);
  stream->waiting.push_back(std::move(work));
  return hipSuccess;
}

hipError_t enqueue_copy(bool valid, void* to, const void* from, size_t bytes, hipStream_t stream) {
  return valid ? enqueue(stream, [=] { std::memcpy(to, from, bytes); }) : hipErrorInvalidValue;
}

void count(uint64_t HipCounts::* what) {
  const std::lock_guard lock(state.mutex);
  ++(state.counts.*what);
}

hipError_t enqueue_kernels(uint64_t HipCounts::* kind, hipStream_t stream, std::function<void()> work) {
  count(kind);
  stream->has_had_kernels = true;
  return enqueue(stream, std::move(work));
}

/// Copies the arguments.
hipError_t bind_kernel(const hipKernelNodeParams& launch, std::function<void()>& run) {
  const auto* function = static_cast<hipFunction_t>(launch.func);
  const dim3 &workgroups = launch.gridDim, &threads = launch.blockDim;
  if (function->device != current) return hipErrorInvalidHandle;
  const uint64_t size = uint64_t{threads.x} * threads.y * threads.z;
  if (size == 0 || size > 1024 || std::min({workgroups.x, workgroups.y, workgroups.z}) == 0)
    return hipErrorInvalidValue;
  if (launch.sharedMemBytes > 64 << 10 || launch.extra != nullptr) return hipErrorInvalidValue;
  const HipKernel& kernel = *function->kernel;
  std::vector<uint64_t> arguments(kernel.parameter_count);
  for (size_t i = 0; i < arguments.size(); ++i)
    std::memcpy(&arguments[i], launch.kernelParams[i], kernel.parameter_bytes[i]);
  const HipGrid grid{
      {workgroups.x, workgroups.y, workgroups.z}, {threads.x, threads.y, threads.z}, models.at(current).wavefront_size};
  run = [=, &kernel] {
    run_grid(kernel, grid, arguments.data());
    ++state.counts.kernels_run;
  };
  return hipSuccess;
}

/// Always the last node that is ready.
void run_nodes(const std::deque<hipGraphNode>& nodes) {
  std::vector<bool> has_run(nodes.size());
  const auto is_ready = [&](const hipGraphNode& node) {
    return !has_run[node.position] && std::ranges::all_of(node.after, [&](size_t other) { return has_run[other]; });
  };
  for (size_t turn = 0; turn < nodes.size(); ++turn) {
    const hipGraphNode& node = *std::find_if(nodes.rbegin(), nodes.rend(), is_ready);
    node.run();
    has_run[node.position] = true;
  }
}

template <class Result, class Value>
hipError_t give(Result* result, Value value) {
  *result = value;
  return hipSuccess;
}

template <class Handle>
hipError_t destroy(Handle* handle) {
  delete handle;
  return hipSuccess;
}

// Releases differ in whether it is const.
template <class Source>
Source source_of(hipError_t (*)(hipDeviceptr_t, Source, size_t, hipStream_t));
using HostSource = decltype(source_of(hipMemcpyHtoDAsync));

}  // namespace

extern "C" HipCounts* hip_counts() { return &state.counts; }

hipError_t hipInit(unsigned /*flags*/) { return hipSuccess; }
hipError_t hipRuntimeGetVersion(int* version) { return give(version, HIP_VERSION); }
const char* hipGetErrorName(hipError_t error) {
  return error == hipErrorInvalidValue ? "hipErrorInvalidValue" : "hipErrorUnknown";
}

hipError_t hipGetDeviceCount(int* count) { return give(count, models.size()); }
hipError_t hipDeviceGet(hipDevice_t* device, int ordinal) {
  return exists(ordinal) ? give(device, ordinal) : hipErrorInvalidDevice;
}
hipError_t hipGetDevice(int* device) { return give(device, current); }
hipError_t hipSetDevice(int device) { return hipDeviceGet(&current, device); }
hipError_t hipDeviceTotalMem(size_t* bytes, hipDevice_t device) { return give(bytes, models.at(device).memory_bytes); }

hipError_t hipDeviceGetName(char* name, int size, hipDevice_t device) {
  (void)std::snprintf(name, size, "%s", models.at(device).name);
  return hipSuccess;
}

hipError_t hipDeviceGetAttribute(int* value, hipDeviceAttribute_t attribute, int device) {
  if (attribute == hipDeviceAttributeMultiprocessorCount) return give(value, models.at(device).compute_units);
  return attribute == hipDeviceAttributeWarpSize ? give(value, models.at(device).wavefront_size) : hipErrorInvalidValue;
}

// From ROCm 6 on, the header renames the function and no longer has the old structure, so only ROCm 5 checks its
// layout.
#if HIP_VERSION_MAJOR >= 6
#undef hipGetDeviceProperties
struct OldProperties {
  char before[396], gcnArchName[256];
};
#else
using OldProperties = hipDeviceProp_t;
#endif

extern "C" hipError_t hipGetDeviceProperties(OldProperties* properties, int device) {
  *properties = {};
  (void)std::snprintf(properties->gcnArchName, sizeof properties->gcnArchName, "%s", models.at(device).architecture);
  return hipSuccess;
}

hipError_t hipMalloc(void** block, size_t bytes) {
  const std::lock_guard lock(state.mutex);
  if (bytes > models.at(current).memory_bytes - state.used.at(current)) return hipErrorOutOfMemory;
  if (posix_memalign(block, 256, bytes) != 0) return hipErrorOutOfMemory;
  state.used.at(current) += bytes;
  ++state.counts.allocations;
  state.blocks[reinterpret_cast<uintptr_t>(*block)] = {current, bytes};
  return hipSuccess;
}

hipError_t hipHostMalloc(void** block, size_t bytes, unsigned flags) {
  if (flags != hipHostMallocDefault) return hipErrorInvalidValue;
  if (posix_memalign(block, 256, bytes) != 0) return hipErrorOutOfMemory;
  const std::lock_guard lock(state.mutex);
  state.blocks[reinterpret_cast<uintptr_t>(*block)] = {pinned, bytes};
  return hipSuccess;
}

hipError_t hipHostFree(void* pointer) {
  const std::lock_guard lock(state.mutex);
  const auto block = state.blocks.extract(reinterpret_cast<uintptr_t>(pointer));
  if (!block || block.mapped().device != pinned) return hipErrorInvalidValue;
  std::free(pointer);
  return hipSuccess;
}

hipError_t hipFree(void* pointer) {
  const std::lock_guard lock(state.mutex);
  const auto block = state.blocks.extract(reinterpret_cast<uintptr_t>(pointer));
  if (!block) return hipErrorInvalidValue;
  state.used.at(block.mapped().device) -= block.mapped().bytes;
  std::free(pointer);
  return hipSuccess;
}

hipError_t hipMemcpyHtoDAsync(hipDeviceptr_t to, HostSource from, size_t bytes, hipStream_t stream) {
  if (!stream->has_had_kernels) count(&HipCounts::uploads_beside_kernels);
  return enqueue_copy(is_in(current, to, bytes) && is_host_memory(from, bytes), to, from, bytes, stream);
}
hipError_t hipMemcpyDtoHAsync(void* to, hipDeviceptr_t from, size_t bytes, hipStream_t stream) {
  return enqueue_copy(is_host_memory(to, bytes) && is_in(current, from, bytes), to, from, bytes, stream);
}
hipError_t hipMemcpyDtoDAsync(hipDeviceptr_t to, hipDeviceptr_t from, size_t bytes, hipStream_t stream) {
  return enqueue_copy(is_in(current, to, bytes) && is_in(current, from, bytes), to, from, bytes, stream);
}

hipError_t hipStreamCreateWithFlags(hipStream_t* stream, unsigned flags) {
  return flags == hipStreamNonBlocking ? give(stream, new ihipStream_t{current}) : hipErrorInvalidValue;
}

hipError_t hipStreamSynchronize(hipStream_t stream) {
  const std::lock_guard lock(state.mutex);
  stream->run_until(stream->end());
  return hipSuccess;
}

hipError_t hipStreamDestroy(hipStream_t stream) {
  const hipError_t result = hipStreamSynchronize(stream);
  return result == hipSuccess ? destroy(stream) : result;
}

hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned /*flags*/) {
  return enqueue(stream, [other = event->stream, position = event->position] { other->run_until(position); });
}

hipError_t hipEventCreateWithFlags(hipEvent_t* event, unsigned flags) {
  return flags == hipEventDefault || flags == hipEventDisableTiming ? give(event, new ihipEvent_t)
                                                                    : hipErrorInvalidValue;
}
hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) {
  const hipError_t result =
      enqueue(stream, [reached = event->reached] { *reached = std::chrono::steady_clock::now(); });
  const std::lock_guard lock(state.mutex);
  event->stream = stream;
  event->position = stream->end();
  return result;
}
hipError_t hipEventQuery(hipEvent_t event) {
  const std::lock_guard lock(state.mutex);
  // Work is late, but whoever keeps asking sees it end.
  if (event->stream != nullptr && ++event->polls % 1000 == 0) event->stream->run_until(event->position);
  return event->stream == nullptr || event->stream->finished >= event->position ? hipSuccess : hipErrorNotReady;
}
hipError_t hipEventSynchronize(hipEvent_t event) {
  const std::lock_guard lock(state.mutex);
  event->stream->run_until(event->position);
  return hipSuccess;
}
hipError_t hipEventElapsedTime(float* milliseconds, hipEvent_t start, hipEvent_t stop) {
  if (!*start->reached || !*stop->reached) return hipErrorNotReady;
  return give(milliseconds, std::chrono::duration<float, std::milli>(**stop->reached - **start->reached).count());
}
hipError_t hipEventDestroy(hipEvent_t event) { return destroy(event); }

hipError_t hipModuleLoadData(hipModule_t* module, const void* image) {
  void* library = load_code_object(image, models.at(current).architecture);
  if (library == nullptr) return hipErrorNoBinaryForGpu;
  return give(module,
              new ihipModule_t{library, {current, static_cast<const HipKernel*>(dlsym(library, "hip_kernel"))}});
}
hipError_t hipModuleGetFunction(hipFunction_t* function, hipModule_t module, const char* name) {
  return std::strcmp(name, module->function.kernel->name) == 0 ? give(function, &module->function) : hipErrorNotFound;
}
hipError_t hipModuleUnload(hipModule_t module) {
  dlclose(module->library);
  return destroy(module);
}

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                                 unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                                 hipStream_t stream, void** parameters, void** extra) {
  const hipKernelNodeParams launch{{block_x, block_y, block_z}, extra,      function,
                                   {grid_x, grid_y, grid_z},    parameters, shared_bytes};
  std::function<void()> run;
  const hipError_t result = bind_kernel(launch, run);
  return result == hipSuccess ? enqueue_kernels(&HipCounts::launches, stream, run) : result;
}

hipError_t hipGraphCreate(hipGraph_t* graph, unsigned /*flags*/) { return give(graph, new ihipGraph); }
hipError_t hipGraphDestroy(hipGraph_t graph) { return destroy(graph); }
hipError_t hipGraphExecDestroy(hipGraphExec_t executable) { return destroy(executable); }

hipError_t hipGraphAddKernelNode(hipGraphNode_t* added, hipGraph_t graph, const hipGraphNode_t* after, size_t count,
                                 const hipKernelNodeParams* launch) {
  if (state.counts.refuses_graphs) return hipErrorInvalidDeviceFunction;
  hipGraphNode node{graph->nodes.size(), {}, 1, {}};
  for (size_t i = 0; i < count; ++i) {
    node.after.push_back(after[i]->position);
    node.depth = std::max(node.depth, after[i]->depth + 1);
  }
  const hipError_t result = bind_kernel(*launch, node.run);
  return result == hipSuccess ? give(added, &graph->nodes.emplace_back(node)) : result;
}

hipError_t hipGraphInstantiateWithFlags(hipGraphExec_t* executable, hipGraph_t graph, unsigned long long /*flags*/) {
  const std::lock_guard lock(state.mutex);
  ++state.counts.graphs;
  state.counts.nodes = graph->nodes.size();
  state.counts.depth = std::ranges::max(graph->nodes, {}, &hipGraphNode::depth).depth;
  return give(executable, new hipGraphExec{*graph});
}

hipError_t hipGraphExecKernelNodeSetParams(hipGraphExec_t executable, hipGraphNode_t node,
                                           const hipKernelNodeParams* launch) {
  count(&HipCounts::updates);
  return bind_kernel(*launch, executable->nodes.at(node->position).run);
}

hipError_t hipGraphLaunch(hipGraphExec_t executable, hipStream_t stream) {
  return enqueue_kernels(&HipCounts::graph_launches, stream, [nodes = executable->nodes] { run_nodes(nodes); });
}

// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
