// Kernels that run as one: for each piece of their work, each member in turn. What they hand to each other stays in
// the memory of the thread that has the piece.
#pragma once

#include <optional>

#include "uop/build.h"

namespace mind::uop {

/// Which piece this is, along one axis of a chain. To a member it is a Symbol like any other.
inline UOp piece_index(int axis, const UOp& extent) {
  return make(Op::Symbol, {}, Variable{"piece", axis, 0, extent.bounds().max - 1});
}
inline bool is_piece_index(const UOp& node) { return node.is(Op::Symbol) && node.as<Variable>().name == "piece"; }

/// Whether the Buffer holds one piece's data. No launch provides such a one, so its slot is negative.
inline bool is_local(const UOp& buffer) { return buffer.as<Binding>().slot < 0; }

struct Chain {
  /// How many pieces there are along each axis.
  UOps extents;
  /// Kernels, which share their slots.
  UOps members;

  /// As the body of a kernel.
  UOp node() const { return tuple({tuple(extents), tuple(members)}); }
  static std::optional<Chain> of(const UOp& body) {
    return body.is(Op::Tuple) ? std::optional(Chain{body[0].sources(), body[1].sources()}) : std::nullopt;
  }
};

}  // namespace mind::uop
