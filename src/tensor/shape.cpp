#include <ostream>

#include "support/format.h"
#include "tensor/access.h"
#include "tensor/thread_state.h"
#include "uop/build.h"
#include "uop/print.h"
#include "uop/simplify.h"

namespace mind {

using detail::Access;

namespace {

bool overflows(uop::Op op, int64_t a, int64_t b) {
  int64_t unused = 0;
  switch (op) {
    case uop::Op::Add: return __builtin_add_overflow(a, b, &unused);
    case uop::Op::Sub: return __builtin_sub_overflow(a, b, &unused);
    case uop::Op::Mul: return __builtin_mul_overflow(a, b, &unused);
    default: return a == INT64_MIN && b == -1;
  }
}

Dim apply(uop::Op op, const Dim& a, const Dim& b) {
  if ((op == uop::Op::FloorDiv || op == uop::Op::Mod) && b == 0) throw ShapeError("an extent is divided by zero");
  if (!a.is_symbolic() && !b.is_symbolic() && overflows(op, a.value(), b.value())) {
    support::fail<ShapeError>("arithmetic on the extents {} and {} overflows", a.value(), b.value());
  }
  return Access::dim(uop::binary(op, Access::extent(a), Access::extent(b)));
}

}  // namespace

void detail::throw_position(int position, size_t size) {
  support::fail<IndexError>("position {} is out of range for a list of {}", position, size);
}
void detail::throw_too_large() { throw ShapeError("an axis or an option is too large for an int"); }

uop::UOp Access::extent(const Dim& dim) {
  if (!dim.expression_) return uop::index(dim.value_);
  if (dim.expression_->trace != detail::current_trace_id()) {
    throw TraceError("a symbolic extent is used outside the traced function that it belongs to");
  }
  return dim.expression_->node;
}

Dim Access::dim(const uop::UOp& extent) {
  const uop::UOp simple = uop::simplify(extent);
  Dim dim = uop::integer_of(simple).value_or(0);
  if (!simple.is(uop::Op::Const)) {
    dim.expression_ = std::make_shared<detail::Expression>(detail::Expression{simple, detail::current_trace_id()});
  }
  return dim;
}

int64_t Dim::value() const {
  if (!expression_) return value_;
  support::fail<TraceError>("the extent {} is symbolic, and has no one value; keep it as a Dim",
                            uop::to_string(expression_->node));
}

int64_t Dim::min() const { return expression_ ? expression_->node.bounds().min : value_; }
int64_t Dim::max() const { return expression_ ? expression_->node.bounds().max : value_; }

bool operator==(const Dim& a, const Dim& b) {
  if (a.expression_ && b.expression_) return a.expression_->node == b.expression_->node;
  return !a.expression_ && !b.expression_ && a.value_ == b.value_;
}
Dim operator+(const Dim& a, const Dim& b) { return apply(uop::Op::Add, a, b); }
Dim operator-(const Dim& a, const Dim& b) { return apply(uop::Op::Sub, a, b); }
Dim operator*(const Dim& a, const Dim& b) { return apply(uop::Op::Mul, a, b); }
Dim operator/(const Dim& a, const Dim& b) { return apply(uop::Op::FloorDiv, a, b); }
Dim operator%(const Dim& a, const Dim& b) { return apply(uop::Op::Mod, a, b); }

std::ostream& operator<<(std::ostream& stream, const Dim& dim) {
  return stream << (dim.expression_ ? uop::to_string(dim.expression_->node) : std::to_string(dim.value_));
}

std::ostream& operator<<(std::ostream& stream, const Shape& shape) {
  stream << '[';
  for (size_t axis = 0; axis < shape.size(); ++axis) stream << (axis > 0 ? ", " : "") << shape.items_[axis];
  return stream << ']';
}

std::ostream& operator<<(std::ostream& stream, const Axes& axes) {
  return stream << support::text("[{}]", support::join(axes));
}

}  // namespace mind
