// Builds a kernel as the steps that each thread of a workgroup takes, for kernels whose order of steps is the design.
#pragma once

#include <functional>

#include "uop/build.h"

namespace mind::codegen {

inline constexpr int64_t warp_threads = 32;
/// Four warps, which multiply together, or copy together.
inline constexpr int64_t team_threads = 4 * warp_threads;

inline uop::UOp machine_value(uop::Intrinsic intrinsic, DType result, uop::UOps operands) {
  return make(uop::Op::Machine, result, std::move(operands), intrinsic);
}

inline uop::UOp register_run(const uop::UOp& scratch, int64_t first, int64_t count, bool written) {
  return make(uop::Op::Registers, {scratch}, uop::Run{static_cast<int>(first), static_cast<int>(count), written});
}

/// Values stay a graph, and move out of loops as in any kernel. What is in scratch is read and written in sequence.
class Script {
 public:
  using Steps = std::function<void()>;

  /// Axes get ids from `first_axis` on.
  Script(int first_axis, const uop::UOp& blocks, int64_t threads);

  const uop::UOp& block() const { return block_; }
  uop::UOp lane() const { return thread_ % warp_threads; }
  /// Within the thread's team.
  uop::UOp member() const { return thread_ % team_threads; }
  uop::UOp warp() const { return floor_div(member(), warp_threads); }
  /// In a form that tells the assembler that it is the same throughout a warp.
  const uop::UOp& team() const { return team_; }

  uop::UOp scratch(DType dtype, uop::Space space, int64_t elements, int alignment = 64);
  int64_t workgroup_bytes() const { return workgroup_bytes_; }
  /// Scratch, as it is at this step.
  uop::UOp now(const uop::UOp& memory);

  /// Has an effect happen, or a value be computed, at this step.
  const uop::UOp& add(const uop::UOp& step) { return steps_.emplace_back(step); }
  uop::UOp read(const uop::UOp& memory, const uop::Term& address, int lanes = 1);
  void write(const uop::UOp& memory, const uop::Term& address, const uop::UOp& value);
  void run(uop::Intrinsic intrinsic, uop::UOps operands = {});

  void repeat(const uop::Term& count, const std::function<void(const uop::UOp& counter)>& steps);
  void when(const uop::UOp& condition, const Steps& then, const Steps& otherwise = {});

  uop::UOp finish();

 private:
  uop::UOp gathered(const Steps& steps);

  int next_axis_, next_site_ = 0;
  uop::UOp block_, thread_, team_;
  int64_t workgroup_bytes_ = 0;
  /// Of the innermost loop or branch.
  uop::UOps steps_;
  /// Of the loops that are open.
  uop::UOps counters_;
};

}  // namespace mind::codegen
