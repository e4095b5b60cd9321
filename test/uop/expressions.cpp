#include "uop/expressions.h"

#include <algorithm>
#include <stdexcept>

#include "uop/build.h"
#include "uop/evaluate.h"
#include "uop/loops.h"
#include "uop/print.h"
#include "uop/rewrite.h"
#include "uop/simplify.h"

namespace mind::property {

using namespace uop;

Bits Point::value(const UOp& node) {
  const Bits bits = compute(node);
  const auto number = static_cast<int64_t>(bits);
  if (number < node.bounds().min || number > node.bounds().max) {
    throw std::logic_error(std::to_string(number) + " is outside the bounds of " + to_string(node));
  }
  return bits;
}

Bits Point::compute(const UOp& node) {
  if (const auto found = variables.find(node); found != variables.end()) return found->second;
  switch (node.op()) {
    case Op::Const: return node.as<Literal>().bits;
    case Op::Range:
    case Op::Operand: return variables.at(node);
    case Op::Get: return items(node[0])[slot_of(node)];
    case Op::If: return value(node[value(node[0]) != 0 ? 1 : 2]);
    case Op::After: return value(node[1]), value(node[0]);
    case Op::Load: return to_bits(value(node[2]) != 0 ? value(node[1]) + 1 : 0, node.dtype());
    case Op::Store:
      if (value(node[3]) != 0) stored[value(node[1])] = value(node[2]);
      return 0;
    default: break;
  }
  const std::vector<Bits> inputs = items(node);
  if (!is_elementwise(node.op())) return 0;
  UOps formals;
  for (const UOp& source : node.sources()) formals.push_back(operand(source.type(), static_cast<int>(formals.size())));
  static UOpMap<Evaluator> evaluators;
  const UOp function = node.with(formals);
  return evaluators.try_emplace(function, UOps{function}).first->second(inputs)[0];
}

std::vector<Bits> Point::items(const UOp& node) {
  if (node.is(Op::Loop)) return run_loop(node);
  std::vector<Bits> all;
  for (const UOp& source : node.sources()) all.push_back(value(source));
  return all;
}

std::vector<Bits> Point::run_loop(const UOp& loop) {
  std::vector<Bits> state = items(loop[1]);
  const UOps names = carried(loop[0], loop[1].sources());
  for (Bits step = 0, count = value(extent_of(loop[0])); step < count; ++step) {
    variables[loop[0]] = step;
    for (size_t slot = 0; slot < names.size(); ++slot) variables[names[slot]] = state[slot];
    value(loop[3]);
    state = items(loop[2]);
  }
  return state;
}

Expressions::Expressions(uint64_t seed) : random(seed) {
  for (const char* name : {"m", "n"}) {
    const Variable variable{name, static_cast<int>(symbols_.size()), random.below(3), random.pick({5, 12, 1000})};
    symbols_.push_back(make(Op::Symbol, {}, variable));
  }
  const UOp &m = symbols_[0], &n = symbols_[1];
  // Extents are simplified, so that a range is the same node before and after `simplify`.
  const UOp tile = range({0}, simplify(ceil_div(n, 4)));
  ranges_ = {tile, range({1}, simplify(minimum(n - tile * 4, 4)))};
  while (ranges_.size() < 5) {
    const UOp fixed = uop::index(random.pick({1, 2, 3, 4, 6, 8, 24}));
    ranges_.push_back(
        range({static_cast<int>(ranges_.size())}, random.pick({fixed, fixed, fixed, m, n, simplify(m * n), n * 3})));
  }
}

UOp Expressions::constant(DType dtype) {
  if (dtype == index_type) return uop::index(random.pick({-3, -1, 0, 1, 2, 2, 3, 4, 4, 6, 8, 12, 24}));
  return literal(dtype, random.values(dtype, 1, 2)[0]);
}

UOp Expressions::any(DType dtype, int depth) {
  if (dtype == index_type) return index(random.below(depth + 2));
  if (random.one_in(5)) return constant(dtype);
  if (depth == 0 || random.one_in(2)) return operand(dtype, random.below(3));
  if (random.one_in(3)) return cast(any(random.one_in(2) ? index_type : random.dtype(), depth - 1), dtype);
  const DType type = dtype != bool_ ? dtype : random.pick({index_type, bool_, random.dtype()});
  const UOp a = any(type, depth - 1), b = any(type, depth - 1);
  if (dtype != bool_) return binary(random.pick({Op::Add, Op::Sub, Op::Mul, Op::Min, Op::Max, Op::Mod}), a, b);
  return type == bool_ ? random.pick({a & b, a | b, ~a}) : random.pick({a < b, a <= b, equal(a, b)});
}

UOp Expressions::divisor() {
  return random.one_in(4) ? random.pick(symbols_) * random.pick({1, 1, 2})
                          : uop::index(random.pick({2, 3, 4, 6, 8, 12}));
}

/// Takes a position apart and puts it together again, perhaps otherwise.
UOp Expressions::reshaped(const UOp& position) {
  const UOps extents{divisor(), divisor(), divisor()};
  UOps digits = unflatten(position, extents);
  if (random.one_in(3)) digits[random.below(3)] = index(0);
  return flatten(digits, random.one_in(4) ? random.shuffled(extents) : extents);
}

UOp Expressions::index(int depth) {
  if (depth == 0) return random.one_in(4) ? constant(index_type) : random.pick(random.one_in(4) ? symbols_ : ranges_);
  const UOp a = index(depth - 1), b = index(random.below(depth)), counter = random.pick(ranges_), by = divisor();
  if (random.one_in(8)) return reshaped(a);
  return random.pick({a + b, a + b, a - b, -a, a * constant(index_type) + b, a * extent_of(counter) + counter,
                      floor_div(a, by), floor_div(a, by), a % by, a % by, floor_div(a, b), a % b, minimum(a, b),
                      maximum(a, b), where(a < b, a, counter)});
}

Point Expressions::point(const UOp& root) {
  Point point;
  const auto within = [&](int64_t low, int64_t high) { return random.pick({low, high, random.between(low, high)}); };
  for (const UOp& symbol : symbols_) point.variables[symbol] = within(symbol.bounds().min, symbol.bounds().max);
  for (const UOp& counter : ranges_) {
    if (!depends_on(root, counter)) continue;
    const auto extent = static_cast<int64_t>(point.value(extent_of(counter)));
    if (extent <= 0) return this->point(root);
    point.variables[counter] = within(0, extent - 1);
  }
  for (const UOp& input : find_all(root, Op::Operand)) point.variables[input] = random.values(input.dtype(), 1, 2)[0];
  return point;
}

}  // namespace mind::property
