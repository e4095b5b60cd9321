// Following nodes through rewrites, so that a kernel can be traced back to what the user wrote.
#pragma once

#include "uop/uop.h"

namespace mind::uop {

/// While it lives, it notes what this thread's rewrites make of the nodes of a graph.
class Lineage {
 public:
  explicit Lineage(const UOps& originals) : outer_(std::exchange(current_, this)) {
    for (const UOp& node : originals) origins_.emplace(node, node);
  }
  Lineage(const Lineage&) = delete;
  Lineage& operator=(const Lineage&) = delete;
  ~Lineage() { current_ = outer_; }

  /// The original that has the node's value. Null for a node that a rewrite made on the way to its result.
  UOp origin(const UOp& node) const {
    const auto found = origins_.find(node);
    return found == origins_.end() ? UOp() : found->second;
  }

  static void note(const UOp& node, const UOp& successor) {
    if (current_ == nullptr) return;
    if (UOp origin = current_->origin(node)) current_->origins_.emplace(successor, std::move(origin));
  }

 private:
  static inline thread_local Lineage* current_ = nullptr;
  Lineage* outer_;
  UOpMap<UOp> origins_;
};

}  // namespace mind::uop
