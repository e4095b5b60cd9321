#include "uop/pattern.h"

#include <algorithm>

#include "uop/build.h"
#include "uop/evaluate.h"

namespace mind::uop {
namespace {

/// Backtracks over a list of goals, so that a commuted operand is retried when a later goal or the condition fails.
class Matcher {
 public:
  struct Goal {
    const Pattern& pattern;
    const UOp& node;
    const Goal* rest;
  };

  Matcher(const Rule& rule, const UOp& root) : rule_(rule), match_{root} {}

  UOp solve(const Goal* goal) {
    if (goal == nullptr) return conclude();
    return std::visit([&](const auto& form) { return solve(form, goal->node, goal->rest); }, goal->pattern.form);
  }

 private:
  UOp solve(Wildcard wildcard, const UOp& node, const Goal* rest) {
    const UOp*& bound = match_.bound.at(wildcard.slot);
    if (bound != nullptr) return *bound == node ? solve(rest) : UOp();
    if (wildcard.only_constants && !node.is(Op::Const)) return {};
    bound = &node;
    UOp result = solve(rest);
    bound = nullptr;
    return result;
  }

  UOp solve(double number, const UOp& node, const Goal* rest) {
    if (!node.is(Op::Const)) return {};
    const Scalar value = is_float(node.dtype()) ? Scalar(number) : Scalar(static_cast<int64_t>(number));
    return node.as<Literal>().bits == to_bits(value, node.dtype()) ? solve(rest) : UOp();
  }

  UOp solve(const Pattern::Operation& operation, const UOp& node, const Goal* rest) {
    const auto& [ops, sources] = operation;
    if (std::ranges::find(ops, node.op()) == ops.end()) return {};
    if (sources.empty()) return solve(rest);
    if (sources.size() != node.sources().size()) return {};
    UOp result = solve_sources(sources, node, sources.size(), 0, rest);
    return result || !is_commutative(node.op()) ? result : solve_sources(sources, node, 2, 1, rest);
  }

  UOp solve_sources(const std::vector<Pattern>& sources, const UOp& node, size_t count, size_t swap, const Goal* rest) {
    if (count == 0) return solve(rest);
    const Goal last{sources[count - 1], node[(count - 1) ^ swap], rest};
    return solve_sources(sources, node, count - 1, swap, &last);
  }

  UOp conclude() const {
    if (rule_.condition && !rule_.condition(match_)) return {};
    const auto* pattern = std::get_if<Pattern>(&rule_.result);
    const UOp result =
        pattern != nullptr ? build(*pattern).as(match_.root.dtype()) : std::get<Rule::Function>(rule_.result)(match_);
    // A scalar may stand for a tensor or a vector only as a source of an elementwise node, so a rule may not leave one.
    const bool fits = result && result->shape == match_.root->shape && result.lanes() == match_.root.lanes();
    return fits && result != match_.root ? result : UOp();
  }

  Term build(const Pattern& pattern) const {
    if (const auto* wildcard = std::get_if<Wildcard>(&pattern.form)) return match_[*wildcard];
    if (const auto* number = std::get_if<double>(&pattern.form)) return *number;
    const auto& [ops, patterns] = std::get<Pattern::Operation>(pattern.form);
    if (patterns.size() == 2) return binary(ops[0], build(patterns[0]), build(patterns[1]));
    UOps sources;
    for (const Pattern& source : patterns) sources.push_back(build(source).as(match_.root.dtype()));
    return make(ops[0], match_.root.type(), std::move(sources));
  }

  const Rule& rule_;
  Match match_;
};

}  // namespace

UOp Rule::apply(const UOp& node) const {
  const Matcher::Goal goal{pattern, node, nullptr};
  return Matcher(*this, node).solve(&goal);
}

Rules::Rules(std::vector<Rule> rules) : rules_(std::move(rules)) {
  for (size_t i = 0; i < rules_.size(); ++i) {
    for (const Op op : std::get<Pattern::Operation>(rules_[i].pattern.form).ops) {
      by_root_.at(size_t(op)).push_back(i);
      roots_.set(size_t(op));
    }
  }
}

UOp Rules::apply(const UOp& node) const {
  for (const size_t rule : by_root_.at(size_t(node.op()))) {
    if (UOp result = rules_[rule].apply(node)) return result;
  }
  return {};
}

Pattern patterns::any_of(bool (*test)(Op)) {
  std::vector<Op> ops;
  for (int op = 0; op < op_count; ++op) {
    if (test(Op(op))) ops.push_back(Op(op));
  }
  return Pattern(std::move(ops));
}

}  // namespace mind::uop
