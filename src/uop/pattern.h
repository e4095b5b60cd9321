// Rewrite rules as data. A rule has a name, a pattern, a result and perhaps a condition:
//
//     {"mod_in_range", x % c, x, [](const Match& m) { return in_range(m[x], m[c]); }}
#pragma once

#include <array>
#include <functional>
#include <string_view>
#include <variant>
#include <vector>

#include "uop/uop.h"

namespace mind::uop {

/// Stands for any node in a pattern, or for any Const. Used twice, it stands for the same node.
struct Wildcard {
  int slot;
  bool only_constants = false;
};

struct Pattern {
  /// Has one of the operations and, if sources are given, exactly those.
  struct Operation {
    std::vector<Op> ops;
    std::vector<Pattern> sources;
  };

  Pattern(Wildcard wildcard) : form(wildcard) {}
  /// The Const that this number converts to, by bit pattern: -0.0 is the integer 0, but is not the float +0.
  Pattern(double number) : form(number) {}
  Pattern(int number) : form(static_cast<double>(number)) {}
  Pattern(Op op, std::vector<Pattern> sources = {}) : form(Operation{{op}, std::move(sources)}) {}
  explicit Pattern(std::vector<Op> ops, std::vector<Pattern> sources = {})
      : form(Operation{std::move(ops), std::move(sources)}) {}

  std::variant<Wildcard, double, Operation> form;
};

struct Match {
  UOp root;
  std::array<const UOp*, 6> bound = {};
  const UOp& operator[](Wildcard wildcard) const { return *bound.at(wildcard.slot); }
};

struct Rule {
  /// Computes the result, or declines with null.
  using Function = std::function<UOp(const Match&)>;

  std::string_view name;
  Pattern pattern;
  std::variant<Pattern, Function> result;
  std::function<bool(const Match&)> condition = {};

  /// What the node becomes, or null. Operands that commute are tried both ways round.
  UOp apply(const UOp& node) const;
};

/// Rules indexed by the operation at their root. The first that changes a node wins.
class Rules {
 public:
  Rules(std::vector<Rule> rules);

  UOp apply(const UOp& node) const;
  const std::vector<Rule>& all() const { return rules_; }
  /// The operations that a rule can have at its root.
  const OpSet& roots() const { return roots_; }

 private:
  std::vector<Rule> rules_;
  std::array<std::vector<size_t>, op_count> by_root_;
  OpSet roots_;
};

/// The vocabulary of rule tables.
namespace patterns {

inline constexpr Wildcard x{0}, y{1}, z{2}, w{3}, c{4, true}, d{5, true};

template <class T>
concept Piece = std::same_as<T, Pattern> || std::same_as<T, Wildcard>;

template <class... Sources>
Pattern node(Op op, const Sources&... sources) {
  return {op, std::vector<Pattern>{Pattern(sources)...}};
}

#define MIND_PATTERN_OPERATOR(symbol, op)           \
  template <class A, class B>                       \
    requires Piece<A> || Piece<B>                   \
  Pattern operator symbol(const A& a, const B& b) { \
    return node(Op::op, a, b);                      \
  }
MIND_PATTERN_OPERATOR(+, Add)
MIND_PATTERN_OPERATOR(-, Sub)
MIND_PATTERN_OPERATOR(*, Mul)
MIND_PATTERN_OPERATOR(/, FloorDiv)
MIND_PATTERN_OPERATOR(%, Mod)
MIND_PATTERN_OPERATOR(&, And)
MIND_PATTERN_OPERATOR(|, Or)
MIND_PATTERN_OPERATOR(<, Less)
MIND_PATTERN_OPERATOR(<=, LessEqual)
#undef MIND_PATTERN_OPERATOR

Pattern operator-(const Piece auto& a) { return node(Op::Neg, a); }
Pattern operator~(const Piece auto& a) { return node(Op::Not, a); }

/// Any operation that passes the test.
Pattern any_of(bool (*test)(Op));

}  // namespace patterns
}  // namespace mind::uop
