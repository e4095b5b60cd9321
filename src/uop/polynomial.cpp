#include "uop/polynomial.h"

#include <algorithm>
#include <cstdlib>
#include <limits>

#include "mind/error.h"
#include "uop/build.h"

namespace mind::uop {
namespace {

[[noreturn]] void overflow() { throw LimitError("an extent or an index does not fit in 64 bits"); }

int64_t checked_sum(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) overflow();
  return sum;
}

int64_t checked_product(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) overflow();
  return product;
}

bool precedes(const UOp& a, const UOp& b) { return a->hash < b->hash; }

/// Atoms that `is_negative` can replace by a bound in simpler terms.
bool can_eliminate(const UOp& atom, const Monomial& term) {
  const bool rising = term.coefficient > 0;
  switch (atom.op()) {
    case Op::Range: return rising && (!atom[0].is(Op::Const) || !term.is(atom));  // else intervals do as well
    case Op::Mod: return rising && !atom[1].is(Op::Const) && atom[1].bounds().min > 0;
    case Op::FloorDiv: return integer_of(atom[1]).value_or(0) > 0;
    default: return atom.is(Op::Min) || atom.is(Op::Max);
  }
}

struct Elimination {
  UOp atom;
  Polynomial term, weight;  // the term is the atom times the weight
  bool rising;
};

/// Takes the atom that depends on the most axes, since its bound may mention the others and cancel them.
std::optional<Elimination> choose_elimination(const Polynomial& polynomial) {
  std::optional<Elimination> best;
  for (const Monomial& term : polynomial.terms()) {
    for (size_t i = 0; i < term.atoms.size(); ++i) {
      const UOp& atom = term.atoms[i];
      if (!can_eliminate(atom, term)) continue;
      if (best && best->atom.axes().count() >= atom.axes().count()) continue;
      UOps others = term.atoms;
      others.erase(others.begin() + static_cast<ptrdiff_t>(i));
      if (std::ranges::any_of(others, [](const UOp& other) { return other.bounds().min < 0; })) continue;
      const Polynomial weight = others.empty() ? Polynomial(term.coefficient) : Monomial{term.coefficient, others};
      best = {atom, term, weight, term.coefficient > 0};
    }
  }
  return best;
}

bool is_negative(const Polynomial& polynomial, int depth) {
  const Interval bounds = polynomial.bounds();
  if (bounds.max < 0) return true;
  // Beyond these bounds, scaling by a divisor could overflow.
  if (bounds.min >= 0 || depth == 0 || !bounds.within(-(int64_t{1} << 44), int64_t{1} << 44)) return false;
  const std::optional<Elimination> chosen = choose_elimination(polynomial);
  if (!chosen) return false;

  const UOp& atom = chosen->atom;
  const Polynomial rest = polynomial - chosen->term;
  const auto holds_at = [&](const Polynomial& value) { return is_negative(rest + chosen->weight * value, depth - 1); };
  if (atom.is(Op::Range)) return holds_at(Polynomial(atom[0]) - 1);
  if (atom.is(Op::Mod)) return holds_at(Polynomial(atom[1]) - 1);
  if (atom.is(Op::FloorDiv)) {
    const int64_t divisor = atom[1].bounds().min;
    if (divisor > 1 << 18) return false;
    const Polynomial scaled = Polynomial(atom[0]) - (chosen->rising ? 0 : divisor - 1);
    return is_negative(rest * divisor + chosen->weight * scaled, depth - 1);
  }
  const bool first = holds_at(Polynomial(atom[0]));
  const bool either_suffices = atom.is(Op::Min) == chosen->rising;
  return first == either_suffices ? first : holds_at(Polynomial(atom[1]));
}

}  // namespace

UOp Monomial::node() const {
  UOp product = atoms[0];
  for (size_t i = 1; i < atoms.size(); ++i) product = product * atoms[i];
  return coefficient == 1 ? product : product * index(coefficient);
}

Polynomial::Polynomial(const UOp& expression) {
  add(expression, 1);
  sort();
}

// The recursion is as deep as a sum is long: `simplify` flattens from the leaves up.
void Polynomial::add(const UOp& expression, int64_t scale) {
  if (expression.is(Op::Const)) {
    constant_ = checked_sum(constant_, checked_product(expression.bounds().min, scale));
  } else if (expression.is(Op::Add) || expression.is(Op::Sub)) {
    add(expression[0], scale);
    add(expression[1], checked_product(scale, expression.is(Op::Add) ? 1 : -1));
  } else if (expression.is(Op::Neg)) {
    add(expression[0], checked_product(scale, -1));
  } else if (!expression.is(Op::Mul)) {
    add({scale, {expression}});
  } else if (expression[1].is(Op::Const)) {
    add(expression[0], checked_product(scale, expression[1].bounds().min));
  } else {
    *this = std::move(*this) + Polynomial(expression[0]) * Polynomial(expression[1]) * scale;
  }
}

int64_t Polynomial::coefficient(const UOp& atom) const {
  const auto term = std::ranges::find_if(terms_, [&](const Monomial& candidate) { return candidate.is(atom); });
  return term == terms_.end() ? 0 : term->coefficient;
}

bool Polynomial::mentions(const UOp& atom) const {
  return std::ranges::any_of(terms_, [&](const Monomial& term) { return std::ranges::count(term.atoms, atom) > 0; });
}

Interval Polynomial::bounds() const {
  constexpr Interval all{std::numeric_limits<int64_t>::min(), std::numeric_limits<int64_t>::max()};
  Interval total{constant_, constant_};
  for (const auto& [coefficient, atoms] : terms_) {
    const Interval product = (atoms.size() == 1 ? atoms[0] : Monomial{1, atoms}.node()).bounds();
    int64_t low = 0, high = 0;
    if (__builtin_mul_overflow(product.min, coefficient, &low) ||
        __builtin_mul_overflow(product.max, coefficient, &high) ||
        __builtin_add_overflow(total.min, std::min(low, high), &total.min) ||
        __builtin_add_overflow(total.max, std::max(low, high), &total.max)) {
      return all;
    }
  }
  return total;
}

Polynomial Polynomial::select(const std::function<bool(const Monomial&)>& test) const {
  Polynomial selected;
  std::ranges::copy_if(terms_, std::back_inserter(selected.terms_), test);
  return selected;
}

Polynomial Polynomial::divided(int64_t divisor) const {
  Polynomial quotient = *this;
  quotient.constant_ /= divisor;
  for (Monomial& term : quotient.terms_) term.coefficient /= divisor;
  return quotient;
}

UOp Polynomial::node() const {
  if (terms_.empty()) return index(constant_);
  UOp sum = terms_[0].node();
  for (size_t i = 1; i < terms_.size(); ++i) sum = sum + terms_[i].node();
  return constant_ == 0 ? sum : sum + index(constant_);
}

void Polynomial::add(Monomial term) {
  if (term.coefficient == 0) return;
  const auto same = std::ranges::find(terms_, term.atoms, &Monomial::atoms);
  if (same == terms_.end()) return terms_.push_back(std::move(term));
  same->coefficient = checked_sum(same->coefficient, term.coefficient);
  if (same->coefficient == 0) terms_.erase(same);
}

void Polynomial::sort() {
  std::ranges::sort(terms_, [](const Monomial& a, const Monomial& b) {
    if (a.atoms.size() != b.atoms.size()) return a.atoms.size() > b.atoms.size();
    if (std::abs(a.coefficient) != std::abs(b.coefficient)) return std::abs(a.coefficient) > std::abs(b.coefficient);
    return std::ranges::lexicographical_compare(a.atoms, b.atoms, precedes);
  });
}

Polynomial operator+(Polynomial left, const Polynomial& right) {
  left.constant_ = checked_sum(left.constant_, right.constant_);
  for (const Monomial& term : right.terms_) left.add(term);
  left.sort();
  return left;
}

Polynomial operator-(Polynomial left, const Polynomial& right) {
  left.constant_ = checked_sum(left.constant_, checked_product(right.constant_, -1));
  for (const Monomial& term : right.terms_) left.add({checked_product(term.coefficient, -1), term.atoms});
  left.sort();
  return left;
}

Polynomial operator*(const Polynomial& left, const Polynomial& right) {
  Polynomial product(checked_product(left.constant_, right.constant_));
  if (left.constant_ != 0) {
    for (const Monomial& b : right.terms_) product.add({checked_product(left.constant_, b.coefficient), b.atoms});
  }
  for (const Monomial& a : left.terms_) {
    if (right.constant_ != 0) product.add({checked_product(a.coefficient, right.constant_), a.atoms});
    for (const Monomial& b : right.terms_) {
      Monomial term{checked_product(a.coefficient, b.coefficient), {}};
      std::ranges::merge(a.atoms, b.atoms, std::back_inserter(term.atoms), precedes);
      product.add(std::move(term));
    }
  }
  product.sort();
  return product;
}

bool is_negative(const Polynomial& polynomial) { return is_negative(polynomial, 6); }

bool is_multiple(const UOp& expression, int64_t factor) {
  const Polynomial polynomial(expression);
  return polynomial.constant() % factor == 0 &&
         std::ranges::all_of(polynomial.terms(), [&](const Monomial& term) { return term.coefficient % factor == 0; });
}

}  // namespace mind::uop
