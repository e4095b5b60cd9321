// The algebra of indices. Division is floor division throughout, and nothing overflows.
#include <algorithm>
#include <numeric>

#include "uop/build.h"
#include "uop/polynomial.h"
#include "uop/simplify.h"

namespace mind::uop {
namespace {

/// A greater constant, once it is multiplied by a stride, could overflow.
constexpr int64_t largest_offset = int64_t{1} << 31;

int64_t floor_quotient(int64_t dividend, int64_t divisor) {
  return dividend / divisor - (dividend % divisor < 0 ? 1 : 0);
}

/// x = quotient * divisor + rest
struct Division {
  Polynomial quotient, rest;
};

/// Moves out the terms that are multiples. The rest gets the least constant that keeps it from being negative.
Division divide(const Polynomial& x, int64_t divisor) {
  const Polynomial multiples = x.select([&](const Monomial& term) { return term.coefficient % divisor == 0; });
  const Polynomial rest = x - multiples;
  const int64_t least = rest.bounds().min > -largest_offset ? rest.bounds().min : rest.constant();
  const int64_t whole = floor_quotient(least, divisor);
  return {multiples.divided(divisor) + whole, rest - whole * divisor};
}

/// Finds the greatest factor of `multiple` by which x divides with a rest below that factor. Any factor divides 0.
std::optional<std::pair<int64_t, Division>> divide_by_a_factor(const Polynomial& x, int64_t multiple) {
  int64_t factor = multiple;
  for (const Monomial& term : x.terms()) {
    factor = std::gcd(factor, term.coefficient);
    if (factor == 1) break;
    Division division = divide(x, factor);
    if (division.rest.bounds().within(0, factor - 1)) return {{factor, std::move(division)}};
  }
  return std::nullopt;
}

/// Division by a polynomial's leading term, if that provably leaves a rest in [0, divisor).
std::optional<Division> divide_exactly(const UOp& dividend, const UOp& by) {
  const Polynomial x(dividend), divisor(by);
  if (by.bounds().min <= 0 || divisor.terms().empty()) return std::nullopt;
  const Monomial& leading = divisor.terms()[0];
  Polynomial quotient;
  for (Monomial term : x.terms()) {
    const auto cancel = [&](const UOp& atom) {
      const auto found = std::ranges::find(term.atoms, atom);
      return found != term.atoms.end() && (term.atoms.erase(found), true);
    };
    if (term.coefficient % leading.coefficient != 0 || !std::ranges::all_of(leading.atoms, cancel)) continue;
    term.coefficient /= leading.coefficient;
    quotient = quotient + (term.atoms.empty() ? Polynomial(term.coefficient) : term);
  }
  const Polynomial rest = x - quotient * divisor;
  if (!is_negative(rest - divisor) || !is_negative(Polynomial(-1) - rest)) return std::nullopt;
  return Division{quotient, rest};
}

/// Rejoins a remainder with the digit above it, which is how reshapes cancel:
/// x / n * n + x % n is x, and (x / n + y) % m * n + x % n is (x + y * n) % (m * n).
std::optional<Polynomial> rejoin(const Polynomial& sum, const Monomial& term, const UOp& remainder) {
  const UOp &x = remainder[0], &n = remainder[1];
  if (n.bounds().min <= 0) return std::nullopt;
  const Polynomial quotient(simplify(floor_div(x, n)));
  if (quotient.terms().empty()) return std::nullopt;
  const UOp& digit = quotient.terms().back().atoms[0];
  Monomial others = term;
  others.atoms.erase(std::ranges::find(others.atoms, remainder));
  const Polynomial weight = others.atoms.empty() ? Polynomial(term.coefficient) : others;

  Polynomial whole = sum - term + weight * (Polynomial(x) - Polynomial(n) * quotient);
  if (sum.mentions(digit) && !whole.mentions(digit)) return whole;

  // A vector keeps its remainder by 1, as a scalar 0 cannot stand for it. That would be its own upper digit.
  if (!n.is(Op::Const) || n.bounds().min == 1 || !term.is(remainder)) return std::nullopt;
  for (const Monomial& upper : sum.terms()) {
    const int64_t radix = n.bounds().min;
    if (!upper.is(Op::Mod) || upper.coefficient != term.coefficient * radix) continue;
    const UOp& above = upper.atoms[0];
    const Polynomial offset = Polynomial(above[0]) - quotient;
    if (above[1].bounds().min <= 0 || !Polynomial(above[0]).mentions(digit) || offset.mentions(digit)) continue;
    return sum - term - upper + weight * Polynomial((Polynomial(x) + offset * radix).node() % (above[1] * n));
  }
  return std::nullopt;
}

UOp rejoin_digits(const Match& m) {
  if (!m.root.contains(Op::Mod)) return {};
  const Polynomial sum(m.root);
  for (const Monomial& term : sum.terms()) {
    for (const UOp& atom : term.atoms) {
      if (!atom.is(Op::Mod)) continue;
      if (const auto joined = rejoin(sum, term, atom)) return joined->node();
    }
  }
  return {};
}

/// min(6 * x, 12) is 6 * min(x, 2), which shows that tiles of 6 leave no tail.
UOp pull_common_factor(const Match& m) {
  const Polynomial left(m.root[0]), right(m.root[1]);
  int64_t factor = std::gcd(left.constant(), right.constant());
  for (const Polynomial* side : {&left, &right}) {
    for (const Monomial& term : side->terms()) factor = std::gcd(factor, term.coefficient);
  }
  return factor > 1 ? minimum(left.divided(factor).node(), right.divided(factor).node()) * factor : UOp();
}

/// `polynomial < 0`, with each term on the side where it is positive.
UOp compare_with_zero(const Polynomial& polynomial) {
  const Polynomial positive = polynomial.select([](const Monomial& term) { return term.coefficient > 0; });
  if (positive.terms().empty()) {
    return index(polynomial.constant()) < (Polynomial(polynomial.constant()) - polynomial).node();
  }
  return positive.node() < (positive - polynomial).node();
}

std::vector<Rule> make_rules() {
  using namespace patterns;
  const auto indices = [](const Match& m) { return m.root[0].dtype() == index_type; };
  const auto by_positive = [=](const Match& m) { return indices(m) && m[c].bounds().min > 0; };
  const auto both_positive = [=](const Match& m) { return by_positive(m) && m[d].bounds().min > 0; };
  const auto value = [](const UOp& constant) { return constant.bounds().min; };
  const auto difference = [](const Match& m) { return Polynomial(m[x]) - Polynomial(m[y]); };
  const auto at_most = [=](const Match& m) { return indices(m) && is_negative(difference(m) - 1); };
  const auto at_least = [=](const Match& m) { return indices(m) && is_negative(Polynomial(-1) - difference(m)); };
  return {
      {"canonical_sum", Pattern({Op::Add, Op::Sub, Op::Mul, Op::Neg}),
       [](const Match& m) { return Polynomial(m.root).node(); }, indices},
      {"rejoin_digits", node(Op::Add), rejoin_digits, indices},

      {"div_pull_multiples", x / c,
       [=](const Match& m) {
         const auto [quotient, rest] = divide(Polynomial(m[x]), value(m[c]));
         return rest.bounds().within(0, value(m[c]) - 1)               ? quotient.node()
                : quotient.terms().empty() && quotient.constant() == 0 ? UOp()
                                                                       : quotient.node() + floor_div(rest.node(), m[c]);
       },
       by_positive},
      {"mod_drop_multiples", x % c,
       [=](const Match& m) {
         const Polynomial rest = divide(Polynomial(m[x]), value(m[c])).rest;
         return rest.bounds().within(0, value(m[c]) - 1) ? rest.node() : rest.node() % m[c];
       },
       by_positive},
      {"divide_by_factor", Pattern({Op::FloorDiv, Op::Mod}, {x, c}),
       [=](const Match& m) {
         const auto found = divide_by_a_factor(Polynomial(m[x]), value(m[c]));
         if (!found) return UOp();
         const auto& [factor, division] = *found;
         const UOp coarse = binary(m.root.op(), division.quotient.node(), value(m[c]) / factor);
         return m.root.is(Op::Mod) ? coarse * factor + division.rest.node() : coarse;
       },
       by_positive},
      {"div_div", x / d / c, x / (d * c), both_positive},
      {"div_of_mod", x % d / c, x / c % (d / c),
       [=](const Match& m) { return both_positive(m) && value(m[d]) % value(m[c]) == 0; }},
      {"mod_of_mod", x % d % c, x % c,
       [=](const Match& m) { return both_positive(m) && value(m[d]) % value(m[c]) == 0; }},
      {"divide_by_symbol", Pattern({Op::FloorDiv, Op::Mod}, {x, y}),
       [](const Match& m) {
         const auto division = divide_exactly(m[x], m[y]);
         return !division ? UOp() : (m.root.is(Op::Mod) ? division->rest : division->quotient).node();
       },
       indices},

      {"min_is_left", node(Op::Min, x, y), x, at_most},
      {"min_is_right", node(Op::Min, x, y), y, at_least},
      {"min_pull_factor", node(Op::Min, x, y), pull_common_factor, indices},
      {"max_is_left", node(Op::Max, x, y), x, at_least},
      {"max_is_right", node(Op::Max, x, y), y, at_most},

      {"at_most_is_less", x <= y, x < y + 1, indices},
      {"not_less", ~(x < y), y <= x, [](const Match& m) { return m[x].dtype() == index_type; }},
      {"less_always", x < y, 1, [=](const Match& m) { return indices(m) && is_negative(difference(m)); }},
      {"less_never", x < y, 0, at_least},
      {"canonical_less", x < y,
       [=](const Match& m) {
         // A rest below the factor cannot change the sign. That frees a mask of its lane when the extent is a multiple.
         const auto found = divide_by_a_factor(difference(m), 0);
         return compare_with_zero(found ? found->second.quotient : difference(m));
       },
       indices},
  };
}

}  // namespace

const Rules& index_rules() {
  static const Rules& rules = *new Rules(make_rules());
  return rules;
}

}  // namespace mind::uop
