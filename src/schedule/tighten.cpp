#include "schedule/tighten.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "schedule/facts.h"
#include "schedule/slots.h"
#include "uop/chain.h"
#include "uop/loops.h"
#include "uop/rewrite.h"
#include "uop/simplify.h"

namespace mind::schedule {
namespace {

using namespace uop;

/// Sums of a few such numbers still fit the 32-bit indices of most kernels.
constexpr int64_t largest_position = 1 << 29;

/// An i64 as an index, if it is made of indices. Else null.
UOp as_position(const UOp& x) {
  if (!x.bounds().within(-largest_position, largest_position)) return {};
  if (x.is(Op::Const)) return index(x.bounds().min);
  if (x.is(Op::Cast)) return x[0].dtype() == index_type ? x[0] : UOp();
  if (!x.is(Op::Add) && !x.is(Op::Sub) && !x.is(Op::Mul) && !x.is(Op::Min) && !x.is(Op::Max)) return {};
  const UOp left = as_position(x[0]), right = left ? as_position(x[1]) : UOp();
  return right ? binary(x.op(), left, right) : UOp();
}

/// Positions that a program compares as i64 become indices, which the simplifier can reason about.
UOp compare_as_indices(const UOp& node) {
  const UOp left = node.is(Op::Less) && node[0].dtype() == i64 && node[0].axes().any() ? as_position(node[0]) : UOp();
  if (!left) return {};
  if (const UOp right = as_position(node[1])) return left < right;
  if ((node[1].axes() & left.axes()).any()) return {};
  const int64_t least = left.bounds().min < 0 ? -largest_position : 0;
  return left < cast(minimum(maximum(node[1], least), largest_position + 1), index_type);
}

/// The comparisons by which the kernel chooses between values, and that could give a loop a limit.
UOps choices_in(const UOp& root) {
  UOps all;
  for (const UOp& choice : find_all(root, Op::Where)) {
    for (const UOp& comparison : comparisons_in(choice[0])) {
      const bool varies =
          comparison.contains(Op::Symbol) || comparison.contains(Op::Load) || comparison.contains(Op::Number);
      if (varies && std::ranges::count(all, comparison) == 0) all.push_back(comparison);
    }
  }
  return all;
}

UOp with_limit(const UOp& body, const UOp& counter, const UOp& limit) {
  return substitute(body, {{counter, counter.with({simplify(minimum(extent_of(counter), limit))})}});
}

/// Whether the loop gives what it starts from, which for a reduction is its identity. Zeros in a product can turn a sum
/// of -0 into +0, and so does the addition that follows every chain.
bool is_idle(const UOp& loop) {
  if (loop[1].sources().size() != 1 || !loop[3].sources().empty() || !loop[1][0].is(Op::Const)) return false;
  const UOp &identity = loop[1][0], &next = loop[2][0], so_far = carried(loop[0], 0, identity.type());
  if (axis_of(loop).role == Role::product) return next == fma(identity, identity, so_far);
  const bool folds = next.is(Op::Add) || next.is(Op::Max) || next.is(Op::Min);
  return next == so_far || (folds && next[0] == so_far && next[1] == identity);
}

bool is_idle_unless(const UOp& loop, const UOp& comparison) {
  const UOp next = rewrite(simplify(substitute(loop[2], {{comparison, boolean(false)}})), [](const UOp& node) {
    return node.is(Op::Get) && node[0].is(Op::Loop) && is_idle(node[0]) ? node[0][1][0] : UOp();
  });
  return is_idle(loop.with({loop[0], loop[1], next, loop[3]}));
}

/// The axes along which both factors of a product move, whatever the comparison says, if it has others to tile.
AxisSet batch_axes(const UOp& loop, const UOp& comparison) {
  if (axis_of(loop).role != Role::product) return {};
  const UOp product = simplify(substitute(loop[2][0], {{comparison, boolean(true)}}));
  return product[0].axes() == product[1].axes() ? AxisSet() : product[0].axes() & product[1].axes();
}

/// The first iteration from which the comparison fails; or null. It may follow the loops around that take longer steps,
/// but no parallel one that a recipe could put in vectors.
UOp first_failure(const UOp& loop, const UOp& comparison) {
  const UOp& counter = loop[0];
  const Polynomial room = Polynomial(comparison[1]) - Polynomial(comparison[0]);
  const int64_t step = -room.coefficient(counter);
  if (step <= 0) return {};
  const auto may_follow = [&](const UOp& outer) {
    return depends_on(loop, outer) &&
           (outer.as<Axis>().role != Role::parallel || batch_axes(loop, comparison)[id_of(outer)]);
  };
  Polynomial limit = room.constant();
  for (const Monomial& term : room.terms()) {
    if (term.is(counter)) continue;
    const bool is_counter = term.is(Op::Range) && term.coefficient < 0;
    if (term.node().axes().any() && !is_counter) return {};
    if (!is_counter || (-term.coefficient > step && may_follow(term.atoms[0]))) limit = limit + term;
  }
  return ceil_div(limit.node(), step);
}

/// Outer loops first, as the comparison vanishes from a product's chain. Only such a chain may become empty.
UOp shorten_reductions(UOp body) {
  const UOps originals = find_all(body, Op::Loop);
  for (const UOp& original : std::views::reverse(originals)) {
    const UOps loops = axis_of(original).role == Role::parallel ? UOps() : find_all(body, Op::Loop);
    const auto loop = std::ranges::find(loops, id_of(original[0]), [](const UOp& at) { return id_of(at[0]); });
    if (loop == loops.end()) continue;
    for (const UOp& comparison : choices_in((*loop)[2])) {
      const UOp limit = first_failure(*loop, comparison);
      if (!limit || !is_idle_unless(*loop, comparison)) continue;
      const bool is_chain = axis_of(*loop).role == Role::product;
      if (is_chain && simplify((*loop)[0] < limit) == comparison)
        body = substitute(body, {{comparison, boolean(true)}});
      body = simplify(with_limit(body, (*loop)[0], is_chain ? limit : maximum(limit, 1)));
      break;
    }
  }
  return body;
}

/// An address that is loaded, and comparisons without which the value is not used.
struct Use {
  UOp address;
  UOps conditions;
};

/// For each node, the comparisons that all its uses are under.
UOpMap<UOps> conditions_of_use(const UOp& body) {
  UOpMap<UOps> conditions;
  const UOps order = topological_order(body);
  for (const UOp& node : std::views::reverse(order)) {
    const UOps own = conditions[node];
    for (size_t i = 0; i < node.sources().size(); ++i) {
      UOps given = own;
      if (node.is(Op::Where) && i == 1) std::ranges::copy(comparisons_in(node[0]), std::back_inserter(given));
      if (node.is(Op::Loop) && i > 1) {
        const UOp& extent = extent_of(node[0]);
        for (const UOp& limit : extent.is(Op::Min) ? extent.sources() : UOps{extent}) {
          if (!limit.is(Op::Const)) given.push_back(node[0] < limit);
        }
      }
      const auto [entry, fresh] = conditions.try_emplace(node[i], given);
      if (!fresh) std::erase_if(entry->second, [&](const UOp& part) { return std::ranges::count(given, part) == 0; });
    }
  }
  return conditions;
}

/// How many of the `extent` positions that lie `stride` apart the use can need; null if it may be all.
UOp positions_used(const Use& use, const UOp& stride, const UOp& extent) {
  UOp position = simplify(floor_div(use.address, stride) % extent);
  if (position.is(Op::Mod) && position[0].bounds().min >= 0) position = position[0];
  UOp limit;
  for (const UOp& comparison : use.conditions) {
    const std::optional<Polynomial> last = bound_given(Polynomial(position), comparison);
    if (!last) continue;
    const Polynomial varying = last->select([](const Monomial& term) { return term.node().axes().any(); });
    if (!varying.bounds().within(-largest_position, largest_position)) continue;
    const UOp count = simplify((*last - varying + varying.bounds().max + 1).node());
    if (!proves_less(extent - 1, count)) limit = limit ? minimum(limit, count) : count;
  }
  return limit;
}

class Tightener {
 public:
  explicit Tightener(const Schedule& schedule) : writers_(schedule.arrays.size()) {
    for (const Kernel& kernel : schedule.kernels) {
      for (const int array : arrays_written(kernel)) ++writers_[array];
    }
    for (const int output : schedule.outputs) needed_whole_.insert(output);
  }

  /// Goes from the last kernel to the first.
  void visit(Kernel& kernel) {
    const std::vector<int> written = arrays_written(kernel);
    written_later_.insert(written.begin(), written.end());
    const auto is_used_in_part = [&](int array) { return uses_.contains(array) && !needed_whole_.contains(array); };
    const bool is_plain = !kernel.body.is(Op::Foreign) && !kernel.copies;
    if (is_plain && (has_choices(kernel.body) || std::ranges::any_of(written, is_used_in_part))) {
      const UOp body = opened(kernel);
      std::optional<Chain> chain = Chain::of(body);
      if (!chain) {
        const UOp tightened = tighten(body);
        for (Result& result : kernel.results) result.is_whole = tightened == body || !is_used_in_part(result.array);
        return replace(kernel, body, tightened);
      }
      // Limits in terms of a piece mean nothing outside the chain.
      needed_whole_.insert(kernel.arrays.begin(), kernel.arrays.end());
      for (UOp& member : std::views::reverse(chain->members)) member = tighten(member);
      replace(kernel, body, chain->node());
      uses_.erase(uses_.begin(), uses_.lower_bound(0));
    }
    needed_whole_.insert(kernel.arrays.begin(), kernel.arrays.end());
  }

 private:
  void replace(Kernel& kernel, const UOp& body, const UOp& tightened) {
    for (const auto& [predicate, holds] : kernel.guard) needed_whole_.insert(predicate);
    if (tightened != body) close(kernel, tightened);
  }

  bool has_choices(const UOp& body) {
    const auto [entry, fresh] = has_choices_.try_emplace(body);
    if (fresh) entry->second = !choices_in(simplify(rewrite(body, compare_as_indices))).empty();
    return entry->second;
  }

  UOp tighten(const UOp& original) {
    const UOp body = shorten_parallel_loops(simplify(rewrite(original, compare_as_indices)));
    const UOpMap<UOps> conditions = conditions_of_use(body);
    for (const UOp& load : find_all(body, Op::Load)) {
      const int array = array_accessed(load);
      uses_[array].push_back({load[1], conditions.at(load)});
      if (conditions.at(load).empty() && array >= 0) needed_whole_.insert(array);
    }
    return shorten_reductions(body);
  }

  UOp shorten_parallel_loops(UOp body) const {
    UOpMap<UOp> shorter;
    for (const UOp& loop : find_all(body, Op::Loop)) {
      if (axis_of(loop).role != Role::parallel) continue;
      const UOps inside = find_all(loop, Op::Store);
      const UOp limit = inside.size() == 1 ? iterations_used(loop[0], inside[0]) : UOp();
      if (limit && is_ready(limit)) shorter[loop[0]] = limit;
    }
    for (const UOp& counter : find_all(body, Op::Range)) {
      if (shorter.contains(counter)) body = with_limit(body, counter, shorter[counter]);
    }
    return simplify(body);
  }

  /// Of a loop that runs along one axis of the array that it stores; null if it may be all.
  UOp iterations_used(const UOp& counter, const UOp& store) const {
    const int array = array_accessed(store);
    if (!uses_.contains(array) || needed_whole_.contains(array) || (array >= 0 && writers_[array] != 1)) return {};
    const UOp stride = simplify(instantiate(store[1], counter, index(1)) - instantiate(store[1], counter, index(0)));
    if (stride.axes().any() || simplify(floor_div(store[1], stride) % extent_of(counter)) != counter) return {};
    UOp limit;
    for (const Use& use : uses_.at(array)) {
      const UOp count = positions_used(use, stride, extent_of(counter));
      if (!count) return {};
      limit = limit ? maximum(limit, count) : count;
    }
    return limit;
  }

  /// Whether the arrays that the limit reads have their final values before the kernel in hand runs.
  bool is_ready(const UOp& limit) const {
    return std::ranges::none_of(find_all(limit, Op::Buffer), [&](const UOp& buffer) {
      return is_local(buffer) || written_later_.contains(buffer.as<Binding>().slot);
    });
  }

  // By array.
  std::vector<int> writers_;
  std::map<int, std::vector<Use>> uses_;
  std::set<int> needed_whole_, written_later_;
  UOpMap<bool> has_choices_;
};

}  // namespace

void tighten_loops(Schedule& schedule, const Target& target) {
  if (target.has_workgroups()) return;
  Tightener tightener(schedule);
  for (Kernel& kernel : schedule.kernels | std::views::drop(schedule.steady) | std::views::reverse)
    tightener.visit(kernel);
}

}  // namespace mind::schedule
