// Arithmetic on nodes, as it is written on paper. It serves tensors, scalars and vectors alike, and simplifies nothing.
#pragma once

#include <optional>

#include "uop/uop.h"

namespace mind::uop {

UOp literal(DType dtype, Bits bits);
/// `value`, converted as Cast converts it.
UOp constant(DType dtype, Scalar value);
inline UOp index(int64_t value) { return literal(index_type, static_cast<Bits>(value)); }
inline UOp boolean(bool value) { return literal(bool_, value ? 1 : 0); }
inline UOp operand(Type type, int slot) { return make(Op::Operand, type, {}, Slot{slot}); }

/// The value of an integer or bool Const.
std::optional<int64_t> integer_of(const UOp& node);
inline bool equals(const UOp& node, int64_t value) { return integer_of(node) == value; }
inline int slot_of(const UOp& node) { return node.as<Slot>().index; }

inline UOp tuple(UOps items) { return make(Op::Tuple, std::move(items)); }
inline UOp get(const UOp& results, size_t slot) { return make(Op::Get, {results}, Slot{static_cast<int>(slot)}); }

/// A node, or a C++ number that takes the type of the node beside it.
class Term {
 public:
  Term(UOp node) : held_(std::move(node)) {}
  template <class T>
    requires std::is_arithmetic_v<T>
  Term(T number) : held_(Scalar(number)) {}

  const UOp* node() const { return std::get_if<UOp>(&held_); }
  UOp as(DType dtype) const { return node() != nullptr ? *node() : constant(dtype, std::get<Scalar>(held_)); }

 private:
  std::variant<UOp, Scalar> held_;
};

/// At least one of the terms must be a node.
UOp binary(Op op, const Term& left, const Term& right);
inline UOp unary(Op op, const UOp& x) { return make(op, {x}); }

inline UOp operator-(const UOp& x) { return unary(Op::Neg, x); }
/// Logical on bools, bitwise on integers.
inline UOp operator~(const UOp& x) { return unary(Op::Not, x); }
inline UOp operator+(const Term& a, const Term& b) { return binary(Op::Add, a, b); }
inline UOp operator-(const Term& a, const Term& b) { return binary(Op::Sub, a, b); }
inline UOp operator*(const Term& a, const Term& b) { return binary(Op::Mul, a, b); }
inline UOp operator/(const Term& a, const Term& b) { return binary(Op::Div, a, b); }
/// Takes the divisor's sign, and goes with `floor_div`.
inline UOp operator%(const Term& a, const Term& b) { return binary(Op::Mod, a, b); }
inline UOp operator&(const Term& a, const Term& b) { return binary(Op::And, a, b); }
inline UOp operator|(const Term& a, const Term& b) { return binary(Op::Or, a, b); }
inline UOp operator^(const Term& a, const Term& b) { return binary(Op::Xor, a, b); }
inline UOp operator<<(const Term& a, const Term& b) { return binary(Op::ShiftLeft, a, b); }
inline UOp operator>>(const Term& a, const Term& b) { return binary(Op::ShiftRight, a, b); }
inline UOp operator<(const Term& a, const Term& b) { return binary(Op::Less, a, b); }
inline UOp operator>(const Term& a, const Term& b) { return binary(Op::Less, b, a); }
inline UOp operator<=(const Term& a, const Term& b) { return binary(Op::LessEqual, a, b); }
inline UOp operator>=(const Term& a, const Term& b) { return binary(Op::LessEqual, b, a); }
/// A node that compares values; `==` compares the nodes themselves.
inline UOp equal(const Term& a, const Term& b) { return binary(Op::Equal, a, b); }
inline UOp floor_div(const Term& a, const Term& b) { return binary(Op::FloorDiv, a, b); }
inline UOp ceil_div(const UOp& a, int64_t b) { return floor_div(a + (b - 1), b); }
inline UOp maximum(const Term& a, const Term& b) { return binary(Op::Max, a, b); }
inline UOp minimum(const Term& a, const Term& b) { return binary(Op::Min, a, b); }
inline UOp is_nan(const UOp& x) { return ~equal(x, x); }

UOp where(const UOp& condition, const Term& then, const Term& otherwise);
/// a * b + c, rounded once.
UOp fma(const Term& a, const Term& b, const Term& c);
inline UOp cast(const UOp& x, DType dtype) { return x.dtype() == dtype ? x : make(Op::Cast, dtype, {x}); }
inline UOp bitcast(const UOp& x, DType dtype) { return x.dtype() == dtype ? x : make(Op::Bitcast, dtype, {x}); }

}  // namespace mind::uop
