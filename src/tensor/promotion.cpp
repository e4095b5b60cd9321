#include "tensor/promotion.h"

#include <array>

#include "mind/modes.h"
#include "tensor/check.h"
#include "uop/build.h"

namespace mind::detail {
namespace {

using namespace uop;

int kind_of(DType dtype) { return is_float(dtype) ? 2 : dtype == bool_ ? 0 : 1; }

}  // namespace

DType promote(const char* operation, DType a, DType b) {
  if (a == b) return a;
  if (kind_of(a) != kind_of(b)) return kind_of(a) > kind_of(b) ? a : b;
  if (size_of(a) < size_of(b)) std::swap(a, b);
  if (is_float(a)) return size_of(a) == size_of(b) ? f32 : a;
  if (is_signed(a) == is_signed(b) || (is_signed(a) && size_of(a) > size_of(b))) return a;
  if (size_of(a) == 8) {
    fail<DTypeError>("{}: no type holds both {} and {}; convert one with cast()", operation, name_of(a), name_of(b));
  }
  return signed_of_size(2 * size_of(a));
}

UOp autocast(const UOp& x) {
  const std::optional<DType> dtype = autocast_dtype();
  return dtype && is_float(x.dtype()) && x.dtype() != f64 ? cast(x, *dtype) : x;
}

UOp autocast_wide(const UOp& x) { return autocast_dtype() ? cast(x, widened(x.dtype())) : x; }

DType result_type(const char* operation, std::span<const Operand* const> operands) {
  std::array<std::optional<DType>, 3> by_priority;
  for (const Operand* operand : operands) {
    const std::optional<Scalar>& number = Access::number(*operand);
    const UOp value = number || Access::extent(*operand) ? UOp() : graph_of(Access::tensor(*operand));
    const int kind = number ? kind_of(number->dtype()) : 1;
    const DType dtype = value ? value.dtype() : std::array{bool_, i64, f32}.at(kind);
    std::optional<DType>& slot = by_priority.at(!value ? 2 : value.rank() == 0 ? 1 : 0);
    slot = promote(operation, slot.value_or(dtype), dtype);
  }
  std::optional<DType> chosen;
  for (const std::optional<DType>& dtype : by_priority) {
    if (dtype && (!chosen || kind_of(*dtype) > kind_of(*chosen))) chosen = dtype;
  }
  return chosen.value_or(f32);
}

}  // namespace mind::detail
