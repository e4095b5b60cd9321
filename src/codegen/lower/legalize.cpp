#include <algorithm>
#include <bit>

#include "codegen/lower/passes.h"
#include "support/environment.h"
#include "support/format.h"
#include "uop/build.h"
#include "uop/loops.h"
#include "uop/math/expand.h"
#include "uop/polynomial.h"
#include "uop/rewrite.h"
#include "uop/simplify.h"

namespace mind::codegen {
namespace {

using namespace uop;

/// The sum as one would write it, with subtractions, and with all scalars added before any vector.
UOp tidy_sum(const Polynomial& polynomial, const UOpMap<UOp>& atoms) {
  const auto add_up = [&](UOp sum, bool vectors) {
    for (const bool negative : {false, true}) {
      for (Monomial term : polynomial.terms()) {
        if ((term.coefficient < 0) != negative || (term.node().lanes() > 1) != vectors) continue;
        for (UOp& atom : term.atoms) atom = atoms.at(atom);
        if (sum && negative) term.coefficient = -term.coefficient;
        sum = !sum ? term.node() : negative ? sum - term.node() : sum + term.node();
      }
    }
    return sum;
  };
  const int64_t constant = polynomial.constant();
  UOp scalars = add_up({}, false);
  if (constant != 0) scalars = !scalars ? index(constant) : constant < 0 ? scalars - -constant : scalars + constant;
  const UOp vectors = add_up({}, true);
  return scalars && vectors ? vectors + scalars : scalars ? scalars : vectors;
}

UOp tidy_sums(const UOp& kernel) {
  UOpMap<UOp> tidied;
  return transform(kernel, [&](const UOp& node, UOps sources) {
    const bool sum = node.is(Op::Add) && node.dtype() == index_type;
    return tidied[node] = sum ? tidy_sum(Polynomial(node), tidied) : node.with(std::move(sources));
  });
}

/// One function serves every use of an expansion on the same types.
UOp call_expansion(const Match& m) {
  UOps arguments, operands;
  for (const UOp& source : m.root.sources()) {
    arguments.push_back(splat(source, m.root.lanes()));
    operands.push_back(operand(arguments.back().type(), static_cast<int>(operands.size())));
  }
  std::string name = support::text("{}_{}", support::lowercase(name_of(m.root.op())), name_of(operands.back().type()));
  if (m.root.is(Op::Cast)) name += support::text("_to_{}", name_of(m.root.dtype()));
  operands.insert(operands.begin(), splat(expand_all(m.root.with(operands)), m.root.lanes()));
  arguments.insert(arguments.begin(), make(Op::Function, operands, Named{name}));
  return make(Op::Call, arguments);
}

UOp through_integers(const Match& m) {
  UOps sources = m.root.sources();
  for (UOp& source : sources) source = source.dtype() == bool_ ? cast(source, i32) : source;
  return cast(m.root.with(sources), bool_);
}

UOp splat_operands(const Match& m) {
  UOps sources = m.root.sources();
  for (UOp& source : sources) source = splat(source, m.root.lanes());
  return m.root.with(sources);
}

std::vector<Rule> make_rules() {
  using namespace patterns;
  const auto of_bools = [](const Match& m) { return m.root.sources().back().dtype() == bool_; };
  const auto by_power_of_two = [](const Match& m) {
    return m.root.dtype() == index_type && m[x].bounds().min >= 0 && std::has_single_bit<uint64_t>(m[c].bounds().min);
  };
  return {
      // Inline, where the operands' bounds can spare it the guards.
      {"expand_index_division", Pattern({Op::FloorDiv, Op::Mod}), [](const Match& m) { return expand(m.root); },
       [](const Match& m) { return m.root.dtype() == index_type; }},
      {"call_expansion", any_of(is_elementwise), call_expansion, [](const Match& m) { return has_expansion(m.root); }},
      {"divide_by_shifting", node(Op::Div, x, c),
       [](const Match& m) { return m[x] >> std::countr_zero<uint64_t>(m[c].bounds().min); }, by_power_of_two},
      {"remainder_by_masking", node(Op::Rem, x, c), x & (c - 1), by_power_of_two},
      {"integer_multiply_add", node(Op::Fma, x, y, z), x * y + z,
       [](const Match& m) { return !is_float(m[x].dtype()); }},
      {"cast_from_bool", node(Op::Cast, x), [](const Match& m) { return where(m[x], constant(m.root.dtype(), 1), 0); },
       of_bools},
      {"cast_to_bool", node(Op::Cast, x), [](const Match& m) { return ~equal(m[x], 0); },
       [](const Match& m) { return m.root.dtype() == bool_; }},
      {"select_bools", node(Op::Where, w, x, y), (w & x) | (~w & y), of_bools},
      {"bool_arithmetic", Pattern({Op::Add, Op::Sub, Op::Mul, Op::Max, Op::Min, Op::Less, Op::LessEqual, Op::Equal}),
       through_integers, of_bools},
      {"move_bools", Pattern({Op::Shuffle, Op::Extract, Op::Stack}), through_integers,
       [](const Match& m) { return m.root.dtype() == bool_; }},
  };
}

}  // namespace

UOp store_bools_as_bytes(const UOp& kernel, const Target&) {
  return transform(kernel, [](const UOp& node, UOps sources) {
    if ((node.is(Op::Buffer) || node.is(Op::Scratch)) && node.dtype() == bool_) {
      return make(node.op(), u8, std::move(sources), node->payload);
    }
    if (node.is(Op::Number) && node.dtype() == bool_) return cast(make(Op::Number, u8, {}, node->payload), bool_);
    if (node.is(Op::Store)) sources[2] = cast(sources[2], sources[0].dtype());
    const UOp rebuilt = node.with(std::move(sources));
    return node.is(Op::Load) ? cast(rebuilt, node.dtype()) : rebuilt;
  });
}

UOp legalize(const UOp& kernel, const Target&) {
  static const Rules& rules = *new Rules(make_rules());
  static const Rules& splats = *new Rules({{"splat_operands", patterns::any_of(is_elementwise), splat_operands}});
  const UOp primitive = rewrite(tidy_sums(kernel), [](const UOp& node) {
    const UOp simpler = arithmetic_rules().apply(node);
    return simpler ? simpler : rules.apply(node);
  });
  return rewrite(primitive, splats);
}

}  // namespace mind::codegen
