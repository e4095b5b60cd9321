#include "tensor/check.h"

#include <algorithm>

#include "uop/build.h"
#include "uop/infer.h"
#include "uop/loops.h"
#include "uop/polynomial.h"
#include "uop/print.h"
#include "uop/simplify.h"

namespace mind::detail {
namespace {

using namespace uop;

constexpr size_t most_axes = 32;

UOps extents_of(const Shape& shape) {
  UOps extents;
  for (const Dim& dim : shape) extents.push_back(Access::extent(dim));
  return extents;
}

}  // namespace

std::string shape_text(const UOp& x) { return shape_string(x.shape()); }

int checked_axis(const char* operation, const UOp& x, int axis) {
  const int rank = std::max(x.rank(), 1);
  if (axis < -rank || axis >= rank) fail<ShapeError>("{}: there is no axis {} in {}", operation, axis, shape_text(x));
  return axis < 0 ? axis + rank : axis;
}

std::vector<int> checked_axes(const char* operation, const UOp& x, const Axes& axes) {
  std::vector<int> checked;
  for (const int given : axes) {
    const int axis = checked_axis(operation, x, given);
    if (std::ranges::count(checked, axis) > 0) {
      fail<ShapeError>("{}: axis {} of {} is named twice", operation, axis, shape_text(x));
    }
    checked.push_back(axis);
  }
  if (x.rank() == 0) checked.clear();
  return checked;
}

void check_size(const char* operation, const UOps& shape) {
  if (shape.size() > most_axes) fail<ShapeError>("{}: a tensor has at most {} axes", operation, most_axes);
  double elements = 1;
  for (const UOp& extent : shape) {
    if (extent.bounds().min < 0 && (extent.is(Op::Const) || !proves_less(index(-1), extent))) {
      fail<ShapeError>("{}: {} has an extent that {} negative", operation, shape_string(shape),
                       extent.is(Op::Const) ? "is" : "may be");
    }
    elements *= static_cast<double>(std::max<int64_t>(extent.bounds().max, 1));
  }
  if (elements > static_cast<double>(most_elements)) {
    fail<ShapeError>("{}: {} has too many elements", operation, shape_string(shape));
  }
}

UOps checked_shape(const char* operation, const Shape& shape) {
  UOps extents = extents_of(shape);
  check_size(operation, extents);
  return extents;
}

UOps fitted_shape(const char* operation, const Shape& shape, const UOp& elements, const std::string& source) {
  UOps extents = extents_of(shape);
  const std::string wanted = shape_string(extents);
  if (std::ranges::count(extents, index(-1)) > 1) {
    fail<ShapeError>("{}: only one extent of {} may be -1", operation, wanted);
  }
  const auto open = std::ranges::find(extents, index(-1));
  if (open != extents.end()) *open = index(1);
  check_size(operation, extents);
  if (open != extents.end()) {
    if (equals(product_of(extents), 0)) fail<ShapeError>("{}: the -1 in {} could be anything", operation, wanted);
    *open = simplify(floor_div(elements, product_of(extents)));
  }
  if (product_of(extents) != elements) {
    fail<ShapeError>("{}: {} has {} elements, which don't fit {}", operation, source, to_string(elements), wanted);
  }
  return extents;
}

UOp clamped(const UOp& position, int64_t limit) {
  return position.is(Op::Const) ? index(std::clamp(position.bounds().min, -limit, limit)) : position;
}

UOps broadcast_shape(const char* operation, const UOps& a, const UOps& b) {
  UOps shape = a.size() > b.size() ? a : b;
  for (size_t back = 1; back <= std::min(a.size(), b.size()); ++back) {
    const UOp &left = a[a.size() - back], &right = b[b.size() - back];
    if (left != right && !equals(left, 1) && !equals(right, 1)) {
      fail<ShapeError>("{}: cannot broadcast {} with {}, as {} != {}", operation, shape_string(a), shape_string(b),
                       to_string(left), to_string(right));
    }
    shape[shape.size() - back] = equals(left, 1) ? right : left;
  }
  return shape;
}

void check_dtype(const char* operation, DType dtype) {
  if (dtype < bool_ || dtype > f64) fail<DTypeError>("{}: {} is not a dtype", operation, static_cast<int>(dtype));
}

bool holds(DType dtype, Scalar number) {
  if (!is_integer(dtype) || number.dtype() == f64) return true;
  const auto value = number.as<int64_t>();
  if (number.dtype() == u64 && value < 0) return dtype == u64;
  return dtype == u64 ? value >= 0 : value >= bounds_of(dtype).min && value <= bounds_of(dtype).max;
}

void require_holds(const char* operation, DType dtype, Scalar number) {
  if (holds(dtype, number)) return;
  fail<DTypeError>("{}: {} is out of range for {}; convert the tensor with cast()", operation,
                   number.dtype() == u64 ? std::to_string(number.as<uint64_t>()) : std::to_string(number.as<int64_t>()),
                   name_of(dtype));
}

UOp checked_fill(const char* operation, Scalar value, DType dtype, device::Device& device) {
  const bool wraps = is_unsigned(dtype) && value.dtype() == i64 && holds(dtype, -value.as<uint64_t>());
  if (!wraps || value.as<int64_t>() >= 0) require_holds(operation, dtype, value);
  return number(value, dtype, device);
}

void require_float(const char* operation, const UOp& x) {
  if (!is_float(x.dtype())) {
    fail<DTypeError>("{}: needs floats, not {}; convert with cast(f32)", operation, name_of(x.dtype()));
  }
}

void require_same_dtype(const char* operation, const UOp& a, const UOp& b) {
  if (a.dtype() != b.dtype()) {
    fail<DTypeError>("{}: dtypes differ, {} != {}; convert one with cast()", operation, name_of(a.dtype()),
                     name_of(b.dtype()));
  }
}

}  // namespace mind::detail
