#include "schedule/chain.h"

#include <algorithm>
#include <map>
#include <numeric>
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

constexpr size_t most_members = 8;
/// How far apart members may lie in the order of kernels. It keeps the search linear.
constexpr size_t widest_span = 48;
/// Each piece reads again a factor that they share, so it must use each element of it this often.
constexpr int64_t least_reuse = 48;
constexpr int64_t longest_run = 1024;

/// The pieces are the iterations of the outermost `depth` loops, with those of the last taken `run` at a time.
struct Cut {
  size_t depth;
  int64_t run;
};

/// The parallel loops that hold all of a kernel, outermost first.
UOps outer_loops(const UOp& body) {
  UOps loops;
  for (UOp effects = body; effects.is(Op::Group) && effects.sources().size() == 1; effects = loops.back()[3]) {
    if (!effects[0].is(Op::Loop) || axis_of(effects[0]).role != Role::parallel) break;
    loops.push_back(effects[0]);
  }
  return loops;
}

/// The Fma that a product repeats, or null.
UOp product_in(const UOp& body) {
  for (const UOp& loop : find_all(body, Op::Loop)) {
    if (axis_of(loop).role == Role::product && loop[2][0].is(Op::Fma)) return loop[2][0];
  }
  return {};
}

/// One piece of a kernel, and how many there are along each axis.
std::pair<UOp, UOps> piece_of(const UOp& body, Cut cut) {
  UOps loops = outer_loops(body), extents;
  loops.resize(cut.depth);
  UOp piece = loops.back()[3];
  for (const UOp& outer : loops) {
    const int64_t run = outer == loops.back() ? cut.run : 1;
    const UOp &counter = outer[0], count = simplify(ceil_div(extent_of(counter), run));
    const UOp first = piece_index(static_cast<int>(extents.size()), count) * run;
    const UOp within = run == 1 ? index(0) : counter.with({minimum(extent_of(counter) - first, run)});
    piece = instantiate(piece, counter, first + within);
    if (run > 1) piece = group({nest({within}, piece.sources())});
    extents.push_back(count);
  }
  return {simplify(piece), extents};
}

/// Of the loops with these ids.
int64_t iterations_along(const UOp& root, const AxisSet& axes) {
  int64_t count = 1;
  for (const UOp& counter : find_all(root, Op::Range))
    count *= axes[id_of(counter)] ? extent_of(counter).bounds().max : 1;
  return count;
}

/// Whether reading a factor again for each piece would cost more than an intermediate of `elements` in cache saves.
/// One that all pieces share would else be packed just once.
bool rereads_too_much(const UOp& piece, size_t depth, int64_t elements, const Target& target) {
  const UOp product = product_in(piece);
  for (size_t side = 0; product && side < 2; ++side) {
    const UOp &factor = product[side], &other = product[1 - side];
    const auto moves = static_cast<size_t>(std::ranges::count_if(find_all(factor, Op::Symbol), is_piece_index));
    const int64_t cached = target.level2_bytes / 2 / size_of(factor.dtype());
    const int64_t most = moves > 0 ? 4 * elements : std::clamp(cached, elements, 2 * elements);
    const int64_t reuse = iterations_along(other, other.axes() & ~factor.axes());
    if (moves < depth && (reuse < least_reuse || iterations_along(factor, factor.axes()) > most)) return true;
  }
  return false;
}

/// Beyond the cache a chain saves no time. It still saves memory, if its intermediates dwarf its results.
bool saves_time_or_memory(const Chain& chain, const Target& target) {
  int64_t local = 0, result = 0;
  for (const UOp& buffer : find_all(chain.node(), Op::Buffer)) {
    int64_t& most = is_local(buffer) ? local : result;
    if (buffer.as<Binding>().written) most = std::max(most, buffer[0].bounds().max * size_of(buffer.dtype()));
  }
  return local <= target.level2_bytes / 2 || local >= 6 * (result / product_of(chain.extents).bounds().max);
}

/// A symbolic extent may well be far below its bound.
bool keeps_cores_busy(const UOps& extents, int64_t cores) {
  int64_t pieces = 1;
  for (const UOp& extent : extents) pieces *= std::max({extent.bounds().min, extent.bounds().max / 8, int64_t{1}});
  return 10 * pieces >= 7 * ((pieces + cores - 1) / cores * cores);
}

/// Where the pieces of an array lie.
struct Slab {
  UOp start, size;

  /// `address` is that of the array's only Store.
  Slab(const UOp& address, const UOps& indices, const UOps& extents) {
    const auto offset_of = [&](int64_t piece) {
      UOpMap<UOp> values;
      for (const UOp& counter : find_all(address, Op::Range)) values[counter] = index(0);
      for (const UOp& each : indices) values[each] = index(each == indices.back() ? piece : 0);
      return substitute(address, values);
    };
    size = simplify(offset_of(1) - offset_of(0));
    start = simplify(flatten(indices, extents) * size);
  }

  bool holds(const UOp& access) const {
    const Polynomial offset = Polynomial(access[1]) - Polynomial(start);
    const UOp& mask = access.sources().back();
    return size.axes().none() && is_negative_given(Polynomial(-1) - offset, mask) &&
           is_negative_given(offset - Polynomial(size), mask);
  }
};

class Chainer {
 public:
  Chainer(Schedule& schedule, const Target& target)
      : schedule_(schedule), target_(target), users_(schedule.arrays.size()), order_(schedule.kernels.size()) {
    std::iota(order_.begin(), order_.end(), 0);
    position_ = order_;
    std::vector<int> writers(schedule.arrays.size());
    for (const Kernel& kernel : schedule.kernels) {
      for (const int array : kernel.arrays) users_[array].insert(written_.size());
      for (const int array : written_.emplace_back(arrays_written(kernel))) ++writers[array];
    }
    for (size_t kernel = 0; kernel < written_.size(); ++kernel) {
      const auto is_plain = [&](int array) { return writers[array] == 1 && !schedule.arrays[array].donor; };
      const bool free = std::ranges::all_of(written_[kernel], is_plain) && !schedule.kernels[kernel].copies;
      depths_.push_back(free && kernel >= schedule.steady ? outer_loops(schedule.kernels[kernel].body).size() : 0);
    }
    for (size_t array = 0; array < writers.size(); ++array) {
      const Array& held = schedule.arrays[array];
      const bool large = held.elements.bounds().max > 2 * target.level1_bytes / size_of(held.dtype);
      if (writers[array] == 1) private_.insert(static_cast<int>(array));
      if (writers[array] == 1 && large) large_.insert(static_cast<int>(array));
    }
    for (const int output : schedule.outputs) private_.erase(output), large_.erase(output);
  }

  /// The finest pieces come first, as a coarser chain could take their kernels.
  void run() {
    for (size_t depth = depths_.empty() ? 0 : std::ranges::max(depths_); depth > 0; --depth) {
      for (const int array : large_) grow_from(array, depth);
    }
    std::vector<Kernel> kernels;
    std::optional<size_t> commit;
    for (const size_t kernel : order_) {
      if (!schedule_.kernels[kernel].body) continue;
      const auto is_donated = [&](int array) { return schedule_.arrays[array].donor.has_value(); };
      if (!commit && std::ranges::any_of(written_[kernel], is_donated)) commit = kernels.size();
      kernels.push_back(std::move(schedule_.kernels[kernel]));
    }
    schedule_.commit = commit.value_or(kernels.size());
    schedule_.kernels = std::move(kernels);
  }

 private:
  using Kernels = std::set<size_t>;

  struct Candidate {
    Kernels members;
    /// The other kernels between them that must wait for them.
    Kernels followers;
    Chain chain;
  };

  void grow_from(int seed, size_t depth) {
    Cut cut{depth, 1};
    std::optional<Candidate> best = candidate(users_[seed], seed, cut);
    while (!best && cut.run < longest_run && is_worth_runs(seed, depth)) {
      cut.run *= 2;
      best = candidate(users_[seed], seed, cut);
    }
    if (!best || !product_in(best->chain.node())) return;
    for (Kernels known; std::exchange(known, best->members) != best->members;) {
      for (const size_t member : known) {
        for (const int array : schedule_.kernels[member].arrays) {
          if (!large_.contains(array) || std::ranges::includes(best->members, users_[array])) continue;
          Kernels more = best->members;
          more.insert(users_[array].begin(), users_[array].end());
          if (auto longer = candidate(more, seed, cut)) best = std::move(longer);
        }
      }
    }
    if (saves_time_or_memory(best->chain, target_)) accept(*best);
  }

  /// Whether pieces with one loop fewer would be far beyond the cache.
  bool is_worth_runs(int seed, size_t depth) const {
    if (users_[seed].empty() || depths_[*users_[seed].begin()] < depth) return false;
    const UOps loops = outer_loops(schedule_.kernels[*users_[seed].begin()].body);
    int64_t elements = schedule_.arrays[seed].elements.bounds().max;
    for (const UOp& outer : std::span(loops).first(depth - 1)) elements /= extent_of(outer[0]).bounds().max;
    return elements > 4 * target_.level2_bytes / size_of(schedule_.arrays[seed].dtype);
  }

  /// An output shares the memory of its donor.
  bool conflict(size_t one, size_t other) const {
    const auto touches_results = [&](size_t user, size_t writer) {
      return std::ranges::any_of(written_[writer], [&](int array) {
        return users_[array].contains(user) || users_[schedule_.arrays[array].donor.value_or(array)].contains(user);
      });
    };
    return touches_results(one, other) || touches_results(other, one);
  }

  /// From the first of the kernels to the last.
  std::span<size_t> span_of(const Kernels& kernels) {
    const auto [first, last] = std::ranges::minmax(kernels, {}, [&](size_t kernel) { return position_[kernel]; });
    return std::span(order_).subspan(position_[first], position_[last] - position_[first] + 1);
  }

  /// With those that they lead to, going through `sequence`.
  Kernels reached_from(const Kernels& kernels, const auto& sequence) const {
    Kernels reached;
    for (const size_t kernel : sequence) {
      const auto leads_here = [&](size_t earlier) { return conflict(earlier, kernel); };
      if (kernels.contains(kernel) || std::ranges::any_of(reached, leads_here)) reached.insert(kernel);
    }
    return reached;
  }

  /// A chain of these kernels and of all that must run between them, if that is legal and likely to pay.
  std::optional<Candidate> candidate(const Kernels& wanted, int seed, Cut cut) {
    const auto is_deep = [&](size_t kernel) { return depths_[kernel] >= cut.depth; };
    if (wanted.size() < 2 || !std::ranges::all_of(wanted, is_deep)) return std::nullopt;
    const std::span<size_t> span = span_of(wanted);
    if (span.size() > widest_span) return std::nullopt;
    Candidate result;
    const Kernels before = reached_from(wanted, std::views::reverse(span));
    for (const size_t kernel : reached_from(wanted, span)) {
      (before.contains(kernel) ? result.members : result.followers).insert(kernel);
    }
    if (result.members.size() > most_members || !std::ranges::all_of(result.members, is_deep)) return std::nullopt;
    for (const size_t kernel : span) {
      if (!result.members.contains(kernel)) continue;
      if (schedule_.kernels[kernel].guard != schedule_.kernels[span[0]].guard) return std::nullopt;
      if (!append_piece(result.chain, schedule_.kernels[kernel], seed, cut)) return std::nullopt;
    }
    return localize(result) ? std::optional(result) : std::nullopt;
  }

  bool append_piece(Chain& chain, const Kernel& kernel, int seed, Cut cut) const {
    const auto [piece, extents] = piece_of(opened(kernel), cut);
    if (chain.members.empty()) chain.extents = extents;
    chain.members.push_back(piece);
    const int64_t elements = schedule_.arrays[seed].elements.bounds().max / product_of(extents).bounds().max;
    const bool has_long_loops = elements >= target_.level1_bytes / 32;
    return extents == chain.extents && has_long_loops && keeps_cores_busy(extents, target_.processors) &&
           !rereads_too_much(piece, cut.depth, elements, target_);
  }

  /// Succeeds if each piece reads only its own part of what the chain writes. What nothing else reads becomes local.
  bool localize(Candidate& candidate) const {
    Chain& chain = candidate.chain;
    UOps indices, accesses = find_all(chain.node(), Op::Store);
    for (const UOp& extent : chain.extents) indices.push_back(piece_index(static_cast<int>(indices.size()), extent));
    std::map<int, Slab> slabs;
    for (const UOp& store : accesses) slabs.try_emplace(array_accessed(store), store[1], indices, chain.extents);
    const UOps loads = find_all(chain.node(), Op::Load);
    accesses.insert(accesses.end(), loads.begin(), loads.end());
    std::map<int, int> local_slots;
    for (const auto& [array, slab] : slabs) {
      const auto is_this = [&, id = array](const UOp& access) { return array_accessed(access) == id; };
      if (std::ranges::none_of(loads, is_this)) continue;
      for (const UOp& access : accesses | std::views::filter(is_this)) {
        if (!slab.holds(access)) return false;
      }
      if (private_.contains(array) && std::ranges::includes(candidate.members, users_[array])) local_slots[array] = 0;
    }
    int slot = 0;  // in the order of the stores, so that equal chains are the same node
    for (const UOp& access : accesses) {
      const auto local = local_slots.find(array_accessed(access));
      if (local != local_slots.end() && local->second == 0) local->second = --slot;
    }
    chain = *Chain::of(simplify(transform(chain.node(), [&](const UOp& node, UOps sources) {
      const bool accesses_memory = node.is(Op::Load) || node.is(Op::Store);
      if (accesses_memory && local_slots.contains(array_accessed(node))) {
        const Slab& slab = slabs.at(array_accessed(node));
        const Binding binding{local_slots[array_accessed(node)], node.is(Op::Store)};
        sources[0] = make(Op::Buffer, node[0].type(), {slab.size}, binding);
        sources[1] = sources[1] - slab.start;
      }
      return node.with(std::move(sources));
    })));
    return true;
  }

  /// The chain takes the place of one member, and the others are left empty.
  void accept(const Candidate& candidate) {
    const std::span<size_t> span = span_of(candidate.members);
    const size_t first = position_[span[0]], heir = span[0];
    std::ranges::sort(span, {}, [&](size_t kernel) {
      return std::tuple(candidate.followers.contains(kernel), candidate.members.contains(kernel), position_[kernel]);
    });
    for (size_t i = 0; i < span.size(); ++i) position_[span[i]] = first + i;
    std::vector<Result> results;
    for (const size_t member : candidate.members) {
      std::ranges::copy(schedule_.kernels[member].results, std::back_inserter(results));
      for (const int array : schedule_.kernels[member].arrays) users_[array].erase(member);
      schedule_.kernels[member].body = {};
      written_[member].clear();
      depths_[member] = 0;
    }
    close(schedule_.kernels[heir], candidate.chain.node());
    written_[heir] = arrays_written(schedule_.kernels[heir]);
    std::erase_if(results, [&](const Result& result) { return std::ranges::count(written_[heir], result.array) == 0; });
    schedule_.kernels[heir].results = std::move(results);
    for (const int array : schedule_.kernels[heir].arrays) users_[array].insert(heir);
  }

  Schedule& schedule_;
  const Target& target_;
  std::vector<Kernels> users_;  // by array
  /// The intermediates that one kernel writes, and those of them that are worth a chain.
  std::set<int> private_, large_;
  /// The kernels as they run, and where each is in that order.
  std::vector<size_t> order_, position_;
  std::vector<std::vector<int>> written_;
  /// How many of each kernel's loops a chain may take.
  std::vector<size_t> depths_;
};

}  // namespace

void form_chains(Schedule& schedule, const Target& target) {
  if (!target.has_workgroups()) Chainer(schedule, target).run();
}

}  // namespace mind::schedule
