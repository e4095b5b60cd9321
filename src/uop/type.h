// The types of the IR: the public element types, two internal ones, and vectors of them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "mind/dtype.h"

namespace mind::uop {

/// An integer that never overflows, so that it obeys ordinary algebra. Extents, loop counters and addresses have it.
inline constexpr DType index_type{64};
/// The type of effects, tuples and whatever else is not a number.
inline constexpr DType void_type{65};

struct Type {
  DType dtype = void_type;
  int lanes = 1;

  Type() = default;
  Type(DType element, int lane_count = 1) : dtype(element), lanes(lane_count) {}
  bool operator==(const Type&) const = default;
};

constexpr bool is_float(DType dtype) { return dtype >= f8e4m3 && dtype <= f64; }
/// A float that is stored in 8 or 16 bits, and computed in f32.
constexpr bool is_small_float(DType dtype) { return dtype >= f8e4m3 && dtype <= bf16; }
constexpr bool is_signed(DType dtype) { return (dtype >= i8 && dtype <= i64) || dtype == index_type; }
constexpr bool is_unsigned(DType dtype) { return dtype >= u8 && dtype <= u64; }
constexpr bool is_integer(DType dtype) { return is_signed(dtype) || is_unsigned(dtype); }

constexpr int size_of(DType dtype) {
  if (dtype == index_type || dtype == i64 || dtype == u64 || dtype == f64) return 8;
  if (dtype == i32 || dtype == u32 || dtype == f32) return 4;
  return dtype == i16 || dtype == u16 || dtype == f16 || dtype == bf16 ? 2 : 1;
}

constexpr DType unsigned_of_size(int bytes) { return bytes == 1 ? u8 : bytes == 2 ? u16 : bytes == 4 ? u32 : u64; }
constexpr DType signed_of_size(int bytes) { return bytes == 1 ? i8 : bytes == 2 ? i16 : bytes == 4 ? i32 : i64; }

std::string_view name_of(DType dtype);
/// `f32`, or `f32x8` for a vector.
std::string name_of(Type type);

/// One number of any type: a float's bit pattern, or an integer extended to 64 bits by its signedness.
using Bits = uint64_t;

}  // namespace mind::uop
