// Computing values, and changing which value a tensor has.
#pragma once

#include <functional>

#include "tensor/access.h"
#include "tensor/thread_state.h"

namespace mind::detail {

/// Gives each Value its storage, with one plan for each device. What this thread has assigned is computed too.
void compute(UOps values);

/// With that context, and without what this thread has assigned.
void compute_alone(const UOps& values, std::shared_ptr<exec::Context> context);

/// The Value itself or, for a live one, a new Value to compute in its place.
UOp present(const UOp& value);

/// Computes the Value for the host to read, and returns its size in bytes. Throws TraceError if it is a traced one.
size_t prepare_download(const UOp& value);
/// Computes the Value, waits, and throws IndexError if an index was out of range.
void download(const UOp& value, void* destination);

UOp upload(const void* data, DType dtype, const UOps& shape, device::Device& device);
/// A copy on another device. One from the host does not wait for any GPU's kernels.
UOp transfer(const UOp& value, device::Device& target);

// In two steps, so that several tensors can change all together or not at all. The caller holds `lock_cells`.
/// A Value for `cell`, of the tensor's type and shape.
UOp successor_of(const TensorState& state, std::shared_ptr<Cell> cell);
/// Makes a new Value the tensor's, without history. A parameter stays one.
void replace_value(TensorState& state, UOp value) noexcept;

/// `assign`, with no checks, and whatever faults there may have been.
void rebind(const Tensor& tensor, const UOp& definition);

/// Runs `work`, undoes its assignments, and returns the last Value that it gave each tensor.
Changes rehearse(const std::function<void()>& work);

/// If `work` throws, the tensors that it assigned get their old values back.
void all_or_nothing(const std::function<void()>& work);

}  // namespace mind::detail
