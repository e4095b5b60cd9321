#include "device/gpu/module_backend.h"

#include <algorithm>
#include <vector>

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

std::shared_ptr<OpaqueModule> load_module(const Context& context, const std::string& image) {
  Module loaded = nullptr;
  ContextScope(context)->load_module(&loaded, image.data());
  return {loaded,
          [&context](Module unused) { context.dispose([=](const Driver& api) { api.unload_module(unused); }); }};
}

class ModuleKernel final : public Kernel {
 public:
  ModuleKernel(const Context& context, Code code, const Source& source)
      : context_(context),
        code_(std::move(code)),
        module_(load_module(context, code_.image)),
        workgroup_(source.workgroup),
        shared_bytes_(source.shared_bytes),
        tile_maps_(source.tile_maps) {
    const ContextScope api(context_);
    api->find_function(&function_, module_.get(), code_.entry.c_str());
    if (shared_bytes_ > 0) api->allow_shared_bytes(function_, static_cast<int>(shared_bytes_));
  }

  void launch(const Launch& launch) const override {
    const Grid grid = launch.grid != nullptr
                          ? *launch.grid
                          : Grid{{launch.shards, 1, 1}, {workgroup_[0], workgroup_[1], 1}, shared_bytes_};
    const auto& [workgroups, threads, shared_bytes] = grid;
    if (!fits(grid, context_.driver().api)) {
      support::fail<LimitError>("a grid of [{}] workgroups of [{}] threads is too large", support::join(workgroups),
                                support::join(threads));
    }
    const ContextScope api(context_);
    std::span<const uint64_t> slots = launch.slots;
    std::vector<TileMap> maps(tile_maps_.size());
    for (size_t i = maps.size(); i-- > 0; slots = slots.first(slots.size() - tile_map_slots(tile_maps_[i]))) {
      maps[i] = api->encode(tile_maps_[i], slots.last(tile_map_slots(tile_maps_[i])));
    }
    std::vector<void*> parameters;
    parameters.reserve(launch.slots.size());
    for (const uint64_t& slot : slots) parameters.push_back(const_cast<uint64_t*>(&slot));
    for (TileMap& map : maps) parameters.push_back(&map);
    api->launch(function_, workgroups[0], workgroups[1], workgroups[2], threads[0], threads[1], threads[2],
                shared_bytes, api.stream(), parameters.data(), nullptr);
  }

 private:
  const Context& context_;
  /// HIP doesn't promise to copy the image.
  Code code_;
  std::shared_ptr<OpaqueModule> module_;
  std::array<int, 2> workgroup_;
  int64_t shared_bytes_;
  std::vector<uop::TileBox> tile_maps_;
  Function function_ = nullptr;
};

}  // namespace

uop::Target gpu_target(uop::Target::Language language, std::string architecture, int processors, int subgroup_size) {
  return {.language = language,
          .architecture = std::move(architecture),
          .processors = processors,
          .subgroup_size = subgroup_size,
          .workgroup_bytes = 48 << 10,
          .vector_bytes = 0};
}

ModuleBackend::ModuleBackend(const Context& context, uop::Target target)
    : context_(context), target_(std::move(target)) {
  context.driver().version(&driver_version_);
}

std::string ModuleBackend::identity() const {
  return support::text("{}, {}, driver {}", compiler(), target_.architecture, driver_version_);
}

std::string ModuleBackend::compile(const Source& source) const {
  const Code code = build(source);
  return code.entry + '\0' + code.image;
}

std::shared_ptr<const Kernel> ModuleBackend::load(const Source& source, const std::string& binary) const {
  const size_t end = binary.find('\0');
  return std::make_shared<ModuleKernel>(context_, Code{binary.substr(0, end), binary.substr(end + 1)}, source);
}

}  // namespace mind::device::gpu
