#include "schedule/facts.h"

#include "uop/loops.h"

namespace mind::schedule {

using namespace uop;

UOps comparisons_in(const UOp& condition) {
  UOps parts = conjuncts(condition);
  std::erase_if(
      parts, [](const UOp& part) { return !part.is(Op::Less) || part[0].dtype() != index_type || part.axes().none(); });
  return parts;
}

std::optional<Polynomial> bound_given(const Polynomial& x, const UOp& comparison) {
  const Polynomial slack = Polynomial(comparison[1]) - Polynomial(comparison[0]) - 1;  // never negative
  for (const Monomial& term : slack.terms()) {
    if (!term.is(Op::Range)) continue;
    // The counter's factor in x, which may be symbolic.
    for (Monomial scaled : x.terms()) {
      if (std::erase(scaled.atoms, term.atoms[0]) != 1 || scaled.coefficient % term.coefficient != 0) continue;
      scaled.coefficient /= -term.coefficient;
      const Polynomial factor = scaled.atoms.empty() ? Polynomial(scaled.coefficient) : scaled;
      if (factor.bounds().min >= 0) return x + factor * slack;
    }
    break;
  }
  return std::nullopt;
}

bool is_negative_given(Polynomial x, const UOp& condition) {
  for (const UOp& comparison : comparisons_in(condition)) {
    if (is_negative(x)) return true;
    x = bound_given(x, comparison).value_or(x);
  }
  return is_negative(x);
}

}  // namespace mind::schedule
