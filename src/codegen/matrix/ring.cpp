#include "codegen/matrix/ring.h"

#include <algorithm>

namespace mind::codegen {

using namespace uop;

Barriers::Barriers(Script& script, int64_t count, int64_t arrivals)
    : script_(script), count_(count), memory_(script.scratch(u64, Space::workgroup, count)) {
  script.when((script.team() < 1) & (script.member() < count),
              [&] { script.run({Intrinsic::init_barrier}, {memory_, script.member() % count, index(arrivals)}); });
}

void Barriers::await(const UOp& position, bool before) const {
  script_.run({Intrinsic::await_phase},
              {memory_, position % count_, (floor_div(position, count_) + (before ? 1 : 0)) % 2});
}

void Barriers::arrive_as_warp(const UOp& position) const {
  script_.run({Intrinsic::sync_subgroup});
  script_.when(script_.lane() < 1, [&] { script_.run({Intrinsic::arrive}, at(position)); });
}

void await_turn(Script& script, const UOp& turn) {
  // The assembler cannot tell that this loop runs once, and so keeps the arithmetic that comes before it there.
  script.repeat(where(turn > 0, maximum(script.team(), 1), 0),
                [&](const UOp& /*once*/) { script.run({Intrinsic::meet}, {turn % 2 + 1, index(2 * team_threads)}); });
}

void pass_turn(Script& script, const UOp& turn, const UOp& turns) {
  script.when(turn + 1 < turns,
              [&] { script.run({Intrinsic::pass_by}, {(turn + 1) % 2 + 1, index(2 * team_threads)}); });
}

Ring::Ring(Script& script, const Target& target, std::vector<TileCopy> copies, int64_t slots, int64_t readers,
           bool notes)
    : script_(script),
      copies_(std::move(copies)),
      slots_(slots),
      notes_(notes),
      publishes_(target.matrix_unit == Target::MatrixUnit::warpgroup),
      full_(script, slots, arrivals()),
      empty_(script, slots, readers * team_threads / warp_threads) {
  for (const TileCopy& copy : copies_) {
    memories_.push_back(
        script.scratch(copy.shape().dtype, Space::workgroup, slots * copy.shape().elements(), tile_alignment));
  }
}

bool Ring::has(TileCopy::Way way) const { return std::ranges::count(copies_, way, &TileCopy::way) > 0; }

bool Ring::is_mapped() const {
  return std::ranges::count(copies_, TileCopy::mapped, &TileCopy::way) == std::ssize(copies_);
}

int64_t Ring::arrivals() const {
  return has(TileCopy::mapped) + (awaits_threads() + has(TileCopy::computed)) * team_threads;
}

Tile Ring::tile(size_t number, const UOp& position) const {
  Tile tile = copies_[number].shape();
  tile.memory = memories_[number], tile.start = position % slots_ * tile.elements();
  return tile;
}

void Ring::start(TileCopy::Way way, const UOp& position, const std::vector<Origin>& origins) const {
  for (size_t i = 0; i < copies_.size(); ++i) {
    if (copies_[i].way() == way) copies_[i].start(script_, tile(i, position), origins[i], full_.at(position));
  }
}

void Ring::fill(const UOp& position, const std::vector<Origin>& origins, const Script::Steps& note) const {
  const UOps full = full_.at(position);
  int64_t mapped_bytes = 0;
  for (const TileCopy& copy : copies_) mapped_bytes += copy.way() == TileCopy::mapped ? copy.shape().bytes() : 0;
  const bool alone = is_mapped() && !notes_;
  if (!alone) empty_.await(position, true);
  script_.when(boolean(mapped_bytes > 0) & (script_.member() < 1), [&] {
    if (alone) empty_.await(position, true);
    script_.run({Intrinsic::arrive_for_bytes}, {full[0], full[1], index(mapped_bytes)});
    start(TileCopy::mapped, position, origins);
  });
  if (awaits_threads()) {
    start(TileCopy::asynchronous, position, origins);
    if (notes_) note();
    script_.run({Intrinsic::arrive_after_copies}, full);
  }
  if (has(TileCopy::computed)) {
    start(TileCopy::computed, position, origins);
    if (publishes_) script_.run({Intrinsic::publish});
    script_.run({Intrinsic::arrive}, full);
  }
}

void Ring::drain(const UOp& positions) const {
  if (awaits_threads()) full_.await(positions + (slots_ - 1), true);
}

void Ring::await(const UOp& position) const {
  full_.await(position);
  if (publishes_ && has(TileCopy::asynchronous)) script_.run({Intrinsic::publish});
}

void divide_roles(Script& script, const Target& target, int64_t readers, int64_t for_filling, const Script::Steps& fill,
                  const Script::Steps& read) {
  const bool by_groups = target.matrix_unit == Target::MatrixUnit::warpgroup;
  if (by_groups) script.run({Intrinsic::publish});
  script.add(make(Op::Barrier, {}));
  // Three teams begin with 168 for each thread, and fewer with the most that a thread can have.
  constexpr int64_t all_registers = 3 * 168;
  const auto with_registers = [&](Intrinsic::Kind change, int64_t count, const Script::Steps& steps) {
    return [=, &script] {
      if (by_groups && readers == 2) script.run({change}, {index(count)});
      steps();
    };
  };
  script.when(script.team() < readers,
              with_registers(Intrinsic::claim_registers, (all_registers - for_filling) / 2, read),
              with_registers(Intrinsic::yield_registers, for_filling, fill));
}

}  // namespace mind::codegen
