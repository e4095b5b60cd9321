#include "codegen/opt/stage.h"

#include <algorithm>

#include "codegen/opt/analysis.h"
#include "uop/build.h"
#include "uop/infer.h"
#include "uop/loops.h"
#include "uop/polynomial.h"
#include "uop/rewrite.h"
#include "uop/simplify.h"

namespace mind::codegen {
namespace {

using namespace uop;

constexpr int64_t most_elements = 1 << 22;

/// Scratch with an element for each point of some axes, and loops of its own over those points.
class Tile {
 public:
  /// Leaves out the axes that `value` doesn't depend on.
  Tile(const UOp& kernel, const UOp& value, const Axes& axes, int first_new_axis, int64_t padding) {
    for (size_t i = 0; i < axes.size(); ++i) {
      const UOp binder = find_binder(kernel, axes[i]);
      if (!binder || !depends_on(value, binder[0])) continue;
      const UOp& counter = binder[0];
      const UOp extent = on_copy(extent_of(counter));
      // An extent may depend on the axes before it, whose loops are then outside its own.
      legal_ &= std::ranges::none_of(originals_, [&](const UOp& outer) { return depends_on(outer, counter); });
      originals_.push_back(counter);
      copies_.push_back(range({first_new_axis + static_cast<int>(i)}, extent));
      sizes_.push_back(index(std::max<int64_t>(extent.bounds().max, 1)));
      legal_ &= elements() <= most_elements;
      if (!legal_) return;
    }
    for (const UOp& counter : find_all(value, Op::Range)) {
      if (!depends_on(value, counter) || std::ranges::count(originals_, counter) > 0) continue;
      outside_.push_back(counter);
      legal_ &= on_copy(counter) == counter;  // else its extent depends on an axis of the tile
    }
    if (!sizes_.empty()) sizes_.back() = index(sizes_.back().bounds().max + padding);
  }

  bool is_legal() const { return legal_ && !copies_.empty(); }
  int64_t elements() const { return product_of(sizes_).bounds().max; }
  UOp copy_address() const { return flatten(copies_, sizes_); }
  UOp fill(const UOp& scratch, const UOp& value) const {
    return nest(copies_, {store(scratch, copy_address(), value, boolean(true))});
  }
  UOp read(const UOp& scratch, const UOp& effects) const {
    return load(make(Op::Stage, {scratch, group({effects})}), flatten(originals_, sizes_), boolean(true));
  }

  /// What `step` finds in the scratch. It names the loops around too, or an unrolled step's load would move out of
  /// them.
  UOp version(const UOp& scratch, const UOp& step) const { return make(Op::After, {scratch, step, tuple(outside_)}); }

  /// The node as the tile's own loops compute it.
  UOp on_copy(UOp node) const {
    for (size_t i = copies_.size(); i-- > 0;) node = instantiate(node, originals_[i], copies_[i]);
    return node;
  }

 private:
  UOps originals_, copies_, sizes_, outside_;
  bool legal_ = true;
};

/// `value`, read from a copy over `axes`. Null if that is illegal.
UOp copied(const UOp& value, const UOp& kernel, const StageFactor& request, int first_new_axis) {
  const Tile tile(kernel, value, request.axes, first_new_axis, request.padding);
  if (!tile.is_legal() || !find_all(value, Op::Stage).empty()) return {};
  const UOp scratch = new_scratch(kernel, value.dtype(), request.space, tile.elements(), request.slots);
  return tile.read(scratch, tile.fill(scratch, tile.on_copy(value)));
}

UOp with_factor(const UOp& kernel, const UOp& product, int factor, const UOp& value) {
  UOps sources = product.sources();
  sources[factor] = value;
  return substitute(kernel, {{product, product.with(sources)}});
}

AxisSet as_set(const Axes& axes) {
  AxisSet set;
  for (const int axis : axes) {
    if (axis >= 0) set.set(axis);
  }
  return set;
}

bool are_parallel(const Axes& axes, const UOp& kernel) {
  return std::ranges::all_of(axes, [&](int axis) {
    const UOp binder = find_binder(kernel, axis);
    return !binder || axis_of(binder).role == Role::parallel;
  });
}

}  // namespace

UOp new_scratch(const UOp& kernel, DType dtype, Space space, int64_t elements, int slots) {
  const int id = static_cast<int>(find_all(kernel, Op::Scratch).size());
  return make(Op::Scratch, dtype, {}, Allocation{id, space, elements, slots});
}

UOp stage(const StageFactor& request, const UOp& kernel, int first_new_axis) {
  const UOp product = find_product(kernel);
  const UOp copy = product ? copied(product[request.factor], kernel, request, first_new_axis) : product;
  return copy ? with_factor(kernel, product, request.factor, copy) : copy;
}

UOp stage(const StageResult& request, const UOp& kernel, int first_new_axis) {
  const UOps binders = binders_of(kernel);
  const auto sums = std::ranges::find_if(binders, [](const UOp& at) { return axis_of(at).role != Role::parallel; });
  if (!find_product(kernel) || !(*sums)[3].sources().empty() || !are_parallel(request.axes, kernel)) return {};
  const UOp result = get(*sums, 0), copy = copied(result, kernel, {0, request.axes}, first_new_axis);
  return copy ? substitute(kernel, {{result, copy}}) : copy;
}

UOp stage(const StageOffsets& request, const UOp& kernel, int first_new_axis) {
  const UOp product = find_product(kernel);
  if (!product || !product[request.factor].is(Op::Load)) return {};
  const UOp& factor = product[request.factor];
  const AxisSet moving = as_set(request.axes);
  const Polynomial address(factor[1]);
  const Polynomial part = address.select([&](const Monomial& term) { return (term.node().axes() & moving).any(); });
  if (!part.bounds().within(bounds_of(i32).min, bounds_of(i32).max)) return {};
  const UOp entry = copied(cast(part.node(), i32), kernel, {0, request.axes}, first_new_axis);
  if (!entry) return {};
  const UOp moved = load(factor[0], (address - part).node() + cast(entry, index_type), factor[2]);
  return with_factor(kernel, product, request.factor, moved);
}

UOp prefetch(const Prefetch& request, const UOp& kernel) {
  const UOp product = find_product(kernel);
  if (!product || !product[request.factor].is(Op::Load) || !product[request.factor][0].is(Op::Buffer)) return {};
  const UOp& factor = product[request.factor];
  const UOps loops = find_all(kernel, Op::Loop);
  const UOp& innermost = *std::ranges::find(loops, tuple({product}), [](const UOp& at) { return at[2]; });
  UOp start = factor[1], position = index(0);
  for (const int axis : request.fixed) {
    if (const UOp binder = find_binder(kernel, axis)) start = instantiate(start, binder[0], index(0));
  }
  for (const int axis : request.walking) {
    if (const UOp binder = find_binder(kernel, axis))
      position = position * extent_of(binder[0]).bounds().max + binder[0];
  }
  const UOp fetch = make(Op::Prefetch, {factor[0], start + request.distance + position * request.step});
  const auto is_around = [&](const UOp& counter) {
    return counter == innermost[0] ||
           (depends_on(innermost, counter) && counter == find_binder(kernel, id_of(counter))[0]);
  };
  if (!std::ranges::all_of(find_all(fetch, Op::Range), is_around)) return {};
  return substitute(kernel, {{innermost, innermost.with({innermost[0], innermost[1], innermost[2], group({fetch})})}});
}

UOp stage(const StageSums& request, const UOp& kernel, int first_new_axis) {
  const UOp sums = find_binder(kernel, request.axis);
  if (!sums || !sums.is(Op::Loop) || sums[1].sources().size() != 1 || !sums[3].sources().empty() ||
      !sums[1][0].is(Op::Const) || extent_of(sums[0]).bounds().min < 1 || !are_parallel(request.axes, kernel) ||
      !find_all(sums, Op::Stage).empty()) {
    return {};
  }
  const Tile tile(kernel, sums, request.axes, first_new_axis, 0);
  const UOp &step = sums[0], &initial = sums[1][0];
  if (!tile.is_legal() || tile.on_copy(step) != step) return {};
  const UOp scratch = new_scratch(kernel, initial.dtype(), Space::thread, tile.elements(), 1);
  const UOp started = step > 0;
  const UOp so_far = where(started, load(tile.version(scratch, step), tile.copy_address(), started), initial);
  const UOp next = instantiate(tile.on_copy(sums[2][0]), step, step, {so_far});
  return substitute(kernel, {{get(sums, 0), tile.read(scratch, loop(step, {}, {}, {tile.fill(scratch, next)}))}});
}

}  // namespace mind::codegen
