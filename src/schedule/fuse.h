// Decides which values reach memory, and which kernel writes each. Everything else is computed where it is read.
#pragma once

#include "schedule/indexing.h"
#include "schedule/layout.h"
#include "uop/guards.h"
#include "uop/target.h"
#include "uop/uop.h"

namespace mind::schedule {

/// A node that a kernel writes, and the element of it that one iteration of the kernel's loops holds.
struct Stored {
  uop::UOp node;
  Element element;
  /// Completes "It is stored because".
  const char* reason;
};

struct Cluster {
  /// The extents of the kernel's loops.
  uop::UOps shape;
  std::vector<Stored> stored;
  /// The loops that go outermost, because the kernel's reductions run once in each of their iterations.
  uop::AxisSet rows;
  /// The kernel is skipped unless this holds.
  uop::Guard guard;
};

/// The node whose memory an output is: reshapes share their source's.
const uop::UOp& holder_of(const uop::UOp& output);

/// In an order in which they can run.
std::vector<Cluster> fuse(const uop::UOps& outputs, const Layouts& layouts, const uop::Target& target);

}  // namespace mind::schedule
