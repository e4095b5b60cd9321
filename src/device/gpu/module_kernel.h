// A kernel in a GPU's machine code.
#pragma once

#include "device/gpu/context.h"

namespace mind::device::gpu {

struct Code {
  /// The kernel's name in the image, which C++ may have mangled.
  std::string entry;
  std::string image;
};

/// The context must outlive it.
class ModuleKernel final : public Kernel {
 public:
  /// What an Invocation points to, besides the launch's slots. One serves any number of them in turn.
  struct Room {
    std::vector<void*> parameters;
    std::vector<TileMap> tile_maps;
  };

  ModuleKernel(const Context& context, Code code, const Source& source);

  void launch(const Launch& launch) const override;
  void reserve(Channel& channel, size_t slots, int threads) const override;
  /// Throws LimitError if the grid is too large.
  Invocation invocation(const ContextScope& api, const Launch& launch, Room& room) const;
  /// Whether it waits for the kernels before it by itself, and so may be started before they end.
  bool may_start_early() const { return may_start_early_; }

 private:
  const Context& context_;
  /// HIP doesn't promise to copy the image.
  Code code_;
  std::shared_ptr<OpaqueModule> module_;
  std::array<int, 2> workgroup_;
  int64_t shared_bytes_;
  std::vector<uop::TileBox> tile_maps_;
  bool may_start_early_;
  Function function_ = nullptr;
};

}  // namespace mind::device::gpu
