// Slots of tiles in workgroup memory, which the last team of a workgroup fills while the others multiply.
#pragma once

#include "codegen/matrix/copy.h"

namespace mind::codegen {

/// Barriers whose phases are counted by position: position `p` is phase `p / count` of barrier `p % count`.
class Barriers {
 public:
  Barriers(Script& script, int64_t count, int64_t arrivals);

  uop::UOps at(const uop::UOp& position) const { return {memory_, position % count_}; }
  /// Until the phase of that position is over; or, if `before`, the phase before it.
  void await(const uop::UOp& position, bool before = false) const;
  /// Once for the warp.
  void arrive_as_warp(const uop::UOp& position) const;

 private:
  Script& script_;
  int64_t count_;
  uop::UOp memory_;
};

/// Two teams use the matrix unit in turn, and the first has the even turns.
void await_turn(Script& script, const uop::UOp& turn);
void pass_turn(Script& script, const uop::UOp& turn, const uop::UOp& turns);

/// Positions count up from 0, and each is filled once, and then read and released once.
class Ring {
 public:
  /// `readers` are the teams that read each position. With `notes`, each thread that fills may start copies beside the
  /// tiles.
  Ring(Script& script, const uop::Target& target, std::vector<TileCopy> copies, int64_t slots, int64_t readers,
       bool notes = false);

  int64_t slots() const { return slots_; }
  Tile tile(size_t number, const uop::UOp& position) const;
  /// Whether the copy engine fills all the tiles.
  bool is_mapped() const;

  /// With an origin for each tile.
  void fill(const uop::UOp& position, const std::vector<Origin>& origins, const Script::Steps& note = {}) const;
  /// Keeps the filling threads until their copies have landed.
  void drain(const uop::UOp& positions) const;

  void await(const uop::UOp& position) const;
  void release(const uop::UOp& position) const { empty_.arrive_as_warp(position); }

 private:
  bool has(TileCopy::Way way) const;
  bool awaits_threads() const { return notes_ || has(TileCopy::asynchronous); }
  int64_t arrivals() const;
  void start(TileCopy::Way way, const uop::UOp& position, const std::vector<Origin>& origins) const;

  Script& script_;
  std::vector<TileCopy> copies_;
  int64_t slots_;
  bool notes_;
  /// Whether the matrix unit reads memory in a way that barriers alone don't order.
  bool publishes_;
  Barriers full_, empty_;
  uop::UOps memories_;
};

/// Registers for each thread of a team that starts the copy engine, and of one that finds each run's address.
inline constexpr int64_t engine_registers = 40, copying_registers = 88;

/// Has the last team `fill` and the `readers` before it `read`, once the barriers are ready. Where the target can, the
/// readers get all registers but those `for_filling`.
void divide_roles(Script& script, const uop::Target& target, int64_t readers, int64_t for_filling,
                  const Script::Steps& fill, const Script::Steps& read);

}  // namespace mind::codegen
