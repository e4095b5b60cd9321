#include <algorithm>

#include "codegen/lower/passes.h"
#include "uop/build.h"
#include "uop/loops.h"
#include "uop/rewrite.h"
#include "uop/simplify.h"

namespace mind::codegen {
namespace {

using namespace uop;

const Allocation& allocation_of(const UOp& memory) { return storage_of(memory).as<Allocation>(); }

/// Threads share workgroup memory, so they wait for each other around it. A thread's own needs nothing.
UOp fence(const UOp& stage) {
  return allocation_of(stage).space == Space::workgroup ? make(Op::Barrier, {}) : group({});
}

/// Sends the accesses of `from` to one slot of `to`.
UOp redirect(const UOp& root, const UOp& from, const UOp& to, const UOp& slot) {
  return transform(root, [&](const UOp& node, UOps sources) {
    if ((node.is(Op::Load) || node.is(Op::Store)) && node[0] == from) {
      sources[0] = to;
      sources[1] = sources[1] + slot * allocation_of(from).elements;
    }
    return node.with(std::move(sources));
  });
}

/// The stages with two slots that each iteration of a product fills anew, by straight-line code. Every run of the loop
/// needs a first fill of its own, so a stage must depend on all the loops around it.
UOps pipelined_stages(const UOp& loop) {
  UOps stages = axis_of(loop).role == Role::product ? find_all(loop[2], Op::Stage) : UOps();
  AxisSet outside = loop.axes();
  outside.set(axis_of(loop).id);
  std::erase_if(stages, [&](const UOp& stage) {
    return allocation_of(stage).slots < 2 || stage.axes() != outside || !find_all(stage, Op::Loop).empty();
  });
  return stages;
}

/// The loop over chunks, if it is the only one around the product's, and each chunk's first step has the first slot.
UOp chunk_around(const UOp& whole) {
  if (whole.axes().count() != 1 || integer_of(extent_of(whole[0])).value_or(1) % 2 != 0) return {};
  const UOps counters = find_all(whole, Op::Range);
  const auto chunk = std::ranges::find_if(counters, [&](const UOp& counter) { return depends_on(whole, counter); });
  return chunk->as<Axis>().role == Role::ordered ? *chunk : UOp();
}

/// The fill for the loop's first step, and that for the step after each.
std::pair<UOp, UOp> first_and_next(const UOp& fill, const UOp& step, const UOp& chunk) {
  const UOp& steps = extent_of(step);
  if (!chunk) {
    const UOp guarded = guard(fill, step, step < steps);
    return {instantiate(guarded, step, index(0)), instantiate(guarded, step, step + 1)};
  }
  const UOp guarded = guard(fill, chunk, chunk < extent_of(chunk));
  return {substitute(guarded, {{chunk, index(0)}, {step, index(0)}}),
          substitute(guarded, {{chunk, chunk + floor_div(step + 1, steps)}, {step, (step + 1) % steps}})};
}

/// An iteration starts the loads for the next, computes from its own slot while they are in flight, and then puts them
/// in the other slot. One barrier is then enough. It follows the loads, which an assembler would otherwise put off to
/// save registers. A loop that is `alone` runs on from one chunk into the next.
UOp pipeline(const UOp& whole, bool alone, UOpSet& done) {
  UOps stages = pipelined_stages(whole);
  std::erase_if(stages,
                [&](const UOp& stage) { return !done.insert(stage).second; });  // one first fill serves one loop
  if (stages.empty()) return {};
  const UOp& step = whole[0];
  UOps fills;
  for (const UOp& stage : stages) fills.push_back(redirect(stage[1], stage[0], stage[0], step % 2));
  const auto [first_fill, next_fill] = first_and_next(group(fills), step, alone ? chunk_around(whole) : UOp());
  const UOp first = group({fence(stages[0]), first_fill}), ahead = simplify(next_fill);

  UOp next = whole[2];
  for (const UOp& stage : stages) {
    next = redirect(next, stage, make(Op::After, {make(Op::After, {stage[0], first}), step}), step % 2);
  }
  const UOp steps = group({group(find_all(ahead, Op::Load)), fence(stages[0]), group(next.sources()), ahead});
  return whole.with({step, whole[1], next, steps});
}

}  // namespace

UOp lower_stages(const UOp& kernel, const Target&) {
  UOpSet done;
  const bool alone = find_all(kernel, Op::Loop).size() == 2;
  const UOp pipelined =
      replace_binders(kernel, Mode::serial, [&](const UOp& loop) { return pipeline(loop, alone, done); });
  // Peeling can leave several stages on one scratch, and they may be live together.
  int id = 0;
  for (const UOp& scratch : find_all(pipelined, Op::Scratch)) id = std::max(id, scratch.as<Allocation>().id + 1);
  return simplify(transform(pipelined, [&](const UOp& node, UOps sources) {
    if (!node.is(Op::Stage)) return node.with(std::move(sources));
    const Allocation& old = allocation_of(node);
    const UOp scratch = make(Op::Scratch, node.type(), {}, Allocation{id++, old.space, old.elements});
    const UOp fill = substitute(sources[1], {{sources[0], scratch}});
    const UOp earlier_reads = node.axes().any() ? fence(node) : group({});
    return make(Op::After, {scratch, group({earlier_reads, fill, fence(node)})});
  }));
}

}  // namespace mind::codegen
