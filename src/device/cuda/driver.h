// The part of CUDA's driver API that MIND uses, declared here so that building needs no toolkit.
#pragma once

#include <cstddef>
#include <string>

#include "device/device.h"
#include "support/library.h"

namespace mind::device::cuda {

enum class Result : int { success = 0, out_of_memory = 2, shut_down = 4, no_device = 100 };
enum class Attribute : int { multiprocessors = 16, capability_major = 75, capability_minor = 76 };
enum class LinkOption : int { error_log = 5, error_log_bytes = 6 };
enum class LinkInput : int { ptx = 1 };
constexpr unsigned non_blocking_stream = 1;

using ContextHandle = struct OpaqueContext*;
using Stream = struct OpaqueStream*;
using Event = struct OpaqueEvent*;
using Link = struct OpaqueLink*;
using Module = struct OpaqueModule*;
using Function = struct OpaqueFunction*;

std::string describe(Result result);
/// Unless the call succeeded, throws LimitError if memory ran out and DeviceError otherwise.
void check(Result result, const char* call);

/// A function of the driver's, which knows its name for the sake of messages.
template <class... Parameters>
class Call {
 public:
  Call(const support::Library& library, const char* name)
      : function_(library.function<Result(Parameters...)>(name)), name_(name) {}

  void operator()(Parameters... arguments) const { check(unchecked(arguments...), name_); }
  Result unchecked(Parameters... arguments) const { return function_(arguments...); }

 private:
  Result (*function_)(Parameters...);
  const char* name_;
};

struct Driver {
  support::Library library;

  Call<unsigned> initialize{library, "cuInit"};
  Call<int*> version{library, "cuDriverGetVersion"};
  Call<Result, const char**> error_name{library, "cuGetErrorName"};
  Call<Result, const char**> error_text{library, "cuGetErrorString"};

  Call<int*> device_count{library, "cuDeviceGetCount"};
  Call<int*, int> device{library, "cuDeviceGet"};
  Call<int*, Attribute, int> attribute{library, "cuDeviceGetAttribute"};
  Call<size_t*, int> total_memory{library, "cuDeviceTotalMem_v2"};
  Call<ContextHandle*, int> retain_primary_context{library, "cuDevicePrimaryCtxRetain"};
  Call<ContextHandle*> get_context{library, "cuCtxGetCurrent"};
  Call<ContextHandle> set_context{library, "cuCtxSetCurrent"};

  Call<Address*, size_t> allocate{library, "cuMemAlloc_v2"};
  Call<Address> free{library, "cuMemFree_v2"};
  Call<Address, const void*, size_t, Stream> upload{library, "cuMemcpyHtoDAsync_v2"};
  Call<void*, Address, size_t, Stream> download{library, "cuMemcpyDtoHAsync_v2"};
  Call<Address, Address, size_t, Stream> copy{library, "cuMemcpyDtoDAsync_v2"};

  Call<Stream*, unsigned> create_stream{library, "cuStreamCreate"};
  Call<Stream> wait_for_stream{library, "cuStreamSynchronize"};
  Call<Event*, unsigned> create_event{library, "cuEventCreate"};
  Call<Event, Stream> record_event{library, "cuEventRecord"};
  Call<Event> wait_for_event{library, "cuEventSynchronize"};
  Call<float*, Event, Event> milliseconds_between{library, "cuEventElapsedTime"};
  Call<Event> destroy_event{library, "cuEventDestroy_v2"};

  Call<unsigned, LinkOption*, void**, Link*> create_link{library, "cuLinkCreate_v2"};
  Call<Link, LinkInput, void*, size_t, const char*, unsigned, LinkOption*, void**> add_to_link{library,
                                                                                               "cuLinkAddData_v2"};
  Call<Link, void**, size_t*> complete_link{library, "cuLinkComplete"};
  Call<Link> destroy_link{library, "cuLinkDestroy"};

  Call<Module*, const void*> load_module{library, "cuModuleLoadData"};
  Call<Function*, Module, const char*> find_function{library, "cuModuleGetFunction"};
  Call<Module> unload_module{library, "cuModuleUnload"};
  Call<Function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Stream, void**, void**> launch{
      library, "cuLaunchKernel"};
};

/// Loaded and initialised on first use. Throws DeviceError if there is no driver or no GPU, and in a process that was
/// forked after that first use, where the driver would hang.
const Driver& driver();

}  // namespace mind::device::cuda
