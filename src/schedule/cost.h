// Whether a value is cheaper to compute again than to keep. Costs are in simple operations on one element.
#pragma once

#include "uop/target.h"
#include "uop/uop.h"

namespace mind::schedule {

/// What it takes to compute one element of a node, with the sources that nothing else needs fused into it.
struct Estimate {
  double work = 0;
  double bytes_read = 0;
  /// One of the sources in memory, what an element of it counts for, and what it has counted for beyond its first use.
  const uop::Node* source = nullptr;
  double source_bytes = 0, repeated_bytes = 0;
  /// Whether it reads memory out of order, so that joining its axes takes divisions.
  bool strided = false;
  /// The Reduce or Contract whose result only this node carries on. The node is its epilogue, and should stay with it.
  uop::UOp anchor = {};
  /// Whether it is arithmetic on positions, or a test of such a position. Stored, it would be hidden from the passes
  /// that reason about indices.
  bool positional = false;
};

/// For one element.
double work_of(uop::Op op);

/// `order` has sources before their consumers.
uop::UOpMap<Estimate> estimate(const uop::UOps& order, const uop::UOps& outputs);

/// Whether to compute `node` for each of `evaluations` reads from `kernels` kernels, or else once into memory.
bool cheaper_to_recompute(const uop::UOp& node, const Estimate& estimate, double evaluations, size_t kernels,
                          const uop::Target& target);

/// The number of elements, with each symbol at its greatest.
double size_estimate(const uop::UOp& node);

}  // namespace mind::schedule
