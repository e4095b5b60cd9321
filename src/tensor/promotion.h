// PyTorch's rules for the type of a result.
#pragma once

#include <span>

#include "tensor/access.h"

namespace mind::detail {

DType promote(const char* operation, DType a, DType b);

/// The higher kind wins (bool, integer, float). Within a kind, tensors with axes come first, then those without, and
/// numbers last.
DType result_type(const char* operation, std::span<const Operand* const> operands);

/// An operand of a product, in the type that an Autocast scope asks for. Outside one, and in f64, it stays as it is.
UOp autocast(const UOp& x);
/// An operand of a loss: in an Autocast scope, small floats become f32.
UOp autocast_wide(const UOp& x);

/// What an operation on this type computes in.
inline DType widened(DType dtype) { return uop::is_small_float(dtype) ? f32 : dtype; }
/// The Precision of the products that give a product's gradients, for which 8 bits are too few.
inline DType gradient_factors(DType factors) { return factors == f8e4m3 || factors == f8e5m2 ? bf16 : factors; }
/// The result of an operation that only floats have.
inline DType floating(DType dtype) { return uop::is_float(dtype) ? dtype : f32; }

}  // namespace mind::detail
