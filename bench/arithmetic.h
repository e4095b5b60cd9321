// The precisions in which a case can run.
#pragma once

#include <mind/dtype.h>

#include <array>
#include <string_view>

namespace mind::bench {

struct Arithmetic {
  /// As it ends the name of a case.
  std::string_view name;
  /// Of the operands.
  DType dtype;
  /// The error allowed to an element of a product, as a share of its size and that of a typical one. It is a few
  /// roundings, and far below what one missing tile of terms would change.
  double tolerance;
  bool tf32 = false;

  bool is_reduced() const { return dtype != f32 || tf32; }
};

/// The first is the default. Tensor cores sum products of fp8 with some 14 bits, which widens its tolerance.
inline constexpr std::array<Arithmetic, 5> arithmetics = {{
    {.name = "f32", .dtype = f32, .tolerance = 1e-4},
    {.name = "bf16", .dtype = bf16, .tolerance = 0x1p-7},
    {.name = "f16", .dtype = f16, .tolerance = 0x1p-10},
    {.name = "tf32", .dtype = f32, .tolerance = 0x1p-8, .tf32 = true},
    {.name = "fp8", .dtype = f8e4m3, .tolerance = 0x1p-6},
}};

}  // namespace mind::bench
