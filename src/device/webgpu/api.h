// The part of wgpu-native 27 that MIND uses. It is declared here and opened at run time, so a build needs nothing of
// it.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "support/library.h"

namespace mind::device::webgpu {

/// Any of the API's objects.
using Handle = struct Opaque*;
/// Holds one reference. Commands that have been recorded hold their own.
using Owned = std::unique_ptr<Opaque, void (*)(Handle)>;

struct Text {
  const char* data = nullptr;
  size_t length = 0;

  static Text of(std::string_view text) { return {text.data(), text.size()}; }
  std::string string() const { return data == nullptr ? "" : std::string(data, length); }
};

/// Begins a structure that extends another.
struct Chain {
  const Chain* next;
  uint32_t type;
};

/// Begins most descriptors.
struct Head {
  const Chain* extension = nullptr;
  Text label = {};
};

template <class... Results>
struct Callback {
  const Chain* extension = nullptr;
  uint32_t mode = 3;  // whenever the result is known
  void (*function)(Results..., Text message, void* data, void*) = nullptr;
  void *data = nullptr, *unused = nullptr;
};

inline constexpr uint32_t success = 1, timestamp_feature = 3, out_of_memory_error = 3;
inline constexpr uint32_t discrete_adapter = 1, software_adapter = 3;
enum Usage : uint16_t {
  map_read = 1,
  copy_from = 4,
  copy_to = 8,
  uniform = 0x40,
  storage = 0x80,
  query_results = 0x200
};

struct InstanceExtras {
  Chain chain = {nullptr, 0x30006};
  uint64_t backends = 0x0d;  // Vulkan, Metal and Direct3D 12
  uint64_t flags = 4;        // no labels, and none of the defaults
  std::array<uint64_t, 7> unused = {};
};

struct InstanceDescriptor {
  const Chain* extension;
  std::array<uint64_t, 3> unused = {};
};

struct AdapterInfo {
  Chain* extension;
  Text vendor, architecture, device, driver;
  uint32_t backend, type, vendor_id, device_id;
};

struct Limits {
  Chain* extension;
  std::array<uint32_t, 11> of_textures_and_groups;
  uint32_t storage_buffers, storage_textures, uniform_buffers;
  uint64_t uniform_binding_bytes, storage_binding_bytes;
  uint32_t uniform_alignment, storage_alignment, vertex_buffers;
  uint64_t buffer_bytes;
  std::array<uint32_t, 5> of_rendering;
  uint32_t workgroup_bytes, workgroup_threads;
  std::array<uint32_t, 3> workgroup_extents;
  uint32_t workgroups;
};

struct DeviceDescriptor {
  Head head = {};
  size_t feature_count;
  const uint32_t* features;
  const Limits* limits;
  Head queue = {};
  Callback<const Handle*, uint32_t> on_loss;
  const Chain* error_extension = nullptr;
  void (*on_error)(const Handle* device, uint32_t type, Text message, void*, void*);
  std::array<void*, 2> unused = {};
};

struct BufferDescriptor {
  Head head = {};
  uint64_t usage, bytes;
  uint32_t mapped = 0;
};

struct LayoutEntry {
  enum Kind : uint8_t { uniform_buffer = 2, storage_buffer = 3 };
  const Chain* extension = nullptr;
  uint32_t binding;
  uint64_t stages = 4;  // compute
  const Chain* buffer_extension = nullptr;
  uint32_t kind, has_dynamic_offset = 0;
  std::array<uint64_t, 9> unused = {};
};

struct GroupEntry {
  const Chain* extension = nullptr;
  uint32_t binding;
  Handle buffer;
  uint64_t offset, bytes;
  std::array<Handle, 2> unused = {};
};

template <class Item>
struct ListDescriptor {
  Head head = {};
  size_t count;
  const Item* items;
};

struct GroupDescriptor {
  Head head = {};
  Handle layout;
  size_t count;
  const GroupEntry* entries;
};

struct WgslSource {
  Chain chain = {nullptr, 2};
  Text code;
};

struct PipelineDescriptor {
  Head head = {};
  Handle layout;
  const Chain* stage_extension = nullptr;
  Handle module;
  Text entry;
  std::array<uint64_t, 2> unused = {};
};

struct QuerySetDescriptor {
  Head head = {};
  uint32_t type = 2, count;  // timestamps
};

struct Timestamps {
  Handle queries;
  uint32_t at_start, at_end = ~0U;
};

struct PassDescriptor {
  Head head = {};
  const Timestamps* timestamps;
};

struct Api {
  support::Library library;

  // NOLINTNEXTLINE(bugprone-macro-parentheses)
#define MIND_WGPU(name, symbol, ...) \
  std::add_pointer_t<__VA_ARGS__> name = library.function<__VA_ARGS__>("wgpu" #symbol)
  MIND_WGPU(create_instance, CreateInstance, Handle(const InstanceDescriptor*));
  MIND_WGPU(list_adapters, InstanceEnumerateAdapters, size_t(Handle, const void*, Handle*));
  MIND_WGPU(adapter_info, AdapterGetInfo, uint32_t(Handle, AdapterInfo*));
  MIND_WGPU(free_adapter_info, AdapterInfoFreeMembers, void(AdapterInfo));
  MIND_WGPU(adapter_limits, AdapterGetLimits, uint32_t(Handle, Limits*));
  MIND_WGPU(has_feature, AdapterHasFeature, uint32_t(Handle, uint32_t));
  MIND_WGPU(request_device, AdapterRequestDevice,
            uint64_t(Handle, const DeviceDescriptor*, Callback<uint32_t, Handle>));
  MIND_WGPU(queue_of, DeviceGetQueue, Handle(Handle));
  MIND_WGPU(poll, DevicePoll, uint32_t(Handle, uint32_t wait, const uint64_t* submission));

  MIND_WGPU(create_buffer, DeviceCreateBuffer, Handle(Handle, const BufferDescriptor*));
  MIND_WGPU(release_buffer, BufferRelease, void(Handle));
  MIND_WGPU(map, BufferMapAsync, uint64_t(Handle, uint64_t mode, size_t offset, size_t bytes, Callback<uint32_t>));
  MIND_WGPU(mapped, BufferGetConstMappedRange, const void*(Handle, size_t offset, size_t bytes));
  MIND_WGPU(unmap, BufferUnmap, void(Handle));
  MIND_WGPU(write, QueueWriteBuffer, void(Handle, Handle buffer, uint64_t offset, const void*, size_t));

  MIND_WGPU(create_module, DeviceCreateShaderModule, Handle(Handle, const Head*));
  MIND_WGPU(release_module, ShaderModuleRelease, void(Handle));
  MIND_WGPU(create_group_layout, DeviceCreateBindGroupLayout, Handle(Handle, const ListDescriptor<LayoutEntry>*));
  MIND_WGPU(release_group_layout, BindGroupLayoutRelease, void(Handle));
  MIND_WGPU(create_pipeline_layout, DeviceCreatePipelineLayout, Handle(Handle, const ListDescriptor<Handle>*));
  MIND_WGPU(release_pipeline_layout, PipelineLayoutRelease, void(Handle));
  MIND_WGPU(create_pipeline, DeviceCreateComputePipeline, Handle(Handle, const PipelineDescriptor*));
  MIND_WGPU(release_pipeline, ComputePipelineRelease, void(Handle));
  MIND_WGPU(create_group, DeviceCreateBindGroup, Handle(Handle, const GroupDescriptor*));
  MIND_WGPU(release_group, BindGroupRelease, void(Handle));

  MIND_WGPU(create_encoder, DeviceCreateCommandEncoder, Handle(Handle, const Head*));
  MIND_WGPU(release_encoder, CommandEncoderRelease, void(Handle));
  MIND_WGPU(copy, CommandEncoderCopyBufferToBuffer, void(Handle, Handle from, uint64_t, Handle to, uint64_t, uint64_t));
  MIND_WGPU(begin_pass, CommandEncoderBeginComputePass, Handle(Handle, const PassDescriptor*));
  MIND_WGPU(set_pipeline, ComputePassEncoderSetPipeline, void(Handle, Handle));
  MIND_WGPU(set_group, ComputePassEncoderSetBindGroup, void(Handle, uint32_t, Handle, size_t, const uint32_t*));
  MIND_WGPU(dispatch, ComputePassEncoderDispatchWorkgroups, void(Handle, uint32_t, uint32_t, uint32_t));
  MIND_WGPU(end_pass, ComputePassEncoderEnd, void(Handle));
  MIND_WGPU(release_pass, ComputePassEncoderRelease, void(Handle));
  MIND_WGPU(finish, CommandEncoderFinish, Handle(Handle, const Head*));
  MIND_WGPU(release_commands, CommandBufferRelease, void(Handle));
  MIND_WGPU(submit, QueueSubmitForIndex, uint64_t(Handle, size_t, const Handle*));

  MIND_WGPU(create_queries, DeviceCreateQuerySet, Handle(Handle, const QuerySetDescriptor*));
  MIND_WGPU(release_queries, QuerySetRelease, void(Handle));
  MIND_WGPU(resolve, CommandEncoderResolveQuerySet, void(Handle, Handle, uint32_t, uint32_t, Handle to, uint64_t));
  MIND_WGPU(nanoseconds_per_tick, QueueGetTimestampPeriod, float(Handle));
#undef MIND_WGPU

  Handle instance = nullptr;
};

/// Throws DeviceError if the library is absent, after a fork, and once the process is exiting.
const Api& api();
/// Whether `api` would throw for one of the last two reasons.
bool is_out_of_reach() noexcept;

}  // namespace mind::device::webgpu
