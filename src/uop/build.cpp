#include "uop/build.h"

#include "uop/evaluate.h"

namespace mind::uop {
namespace {

DType common_type(std::initializer_list<const Term*> terms) {
  for (const Term* term : terms) {
    if (term->node() != nullptr) return term->node()->dtype();
  }
  return void_type;
}

/// A list in braces would copy them, and each copy counts a reference.
template <class... Nodes>
UOps moved_into_list(Nodes... nodes) {
  UOps list;
  list.reserve(sizeof...(nodes));
  (list.push_back(std::move(nodes)), ...);
  return list;
}

}  // namespace

UOp literal(DType dtype, Bits bits) { return make(Op::Const, dtype, {}, Literal{bits}); }

UOp constant(DType dtype, Scalar value) { return literal(dtype, to_bits(value, dtype)); }

std::optional<int64_t> integer_of(const UOp& node) {
  if (!node.is(Op::Const) || is_float(node.dtype())) return std::nullopt;
  return static_cast<int64_t>(node.as<Literal>().bits);
}

UOp binary(Op op, const Term& left, const Term& right) {
  const DType dtype = common_type({&left, &right});
  return make(op, moved_into_list(left.as(dtype), right.as(dtype)));
}

UOp where(const UOp& condition, const Term& then, const Term& otherwise) {
  const DType dtype = common_type({&then, &otherwise});
  return make(Op::Where, moved_into_list(UOp(condition), then.as(dtype), otherwise.as(dtype)));
}

UOp fma(const Term& a, const Term& b, const Term& c) {
  const DType dtype = common_type({&a, &b, &c});
  return make(Op::Fma, moved_into_list(a.as(dtype), b.as(dtype), c.as(dtype)));
}

}  // namespace mind::uop
