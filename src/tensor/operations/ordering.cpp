// A merge sort in which each element of a pass finds its own source by bisection (the merge path), so that nothing is
// scattered and nothing is sequential. Short runs are sorted first, by counting.
#include "tensor/operations/ordering.h"

#include <bit>
#include <cmath>

#include "tensor/composite.h"
#include "tensor/operations/movement.h"
#include "tensor/operations/reduction.h"
#include "tensor/promotion.h"
#include "uop/build.h"
#include "uop/infer.h"
#include "uop/simplify.h"
#include "uop/tensors.h"

namespace mind::detail {
namespace {

using namespace uop;

/// The length of the first runs, and of the stretches of a merge that share most of their search.
constexpr int64_t short_run = 32;
constexpr int position_bits = 32;

/// An argument of the kernel even in a trace, so that all passes of a sort are one kernel.
UOp argument(int64_t value, device::Device& device) {
  auto cell = new_cell(device);
  cell->number = static_cast<Bits>(value);
  return value_of(std::move(cell), i64, {});
}

UOp greatest_key(const UOp& keys) { return constant(keys.dtype(), bounds_of(keys.dtype()).max); }

/// A length that is one short run, or a whole number of them.
UOp in_whole_runs(const UOp& length) {
  return length.bounds().max <= short_run ? length : simplify(ceil_div(length, short_run) * short_run);
}

UOp row_counts(const UOp& x) { return reduce(combiner_of(Op::Add, i64), {x}, {Order::sequential})[0]; }

/// Of each `group` neighbours, and then of the rest, apart: padding them instead would put a mask on every load.
UOp minima_of(const UOp& keys, int64_t group) {
  const auto least = [&](const UOp& start, const UOp& groups, const UOp& size) {
    const UOp part = reshape_axis(slice(keys, 1, start, groups * size), 1, {groups, size});
    return reduce(combiner_of(Op::Min, keys.dtype()), {part})[0];
  };
  const UOp &length = keys.shape()[1], whole = floor_div(length, group);
  return make(Op::Concat, {least(index(0), whole, index(group)), least(whole * group, index(1), length % group)},
              Along{1});
}

/// Sorts positions in the rows of a table, by their keys and then by themselves, so that no two are equal. Those past
/// the end come last. What it moves is an item: a position, below its key where both fit into 64 bits.
class Sorter {
 public:
  Sorter(const UOp& keys, device::Device& device)
      : table_(pad(keys, 1, index(0), index(1), greatest_key(keys))),
        packs_(keys.dtype() == i32 && keys.shape()[1].bounds().max < bounds_of(i32).max / 2),
        device_(device) {}

  /// The positions in a row differ, and come `in_whole_runs`.
  UOp sorted(const UOp& chosen) const {
    UOp items = sorted_runs(packs_ ? cast(pick(table_, chosen), i64) * (int64_t{1} << position_bits) + chosen : chosen);
    for (int64_t width = short_run; width < chosen.shape()[1].bounds().max; width *= 2) items = merged(items, width);
    return packs_ ? items & ((int64_t{1} << position_bits) - 1) : items;
  }

 private:
  /// Compares items with themselves, once each side has been arranged.
  template <class Left, class Right>
  UOp precedes(const UOp& a, const UOp& b, Left left, Right right) const {
    UOp by_item = left(a) < right(b);
    if (packs_) return by_item;
    const UOp key_a = left(pick(table_, a)), key_b = right(pick(table_, b));
    return where(equal(key_a, key_b), by_item, key_a < key_b);
  }

  UOp precedes(const UOp& a, const UOp& b) const { return precedes(a, b, std::identity(), std::identity()); }

  UOp sorted_runs(const UOp& items) const {
    const UOp &rows = items.shape()[0], &length = items.shape()[1], one = index(1);
    const bool single = length.bounds().max <= short_run;
    const UOp run = single ? length : index(short_run), runs = single ? one : simplify(floor_div(length, short_run));
    const UOps pairs{rows, runs, run, run};
    const auto across = [&](const UOp& x) { return broadcast(reshape(x, {rows, runs, one, run}), pairs); };
    const auto down = [&](const UOp& x) { return broadcast(reshape(x, {rows, runs, run, one}), pairs); };
    const UOp ranks = row_counts(cast(precedes(items, items, across, down), i64));
    return reshape(row_counts(where(equal(across(ranks), positions(pairs, 2, i64)), across(items), 0)), items.shape());
  }

  /// Joins each two neighbouring runs of `width`.
  UOp merged(const UOp& items, int64_t width) const {
    const UOp run = argument(width, device_), pair_mask = argument(-2 * width, device_);
    const UOp length = cast(items.shape()[1], i64);
    // With `place` elements of the result made, the first run is next read at some i, and the second at `sum` - i.
    struct Path {
      UOp middle, end, sum, low, high;
    };
    const auto path_at = [&](const UOp& place) {
      const UOp start = place & pair_mask, middle = minimum(start + run, length), end = minimum(middle + run, length);
      const UOp sum = middle + place;
      return Path{middle, end, sum, maximum(start, sum - end), minimum(place, middle)};
    };
    const auto search = [&](const Path& path, const UOp& from, int64_t reach) {
      return bisect(from, path.high, reach,
                    [&](const UOp& i) { return precedes(pick(items, i - 1), pick(items, path.sum - i)); });
    };

    const UOps stretches{items.shape()[0], simplify(floor_div(items.shape()[1], short_run))};
    const Path coarse = path_at(positions(stretches, 1, i64) * short_run);
    const UOp from = search(coarse, coarse.low, items.shape()[1].bounds().max / 2);
    const Path fine = path_at(positions(items.shape(), 1, i64));
    const UOp spread = repeated("sort", from, 1, index(short_run), Repeat::elements);
    const UOp i = search(fine, maximum(fine.low, spread), short_run - 1), j = fine.sum - i;
    const UOp first = pick(items, i), second = pick(items, j);
    return where((i < fine.middle) & ((j >= fine.end) | precedes(first, second)), first, second);
  }

  UOp table_;
  bool packs_;
  device::Device& device_;
};

}  // namespace

UOp sort_keys(const UOp& x) {
  const DType dtype = size_of(x.dtype()) == 8 ? i64 : i32;
  const Interval range = bounds_of(dtype);
  if (x.dtype() == u32 || x.dtype() == u64) return bitcast(x, dtype) ^ range.min;
  if (!is_float(x.dtype())) return cast(x, dtype);
  const UOp wide = cast(x, widened(x.dtype())), magnitude = bitcast(wide, dtype) & range.max;
  return named("sort_keys", where(is_nan(wide), range.max, where(wide < 0, -magnitude, magnitude)), {wide});
}

UOp order_of(const UOp& keys, const UOp& count, device::Device& device) {
  const UOp &rows = keys.shape()[0], &length = keys.shape()[1];
  const int64_t longest = length.bounds().max, wanted = std::max<int64_t>(count.bounds().max, 1);
  const auto first = [&](const UOp& order) { return named("order", slice(order, 1, index(0), count), {keys}); };
  // The least `count` lie in the `count` groups whose own least are least. At this size of a group, there are as many
  // groups as there are elements in that many of them, so that the two short sorts are the same kernels.
  const int64_t for_each_wanted = (longest - 1) / wanted + 1;
  const auto group = static_cast<int64_t>(std::ceil(std::sqrt(static_cast<double>(for_each_wanted))));
  if (group < 4 || longest <= 2 * short_run) {
    return first(Sorter(keys, device).sorted(positions({rows, in_whole_runs(length)}, 1, i64)));
  }
  const UOp slots = positions({rows, in_whole_runs(index(wanted * group))}, 1, i64);
  const UOp leaders = Sorter(minima_of(keys, group), device).sorted(slots);
  return first(Sorter(keys, device).sorted(pick(leaders, slots / group) * group + binary(Op::Rem, slots, group)));
}

UOp bisect(UOp low, const UOp& high, int64_t reach, const std::function<UOp(const UOp&)>& holds) {
  for (auto step = static_cast<int64_t>(std::bit_floor<uint64_t>(reach)); step > 0; step /= 2) {
    const UOp next = minimum(low + step, high);
    low = where(holds(next), next, low);
  }
  return low;
}

}  // namespace mind::detail
