// Element types, and the C++ numbers that stand for them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <type_traits>

namespace mind {

enum class DType { bool_, i8, i16, i32, i64, u8, u16, u32, u64, f8e4m3, f8e5m2, f16, bf16, f32, f64 };
using enum DType;

std::ostream& operator<<(std::ostream& stream, DType dtype);

/// The element type that is stored as the C++ type `T` is.
template <class T>
  requires std::is_arithmetic_v<T> && (sizeof(T) <= 8)
inline constexpr DType dtype_of = [] {
  constexpr size_t size = sizeof(T);
  if (std::is_same_v<T, bool>) return bool_;
  if (std::is_floating_point_v<T>) return size == 4 ? f32 : f64;
  if (std::is_signed_v<T>) return size == 1 ? i8 : size == 2 ? i16 : size == 4 ? i32 : i64;
  return size == 1 ? u8 : size == 2 ? u16 : size == 4 ? u32 : u64;
}();

/// Any C++ number, held exactly. Beside a tensor it takes the tensor's type, unless it is of a higher kind.
class Scalar {
 public:
  template <class T>
    requires std::is_arithmetic_v<T>
  Scalar(T value) {
    if constexpr (std::is_floating_point_v<T>) {
      dtype_ = f64;
      real_ = static_cast<double>(value);
    } else {
      dtype_ = std::is_same_v<T, bool> ? bool_ : dtype_of<T> == u64 ? u64 : i64;
      integer_ = static_cast<int64_t>(+value);
    }
  }

  /// One of bool_, i64, u64 and f64.
  DType dtype() const { return dtype_; }

  template <class T>
  T as() const {
    if (dtype_ == f64) return static_cast<T>(real_);
    return dtype_ == u64 ? static_cast<T>(static_cast<uint64_t>(integer_)) : static_cast<T>(integer_);
  }

 private:
  DType dtype_;
  int64_t integer_ = 0;
  double real_ = 0;
};

}  // namespace mind
