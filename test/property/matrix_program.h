// Random products, convolutions and attention in the types that a matrix unit takes.
#pragma once

#include "property/program.h"

namespace mind::property {

enum class MatrixKind : uint8_t { product, convolution, attention };

struct MatrixProgram : Program {
  /// The type of its factors. With f32 it needs TF32 to reach a matrix unit.
  DType dtype;
};

/// The same for the same seed, in any runtime. Unless it is `large`, it fits in a few tiles.
MatrixProgram matrix_program(MatrixKind kind, uint64_t seed, bool large);

/// Says where a result first strays from one that was summed in f32, by more than numerics.md allows; else empty.
std::string straying(const Elements& actual, const Elements& expected, DType result, DType factors);

}  // namespace mind::property
