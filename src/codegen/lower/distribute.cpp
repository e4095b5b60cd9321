#include <algorithm>

#include "codegen/lower/passes.h"
#include "uop/build.h"
#include "uop/loops.h"
#include "uop/rewrite.h"

namespace mind::codegen {
namespace {

using namespace uop;

UOp place(Position::Kind kind, int64_t max) { return make(Op::Place, {}, Position{kind, max}); }

/// Each core runs its own stretch of the loop.
UOp share_among_cores(const UOp& whole) {
  const UOp &total = extent_of(whole[0]), core = place(Position::core_id, most_cores - 1);
  const auto boundary = [&](const UOp& number) { return total * number / place(Position::core_count, most_cores); };
  const UOp stop = minimum(boundary(core + 1), total);
  const UOp counter = make(Op::Range, {stop, boundary(core)}, Axis{axis_of(whole).id});
  return loop(counter, {}, {}, instantiate(whole[3], whole[0], counter).sources());
}

/// A team is the threads that have the same y. This is the thread's own, once that axis is bound.
UOp team_of(const UOp& kernel) {
  for (const UOp& position : find_all(kernel, Op::Place)) {
    if (position.as<Position>().kind == Position::thread_y) return position;
  }
  return index(0);
}

/// Where in its subgroup a team starts, as a wide subgroup holds several.
UOp first_lane(const UOp& team, const UOp& thread, const Target& target) {
  const int64_t width = thread.bounds().max + 1;
  return width == target.subgroup_size ? index(0) : team * width % target.subgroup_size;
}

/// A butterfly across a team. The first thread ends with the right order of operands, and tells the others.
UOps shuffle_tree(const UOp& combiner, UOps values, const UOp& thread, const UOp& first) {
  const auto from = [&](const UOp& lane) {
    UOps theirs;
    for (const UOp& value : values) theirs.push_back(make(Op::Shuffle, {value, first + lane}));
    return theirs;
  };
  for (int64_t stride = (thread.bounds().max + 1) / 2; stride > 0; stride /= 2) {
    values = combine(combiner, values, from(thread ^ stride));
  }
  return from(index(0));
}

/// A butterfly through a `row` of workgroup memory. A thread that `speaks` for a `member` puts its value there.
UOps exchange_tree(const UOp& combiner, const UOps& values, const UOp& row, const UOp& member, const UOp& speaks) {
  // The padding puts the rows in different banks.
  const int64_t count = member.bounds().max + 1, pitch = count + (count >= 8 && row.bounds().max > 0 ? 4 : 0);
  const int64_t elements = (row.bounds().max + 1) * pitch;
  std::vector<UOps> all(count);
  for (const UOp& value : values) {
    const DType stored = value.dtype() == bool_ ? u8 : value.dtype();
    const UOp scratch = make(Op::Scratch, stored, {}, Allocation{0, Space::workgroup, elements});
    const UOp fill = store(scratch, row * pitch + member, cast(value, stored), speaks);
    const UOp stage = make(Op::Stage, {scratch, group({fill})});
    for (int64_t i = 0; i < count; ++i) {
      all[i].push_back(cast(load(stage, row * pitch + i, boolean(true)), value.dtype()));
    }
  }
  return butterfly(combiner, all);
}

/// Across the teams. Each x has a butterfly of its own if the values differ along x, and else the first speaks for all.
UOps join_down(const UOp& combiner, const UOps& values, const UOp& position, const UOp& kernel) {
  int64_t width = 1;
  for (const UOp& counter : find_all(kernel, Op::Range)) {
    if (counter.as<Axis>().mode != Mode::thread_x) continue;
    if (depends_on(tuple(values), counter)) return exchange_tree(combiner, values, counter, position, boolean(true));
    width = extent_of(counter).bounds().max;
  }
  return exchange_tree(combiner, values, index(0), position, place(Position::thread_x, width - 1) < 1);
}

UOps join_threads(const UOp& combiner, const UOps& values, const UOp& position, const UOp& kernel,
                  const Target& target) {
  if (position.as<Position>().kind == Position::thread_y) return join_down(combiner, values, position, kernel);
  const UOp team = team_of(kernel);
  if (target.has_shuffles) return shuffle_tree(combiner, values, position, first_lane(team, position, target));
  return exchange_tree(combiner, values, team, position, boolean(true));
}

/// What all threads compute alike, one of them stores. A scatter into one element has one address too, but its mask
/// picks the thread.
UOp store_once(const UOp& kernel, const UOp& thread) {
  const auto differs = [&](const UOp& value) {
    const auto is_own = [](const UOp& node) { return !node.is(Op::Shuffle) && !node.is(Op::Stage); };
    return std::ranges::count(topological_order(value, is_own), thread) > 0;
  };
  return transform(kernel, [&](const UOp& node, UOps sources) {
    if (node.is(Op::Store) && storage_of(node[0]).is(Op::Buffer) && !differs(tuple({node[1], node[3]}))) {
      sources.back() = sources.back() & (thread < 1);
    }
    return node.with(std::move(sources));
  });
}

UOp bind_to_grid(const UOp& kernel, Mode mode, Position::Kind kind, const Target& target) {
  UOp position;
  const UOp bound = replace_binders(kernel, mode, [&](const UOp& binder) {
    position = place(kind, extent_of(binder[0]).bounds().max - 1);
    UOp body = instantiate(binder.sources().back(), binder[0], position);
    return binder.is(Op::Loop) ? body : tuple(join_threads(binder[1], body.sources(), position, kernel, target));
  });
  return position && kind != Position::block ? store_once(bound, position) : bound;
}

}  // namespace

UOp distribute(const UOp& kernel, const Target& target) {
  if (!target.has_workgroups()) return replace_binders(kernel, Mode::shard, share_among_cores);
  const UOp blocks = bind_to_grid(kernel, Mode::shard, Position::block, target);
  const UOp teams = bind_to_grid(blocks, Mode::thread_y, Position::thread_y, target);
  return bind_to_grid(teams, Mode::thread_x, Position::thread_x, target);
}

}  // namespace mind::codegen
