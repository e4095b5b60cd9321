#include "codegen/chain.h"

#include <algorithm>
#include <map>

#include "codegen/lower/passes.h"
#include "uop/loops.h"
#include "uop/rewrite.h"

namespace mind::codegen {
namespace {

using namespace uop;

/// No member has an axis with this id.
constexpr int piece_axis = AxisSet().size() - 1;

UOp unsharded(const UOp& kernel) {
  return replace_binders(kernel, Mode::shard, [](const UOp& whole) {
    const UOp counter = range({id_of(whole[0])}, extent_of(whole[0]));
    return loop(counter, {}, {}, instantiate(whole[3], whole[0], counter).sources());
  });
}

/// One core, whose cache also holds the locals, and about as much of what they are made from.
Target target_of_members(const Chain& chain, Target target) {
  int64_t bytes = 0;
  for (const UOp& buffer : find_all(chain.node(), Op::Buffer)) {
    if (is_local(buffer)) bytes = std::max(bytes, buffer[0].bounds().max * size_of(buffer.dtype()));
  }
  target.processors = 1;
  target.level2_bytes = std::max(target.level2_bytes - 2 * bytes, target.level2_bytes / 8);
  return target;
}

/// A lowered loop over one core's pieces, which holds only a Tuple of their indices. The last axis is taken from both
/// ends in turn, so where the work grows along it, as under a causal mask, neighbours still make equal shares.
UOp loop_over_pieces(const UOps& extents, const Target& target) {
  const UOp counter = range({piece_axis, Role::parallel, Mode::shard}, product_of(extents));
  UOps indices = unflatten(counter, extents);
  const UOp half = floor_div(indices.back(), 2);
  indices.back() = where(indices.back() % 2 < 1, maximum(extents.back() - 1 - half, 0), half);
  return legalize(distribute(group({nest({counter}, {tuple(indices)})}), target), target)[0];
}

}  // namespace

Transformer optimize_members(const UOp& kernel, const Target& target, const Optimizer& optimize) {
  std::optional<Chain> chain = Chain::of(kernel);
  if (!chain) return optimize(kernel, target);
  const Target one_core = target_of_members(*chain, target);
  for (UOp& member : chain->members) member = unsharded(optimize(member, one_core).kernel());
  return Transformer(chain->node());
}

UOp join_members(const Chain& chain, const Target& target) {
  const UOp pieces = loop_over_pieces(chain.extents, target);
  // What one member writes, the later ones read through the same memory. Each sees a version of its own for each piece,
  // so no load leaves the loop, or stands for that of another member.
  int scratch_count = 0;
  std::map<int, UOp> written;
  for (const UOp& buffer : find_all(chain.node(), Op::Buffer)) {
    if (!buffer.as<Binding>().written || written.contains(buffer.as<Binding>().slot)) continue;
    const Allocation allocation{scratch_count++, Space::thread, buffer[0].bounds().max};
    written[buffer.as<Binding>().slot] = is_local(buffer) ? make(Op::Scratch, buffer.type(), {}, allocation) : buffer;
  }
  UOps effects;
  for (const UOp& member : chain.members) {
    effects.push_back(transform(member, [&](const UOp& node, UOps sources) {
      if (is_piece_index(node)) return pieces[3][0][node.as<Variable>().slot];
      if (node.is(Op::Buffer) && written.contains(node.as<Binding>().slot)) {
        return make(Op::After, {written[node.as<Binding>().slot], pieces[0], index(std::ssize(effects))});
      }
      if (!node.is(Op::Scratch)) return node.with(std::move(sources));
      Allocation own = node.as<Allocation>();
      own.id = scratch_count++;
      return make(Op::Scratch, node.type(), {}, own);
    }));
  }
  return group({loop(pieces[0], {}, {}, effects)});
}

}  // namespace mind::codegen
