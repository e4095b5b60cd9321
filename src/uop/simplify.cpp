#include "uop/simplify.h"

#include <algorithm>

#include "support/float_scope.h"
#include "support/fork_safe_mutex.h"
#include "uop/build.h"
#include "uop/evaluate.h"
#include "uop/loops.h"
#include "uop/rewrite.h"

namespace mind::uop {
namespace {

using namespace patterns;

UOp fold(const Match& m) {
  if (!std::ranges::all_of(m.root.sources(), [](const UOp& source) { return source.is(Op::Const); })) return {};
  const support::StrictFloatScope strict;
  return literal(m.root.dtype(), Evaluator({m.root})({})[0]);
}

/// A number that still mentions an axis is kept, since it holds loads inside their loop, which may never run.
UOp fold_by_bounds(const Match& m) {
  const auto [min, max] = m.root.bounds();
  return min == max && (m.root.dtype() == bool_ || m.root.axes().none()) ? constant(m.root.dtype(), min) : UOp();
}

std::vector<Rule> make_arithmetic_rules() {
  const auto exact = [](const Match& m) { return !is_float(m.root.dtype()); };
  const auto select = [](const Pattern& condition, const Pattern& then, const Pattern& otherwise) {
    return node(Op::Where, condition, then, otherwise);
  };
  return {
      {"fold_constants", any_of(is_elementwise), fold},
      {"fold_by_bounds", any_of(is_elementwise), fold_by_bounds},
      // x + 0.0 is not x, which may be -0.0.
      {"add_zero", x + -0.0, x},
      {"subtract_zero", x - 0.0, x},
      {"multiply_by_one", x * 1, x},
      {"divide_by_one", node(Op::Div, x, 1), x},
      {"multiply_by_zero", x * 0, 0, exact},
      {"negate_twice", -(-x), x},
      {"not_twice", ~~x, x},
      {"and_all", x & -1, x},
      {"and_none", x & 0, 0},
      {"and_itself", node(Op::And, x, x), x},
      {"or_none", x | 0, x},
      {"or_itself", node(Op::Or, x, x), x},
      {"where_true", select(1, x, y), x},
      {"where_false", select(0, x, y), y},
      {"where_same", select(w, x, x), x},
      {"where_not", select(~w, x, y), select(w, y, x)},
      {"where_again", select(w, select(w, x, y), z), select(w, x, z)},
      {"convert_to_itself", Pattern({Op::Cast, Op::Bitcast}, {x}), x,
       [](const Match& m) { return m[x].dtype() == m.root.dtype(); }},
      {"bitcast_twice", node(Op::Bitcast, node(Op::Bitcast, x)), node(Op::Bitcast, x)},
      {"widen_and_narrow", node(Op::Cast, node(Op::Cast, x)), x,
       [](const Match& m) {
         return is_small_float(m[x].dtype()) && m.root[0].dtype() == f32 && m.root.dtype() == m[x].dtype();
       }},
      {"cast_twice", node(Op::Cast, node(Op::Cast, x)), node(Op::Cast, x),
       [](const Match& m) { return is_signed(m[x].dtype()) && m.root[0].dtype() == i64; }},
  };
}

bool is_nothing(const UOp& node) { return node.is(Op::Group) && node.sources().empty(); }

UOp flatten_group(const Match& m) {
  UOps flat;
  for (const UOp& source : m.root.sources()) {
    if (source.is(Op::Group)) {
      flat.insert(flat.end(), source.sources().begin(), source.sources().end());
    } else if (!source.is(Op::Const)) {
      flat.push_back(source);
    }
  }
  return group(flat);
}

std::vector<Rule> make_kernel_rules() {
  const auto masks_already = [](const Match& m) {
    const UOps present = conjuncts(m[z]);
    return std::ranges::all_of(conjuncts(m[w]), [&](const UOp& part) { return std::ranges::count(present, part) > 0; });
  };
  return {
      {"get_item", node(Op::Get, node(Op::Tuple)), [](const Match& m) { return m.root[0][slot_of(m.root)]; }},
      {"flatten_group", node(Op::Group), flatten_group},
      {"loop_at_most_once", node(Op::Loop), [](const Match& m) { return inline_iterations(m.root); },
       [](const Match& m) { return m.root[0][0].is(Op::Const) && m.root[0][0].bounds().max <= 1; }},
      {"loop_of_nothing", node(Op::Loop), [](const Match& m) { return m.root[3]; },
       [](const Match& m) { return m.root[1].sources().empty() && is_nothing(m.root[3]); }},
      {"if_true", node(Op::If, 1, x, y), x},
      {"if_false", node(Op::If, 0, x, y), y},
      {"load_never", node(Op::Load, x, y, 0),
       [](const Match& m) { return splat(constant(m.root.dtype(), 0), m.root.lanes()); }},
      {"store_never", node(Op::Store, x, y, z, 0), [](const Match&) { return group({}); }},
      {"load_is_zero_already", node(Op::Where, w, node(Op::Load, x, y, z), 0.0),
       [](const Match& m) { return m.root[1]; }, masks_already},
  };
}

/// What index expressions have lately become. The same few are made, simplified and dropped again and again, and
/// holding on to them saves all three. An entry replaces the one in its place, so the memory is bounded.
class RecentIndices {
 public:
  static RecentIndices& instance() {
    static RecentIndices& recent = *new RecentIndices;
    return recent;
  }

  /// `work` gives what the node becomes, or null if that is not worth keeping.
  template <class Work>
  UOp find_or(const UOp& node, Work work) {
    const bool is_index = node.dtype() == index_type || node.dtype() == bool_ || node.is(Op::Tuple);
    if (!is_index || (node->ops & beyond_indices_).any()) return work();
    std::pair<UOp, UOp>& entry = entries_.at(node->hash % entries_.size());
    std::unique_lock<std::mutex> lock(mutex_);
    if (entry.first == node) return entry.second;
    lock.unlock();
    UOp result = work();
    if (!result) return result;
    std::pair<UOp, UOp> replaced{node, result};
    const std::lock_guard relock(mutex_);
    entry.swap(replaced);
    return result;
  }

 private:
  RecentIndices() {
    for (int op = 0; op < op_count; ++op) beyond_indices_[op] = !is_elementwise(Op(op));
    for (const Op op : {Op::Const, Op::Symbol, Op::Tuple, Op::Range, Op::Place, Op::Lanes, Op::Splat}) {
      beyond_indices_.reset(static_cast<size_t>(op));
    }
  }

  OpSet beyond_indices_;
  support::ForkSafeMutex mutex_;
  std::array<std::pair<UOp, UOp>, 4096> entries_;
};

bool may_simplify(const UOp& node) { return !node->simplified.load(std::memory_order_relaxed); }

UOp apply_any_rule(const UOp& node) {
  for (const Rules* rules : {&index_rules(), &arithmetic_rules(), &kernel_rules()}) {
    if (UOp result = rules->apply(node)) return result;
  }
  node->simplified.store(true, std::memory_order_relaxed);
  return {};
}

}  // namespace

const Rules& arithmetic_rules() {
  static const Rules& rules = *new Rules(make_arithmetic_rules());
  return rules;
}

const Rules& kernel_rules() {
  static const Rules& rules = *new Rules(make_kernel_rules());
  return rules;
}

UOp simplify(const UOp& root) {
  if (!may_simplify(root)) return root;
  RecentIndices& recent = RecentIndices::instance();
  const auto step = [&](const UOp& node) { return recent.find_or(node, [&] { return apply_any_rule(node); }); };
  // An entry may be only one step on the way.
  const UOp result = recent.find_or(root, [&] { return rewrite(root, step, may_simplify); });
  return rewrite(result, step, may_simplify);
}

}  // namespace mind::uop
