// How an intermediate lies in memory. A convolution leaves its channels innermost, and what is made of it follows suit.
#pragma once

#include <optional>

#include "uop/target.h"
#include "uop/uop.h"

namespace mind::schedule {

class Layouts {
 public:
  /// `panels` are packed weights.
  Layouts(const uop::UOp& graph, uop::UOpSet panels, const uop::Target& target);

  /// Whether it is stored for the sake of its layout, though it could be computed where it is read.
  bool is_demanded(const uop::UOp& node) const;
  bool is_packed(const uop::UOp& node) const { return panels_.contains(node); }

  bool is_row_major(const uop::UOp& node) const { return !innermost_.contains(node); }
  /// Whether its rows follow each other with nothing between.
  bool is_dense(const uop::UOp& node) const { return is_row_major(node) && extents(node) == node.shape(); }
  /// `items`, one for each axis of the node, from its outermost in memory.
  uop::UOps in_memory_order(const uop::UOp& node, uop::UOps items) const;
  uop::UOp address(const uop::UOp& node, const uop::UOps& indices) const;
  uop::UOps strides(const uop::UOp& node) const;
  uop::UOp elements(const uop::UOp& node) const;

 private:
  uop::UOps extents(const uop::UOp& node) const;

  bool has_tiles_;
  uop::UOpSet panels_;
  /// What the caller or a user's kernel sees, and so has no other layout than the plain one.
  uop::UOpSet exposed_;
  uop::UOpMap<std::optional<int>> images_;
  /// The one axis that is out of row-major order.
  uop::UOpMap<int> innermost_;
};

}  // namespace mind::schedule
