// Indices that are out of range. Kernels cannot throw, so a fault is data: a flag, kept for each thread and device,
// that every checked operation assigns in program order. Assignments select their old value while it is set, and a read
// throws and clears it. The compiler knows nothing of this.
#pragma once

#include "tensor/thread_state.h"

namespace mind::detail {

/// An i64 of 0 that belongs to no runtime and to no trace.
UOp lasting_word(device::Device& device);

FaultFlag fault_flag(device::Device& device);

bool is_fault_flag(const TensorState& state);

/// Integers as i64. A u64 that is too large for that stays out of range.
UOp as_indices(const UOp& integers);

/// Raises the flag if any element of `out_of_range` is true.
void report_unless_in_range(const char* operation, const UOp& out_of_range, const UOp& extent, device::Device& device);

/// `wanted`, or `old` if there has been a fault on its device. Both are Values.
UOp unless_faulted(const UOp& wanted, const UOp& old);

/// Throws the IndexError that a flag with this value stands for.
[[noreturn]] void throw_fault(int64_t code);

/// Throws IndexError for the first fault since the last call, on one device or on any.
void throw_faults(const device::Device* only = nullptr);

}  // namespace mind::detail
