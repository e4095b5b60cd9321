// From a scheduled kernel to source text.
#pragma once

#include <array>
#include <functional>
#include <string>
#include <string_view>

#include "codegen/opt/transform.h"
#include "uop/target.h"
#include "uop/uop.h"

namespace mind::codegen {

struct Generated {
  /// Says what the kernel does, and ends in a hash of its structure.
  std::string name;
  std::string text;
  /// For each argument slot a Buffer, a Number, or an index in terms of the Symbols.
  uop::UOps parameters;
  /// How many independent pieces of work there are, in terms of the Symbols.
  uop::UOp shards;
  std::array<int, 2> workgroup;
  int64_t scratch_bytes;
  /// As in device::Source.
  int64_t shared_bytes = 0;
  std::vector<uop::TileBox> tile_maps = {};
  /// Loads, stores and arithmetic, with each symbol at its greatest.
  double work;
};

/// Is shown the kernel after each pass.
using Observer = std::function<void(std::string_view pass, const uop::UOp& kernel)>;

/// Applies the recipe for this kind of kernel on this kind of device.
Transformer optimize(const uop::UOp& kernel, const uop::Target& target);
/// The same, with answers to the recipe's questions.
Transformer optimize_with(const uop::UOp& kernel, const uop::Target& target, Answers answers);

/// `scheduled` is the kernel before any transform.
Generated generate(const uop::UOp& scheduled, const Transformer& optimized, const uop::Target& target,
                   const Observer& observe = {});

}  // namespace mind::codegen
