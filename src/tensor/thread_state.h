// What the front end keeps for each thread.
#pragma once

#include <memory>
#include <vector>

#include "mind/jit.h"
#include "mind/modes.h"
#include "mind/runtime.h"
#include "mind/tensor.h"
#include "tensor/cell.h"

namespace mind::detail {

class Trace;
struct ReplayMemory;

/// The first index fault on a device, as an i64 scalar that `faults.h` keeps.
struct FaultFlag {
  device::Device* device;
  Tensor flag;
  /// The flag's value while nothing could have set it.
  UOp clear;
};

struct Change {
  std::shared_ptr<TensorState> state;
  UOp value;
};
using Changes = std::vector<Change>;

struct PendingAssignment {
  std::weak_ptr<TensorState> state;
  /// The cells of its old value and of its new one.
  std::weak_ptr<uop::Object> before, after;
  /// Keeps the old one alive, unless its memory may be needed.
  std::shared_ptr<uop::Object> held;
};

struct ThreadState {
  /// Innermost last. One that has expired belonged to a Scope that is gone.
  std::vector<std::weak_ptr<Runtime>> runtimes;
  Trace* trace = nullptr;
  /// The old values of assignments that may have to be undone, in order.
  Changes* journal = nullptr;
  /// Whether they are sure to be, so that nothing should compute them.
  bool rehearsing = false;
  Modes modes;
  /// The NameScopes, joined.
  std::shared_ptr<const std::string> scope;
  /// Tensors that are still to be computed, by the next computation: new parameters first, by themselves, so that
  /// initialisation stays out of the plan of a first step; assignments along with it, to share its work.
  std::vector<std::weak_ptr<TensorState>> new_parameters, assigned;
  /// Those of `assigned` that a LimitError may undo, in order.
  std::vector<PendingAssignment> undoable;
  std::vector<FaultFlag> faults;
  /// Empty lists whose memory each call of a traced function borrows.
  Flat spare_flat;
  std::shared_ptr<ReplayMemory> spare_replay;
};

ThreadState& thread_state();

const std::shared_ptr<exec::Context>& shared_current_context();
inline exec::Context& current_context() { return *shared_current_context(); }
/// 0 outside a trace.
uint64_t current_trace_id();

}  // namespace mind::detail
