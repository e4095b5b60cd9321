// What CUDA's driver API has beyond HIP's: contexts, and a compiler of PTX.
#pragma once

#include "device/gpu/driver.h"

namespace mind::device::cuda {

namespace attribute {
constexpr int multiprocessors = 16, capability_major = 75, capability_minor = 76, most_shared_bytes = 97;
constexpr int clock_khz = 13, memory_clock_khz = 36, memory_bus_bits = 37;
}  // namespace attribute
enum class LinkOption : int { error_log = 5, error_log_bytes = 6 };
enum class LinkInput : int { ptx = 1 };
using Link = struct OpaqueLink*;

struct Driver final : gpu::Driver {
  explicit Driver(support::Library opened) : gpu::Driver(gpu::Api::cuda, std::move(opened)) {}

  std::string describe(gpu::Result result) const override;
  gpu::ContextHandle primary_context(int number) const override;
  std::optional<gpu::ContextHandle> make_current(gpu::ContextHandle context) const override;
  void allow_shared_bytes(gpu::Function function, int bytes) const override;
  gpu::TileMap encode(const uop::TileBox& box, std::span<const uint64_t> slots) const override;
  bool may_start_early(const Source& source) const override;
  void launch_early(const gpu::Invocation& invocation, gpu::Stream stream) const override;
  void add_early_edge(gpu::Graph graph, gpu::GraphNode from, gpu::GraphNode to) const override;
  gpu::GraphNode add_captured(gpu::Graph graph, std::span<const gpu::GraphNode> before,
                              const std::function<void(gpu::Stream)>& work) const override;

  Call<gpu::Function, int, int> set_function_attribute{this, "cuFuncSetAttribute"};
  Call<gpu::Result, const char**> error_name{this, "cuGetErrorName"};
  Call<gpu::Result, const char**> error_text{this, "cuGetErrorString"};

  Call<gpu::ContextHandle*, int> retain_primary_context{this, "cuDevicePrimaryCtxRetain"};
  Call<gpu::ContextHandle*> get_context{this, "cuCtxGetCurrent"};
  Call<gpu::ContextHandle> set_context{this, "cuCtxSetCurrent"};

  Call<unsigned, LinkOption*, void**, Link*> create_link{this, "cuLinkCreate_v2"};
  Call<Link, LinkInput, void*, size_t, const char*, unsigned, LinkOption*, void**> add_to_link{this,
                                                                                               "cuLinkAddData_v2"};
  Call<Link, void**, size_t*> complete_link{this, "cuLinkComplete"};
  Call<Link> destroy_link{this, "cuLinkDestroy"};
};

/// Loaded on first use, and for good. Throws DeviceError if there is none.
const Driver& driver();

}  // namespace mind::device::cuda
