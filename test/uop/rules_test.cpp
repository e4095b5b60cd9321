// Every rewrite rule is tried on random instances of its own pattern, so a new rule is tested without a word here.
#include <doctest/doctest.h>

#include <algorithm>

#include "property/case.h"
#include "schedule/prepare.h"
#include "uop/build.h"
#include "uop/evaluate.h"
#include "uop/expressions.h"
#include "uop/loops.h"
#include "uop/print.h"
#include "uop/rewrite.h"
#include "uop/simplify.h"
#include "uop/tensors.h"

namespace mind::property {
namespace {

using namespace uop;

bool is_defined_on(Op op, DType dtype) {
  const bool simple = op == Op::Where || is_comparison(op) || op == Op::Cast;
  const bool bitwise = op == Op::Not || (op >= Op::And && op <= Op::Xor);
  const bool real = op == Op::Sqrt || op == Op::Truncate || (op >= Op::Exp && op <= Op::Hypot);
  const bool whole = op == Op::Rem || op == Op::ShiftLeft || op == Op::ShiftRight;
  if (op == Op::Threefry) return dtype == u64;
  if (dtype == bool_) return simple || bitwise;
  if (dtype == index_type)
    return simple || op == Op::Neg || (op >= Op::Add && op <= Op::Min) || op == Op::FloorDiv || op == Op::Mod;
  return is_float(dtype) ? !bitwise && !whole && (op != Op::Truncate || !is_small_float(dtype)) : !real;
}

/// Fills a pattern in with scalars, and with small kernels.
class Instance {
 public:
  explicit Instance(Expressions& expressions) : expressions_(expressions), random_(expressions.random) {}

  /// Null if the types that were drawn don't fit.
  UOp of(const Pattern& pattern) {
    root_type_ = random_.one_in(4) ? bool_ : dtype();
    const UOp node = fill(pattern, root_type_);
    return fits_ ? node : UOp();
  }

 private:
  DType dtype() { return random_.pick({index_type, index_type, i64, random_.dtype(), random_.dtype()}); }

  UOp fill(const Pattern& pattern, DType type) {
    if (const auto* number = std::get_if<double>(&pattern.form)) {
      return is_float(type) ? constant(type, *number) : constant(type, static_cast<int64_t>(*number));
    }
    if (const auto* wildcard = std::get_if<Wildcard>(&pattern.form)) {
      UOp& bound = bound_.at(wildcard->slot);
      if (!bound) bound = wildcard->only_constants ? expressions_.constant(type) : any(type);
      fits_ &= bound.dtype() == type;
      return bound;
    }
    const auto& [ops, sources] = std::get<Pattern::Operation>(pattern.form);
    const Op op = random_.pick(ops);
    const auto source = [&, given = &sources](size_t i, DType wanted) {
      return given->empty() ? any(wanted) : fill((*given)[i], wanted);
    };
    return is_elementwise(op) ? elementwise(op, type, source) : statement(op, type, source);
  }

  UOp any(DType type) {
    return random_.one_in(4) ? expressions_.constant(type) : simplify_or_not(expressions_.any(type));
  }
  UOp simplify_or_not(const UOp& node) { return random_.one_in(2) ? simplify(node) : node; }

  using Source = std::function<UOp(size_t, DType)>;

  UOp elementwise(Op op, DType result, const Source& source) {
    DType type = is_comparison(op) || is_conversion(op) ? random_.pick({dtype(), result}) : result;
    if (is_conversion(op) && random_.one_in(3)) type = random_.pick({f32, root_type_});  // for round trips
    const bool is_unary = op <= Op::Truncate || (op >= Op::Abs && op <= Op::Erf);
    UOps sources;
    for (size_t i = 0; i < (is_unary ? 1U : op == Op::Where || op == Op::Fma ? 3U : 2U); ++i) {
      sources.push_back(source(i, op == Op::Where && i == 0 ? bool_ : type));
    }
    if (is_commutative(op)) sources = random_.shuffled(sources);
    const UOp node = make(op, result, sources);
    fits_ &= is_defined_on(op, type) && node.dtype() == result;
    if (is_conversion(op)) fits_ &= result != index_type;  // which must never overflow
    if (op == Op::Bitcast) fits_ &= size_of(type) == size_of(result) && result != bool_;
    if (op == Op::Truncate) fits_ &= is_integer(result);
    return node;
  }

  UOp statement(Op op, DType type, const Source& source) {
    const UOp memory = make(Op::Buffer, type, {index(100)}, Binding{0, true});
    const auto effect = [&] { return store(memory, index(random_.below(3)), any(type), any(bool_)); };
    switch (op) {
      case Op::Tuple: return tuple({any(type), any(type)});
      case Op::Get: return get(source(0, type), random_.below(2));
      case Op::Group: return group({effect(), group({effect(), effect()}), index(0), effect()});
      case Op::If: return make(op, {source(0, bool_), source(1, type), source(2, type)});
      case Op::Store: return store(memory, source(1, index_type), source(2, type), source(3, bool_));
      case Op::Load: {
        const UOp address = source(1, index_type), mask = source(2, bool_);
        return load(memory, address,
                    bound_[patterns::w.slot] && random_.one_in(2) ? mask & bound_[patterns::w.slot] : mask);
      }
      default: return random_loop(memory);
    }
  }

  UOp random_loop(const UOp& memory) {
    const UOp step = range({100, Role::ordered}, index(random_.below(3)));
    const UOps initial = random_.one_in(2) ? UOps{any(f32), any(f32)} : UOps(), state = carried(step, initial);
    const UOps next = initial.empty() ? UOps() : UOps{state[1] + cast(step, f32), state[0] * state[1]};
    return loop(step, initial, next, UOps(random_.below(2), store(memory, step, any(memory.dtype()), any(bool_))));
  }

  Expressions& expressions_;
  Random& random_;
  std::array<UOp, 6> bound_;
  DType root_type_ = bool_;
  bool fits_ = true;
};

/// The node's value or values, and then what it has stored.
std::vector<std::pair<Bits, DType>> outcome(const UOp& node, Point point) {
  const UOps parts = node.is(Op::Loop) ? results_of(node) : node.is(Op::Tuple) ? node.sources() : UOps{node};
  std::vector<std::pair<Bits, DType>> values;
  point.value(node);
  for (const UOp& part : parts) {
    if (part.dtype() != void_type) values.emplace_back(point.value(part), part.dtype());
  }
  for (const auto& [address, bits] : point.stored) values.insert(values.end(), {{address, u64}, {bits, u64}});
  return values;
}

bool agree(const UOp& before, const UOp& after, Expressions& expressions) {
  const auto same = [](const auto& a, const auto& b) {
    return a.second == b.second && same_bits(a.first, b.first, a.second);
  };
  for (int trial = 0; trial < 12; ++trial) {
    const Point point = expressions.point(before);
    if (!std::ranges::equal(outcome(before, point), outcome(after, point), same)) return false;
  }
  return true;
}

/// `instantiate` makes a node that may fit the rule, and `agree` compares it with what it becomes.
void check_rule(const Rule& rule, const std::function<UOp()>& instantiate,
                const std::function<bool(const UOp&, const UOp&)>& agree) {
  INFO(std::string(rule.name));
  int fired = 0;
  for (int attempt = 0; attempt < 20'000 && fired < 25; ++attempt) {
    const UOp before = instantiate(), after = before ? rule.apply(before) : UOp();
    if (!after) continue;
    ++fired;
    CHECK_MESSAGE(agree(before, after), to_string(before), "\nbecame\n", to_string(after));
  }
  CHECK(fired > 0);
}

/// Views and annotations of one input, stacked at random.
UOp random_view(Random& random, const UOp& input) {
  UOp x = input;
  for (int depth = random.below(3); depth >= 0; --depth) {
    UOps wider = x.shape();
    const auto single = std::ranges::find(wider, index(1));
    if (single != wider.end()) *single = index(random.below(4));
    const UOp composite = make(Op::Composite, {-x, x}, Named{"negate"});
    x = random.pick({reshape(x, random.shuffled(x.shape())), broadcast(x, wider), composite, make(Op::Detach, {x}),
                     permute(x, random.shuffled<int>({0, 1, 2, 3})), make(Op::Mark, {x}, Serial{1})});
  }
  return x;
}

TEST_CASE("every rule of the simplifier preserves values") {
  for_each_seed(4, [](uint64_t seed) {
    Expressions expressions(seed);
    for (const Rules* rules : {&arithmetic_rules(), &index_rules(), &kernel_rules()}) {
      for (const Rule& rule : rules->all()) {
        check_rule(
            rule, [&] { return Instance(expressions).of(rule.pattern); },
            [&](const UOp& before, const UOp& after) { return agree(before, after, expressions); });
      }
    }
  });
}

TEST_CASE("every rule on tensors preserves values") {
  for_each_seed(1, [](uint64_t seed) {
    const Runtime runtime(interpreted());
    Random random(seed);
    Case test = Case::of({random_tensor(random, {2, 1, 3, 1}, f32, 3)});
    const auto same_tensor = [&](const UOp& before, const UOp& after) {
      test.request.outputs = {before, after};
      const std::vector<Elements> results = test.run(interpreted());
      return before.shape() == after.shape() && difference(results[1], results[0], f32).empty();
    };
    for (const Rule& rule : schedule::tensor_rules().all()) {
      check_rule(rule, [&] { return random_view(random, test.request.inputs[0]); }, same_tensor);
    }
  });
}

}  // namespace
}  // namespace mind::property
