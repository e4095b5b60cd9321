// Index expressions as sums of products. Whatever is not a sum or a product is an atom: a Range, a Symbol, a quotient.
#pragma once

#include <functional>

#include "uop/uop.h"

namespace mind::uop {

struct Monomial {
  int64_t coefficient;
  UOps atoms;  // sorted, and never empty

  bool is(const UOp& atom) const { return atoms.size() == 1 && atoms[0] == atom; }
  bool is(Op op) const { return atoms.size() == 1 && atoms[0].is(op); }
  UOp node() const;
};

class Polynomial {
 public:
  Polynomial(int64_t constant = 0) : constant_(constant) {}
  Polynomial(Monomial term) : terms_{std::move(term)} {}
  explicit Polynomial(const UOp& expression);

  /// Greatest coefficient first, as the strides of an address are.
  const std::vector<Monomial>& terms() const { return terms_; }
  int64_t constant() const { return constant_; }
  int64_t coefficient(const UOp& atom) const;
  bool mentions(const UOp& atom) const;
  Interval bounds() const;

  /// The terms that pass the test, without the constant.
  Polynomial select(const std::function<bool(const Monomial&)>& test) const;
  /// Every coefficient and the constant must be multiples of `divisor`.
  Polynomial divided(int64_t divisor) const;

  /// The canonical expression: equal polynomials give the same node.
  UOp node() const;

  friend Polynomial operator+(Polynomial left, const Polynomial& right);
  friend Polynomial operator*(const Polynomial& left, const Polynomial& right);
  friend Polynomial operator-(Polynomial left, const Polynomial& right);

 private:
  void add(Monomial term);
  void add(const UOp& expression, int64_t scale);
  void sort();

  std::vector<Monomial> terms_;
  int64_t constant_ = 0;
};

/// True only if the polynomial is below zero wherever its ranges are in their loops. Beyond intervals, it uses that a
/// range is less than its own extent, which may be symbolic.
bool is_negative(const Polynomial& polynomial);
inline bool proves_less(const UOp& left, const UOp& right) { return is_negative(Polynomial(left) - Polynomial(right)); }

/// Whether the expression is a multiple of `factor` for all values of its atoms.
bool is_multiple(const UOp& expression, int64_t factor);

}  // namespace mind::uop
