#include "device/gpu/module_kernel.h"

#include <algorithm>

#include "device/gpu/stream_channel.h"
#include "mind/error.h"
#include "support/format.h"

namespace mind::device::gpu {
namespace {

/// Extents are passed in 32 bits. HIP multiplies them in 32 bits too.
bool fits(const Grid& grid, Api api) {
  for (size_t axis = 0; axis < 3; ++axis) {
    const int64_t workgroups = grid.workgroups[axis], threads = grid.threads[axis];
    if (std::max(workgroups, threads) > INT32_MAX || (api == Api::hip && workgroups * threads > UINT32_MAX))
      return false;
  }
  return grid.shared_bytes <= INT32_MAX;
}

std::array<unsigned, 3> narrow_extents(const std::array<int64_t, 3>& extents) {
  return {static_cast<unsigned>(extents[0]), static_cast<unsigned>(extents[1]), static_cast<unsigned>(extents[2])};
}

std::shared_ptr<OpaqueModule> load_module(const Context& context, const std::string& image) {
  Module loaded = nullptr;
  ContextScope(context)->load_module(&loaded, image.data());
  return {loaded,
          [&context](Module unused) { context.dispose([=](const Driver& api) { api.unload_module(unused); }); }};
}

}  // namespace

ModuleKernel::ModuleKernel(const Context& context, Code code, const Source& source)
    : context_(context),
      code_(std::move(code)),
      module_(load_module(context, code_.image)),
      workgroup_(source.workgroup),
      shared_bytes_(source.shared_bytes),
      tile_maps_(source.tile_maps),
      may_start_early_(context.driver().may_start_early(source)) {
  const ContextScope api(context_);
  api->find_function(&function_, module_.get(), code_.entry.c_str());
  if (shared_bytes_ > 0) api->allow_shared_bytes(function_, static_cast<int>(shared_bytes_));
}

void ModuleKernel::launch(const Launch& launch) const {
  const ContextScope api(context_);
  Room fresh;
  const Invocation call =
      invocation(api, launch, launch.channel != nullptr ? static_cast<StreamChannel*>(launch.channel)->room : fresh);
  Stream stream = StreamChannel::stream_of(launch.channel, api);
  if (may_start_early_) return api->launch_early(call, stream);
  auto [function, workgroups, threads, shared_bytes, parameters, extra] = call;
  api->launch(function, workgroups[0], workgroups[1], workgroups[2], threads[0], threads[1], threads[2], shared_bytes,
              stream, parameters, extra);
}

void ModuleKernel::reserve(Channel& channel, size_t slots, int /*threads*/) const {
  Room& room = static_cast<StreamChannel&>(channel).room;
  room.parameters.reserve(slots);
  room.tile_maps.reserve(tile_maps_.size());
}

Invocation ModuleKernel::invocation(const ContextScope& api, const Launch& launch, Room& room) const {
  const Grid grid = launch.grid != nullptr
                        ? *launch.grid
                        : Grid{{launch.shards, 1, 1}, {workgroup_[0], workgroup_[1], 1}, shared_bytes_};
  if (!fits(grid, api->api)) {
    support::fail<LimitError>("a grid of [{}] workgroups of [{}] threads is too large", support::join(grid.workgroups),
                              support::join(grid.threads));
  }
  std::span<const uint64_t> slots = launch.slots;
  room.tile_maps.resize(tile_maps_.size());
  for (size_t i = tile_maps_.size(); i-- > 0; slots = slots.first(slots.size() - tile_map_slots(tile_maps_[i]))) {
    room.tile_maps[i] = api->encode(tile_maps_[i], slots.last(tile_map_slots(tile_maps_[i])));
  }
  room.parameters.clear();
  room.parameters.reserve(launch.slots.size());
  for (const uint64_t& slot : slots) room.parameters.push_back(const_cast<uint64_t*>(&slot));
  for (TileMap& map : room.tile_maps) room.parameters.push_back(&map);
  return {function_, narrow_extents(grid.workgroups), narrow_extents(grid.threads),
          static_cast<unsigned>(grid.shared_bytes), room.parameters.data()};
}

}  // namespace mind::device::gpu
