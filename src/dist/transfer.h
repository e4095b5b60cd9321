// One collective on its way through the network, in memory of its own.
#pragma once

#include <chrono>

#include "dist/call.h"
#include "dist/network.h"

namespace mind::dist {

/// The ranks first compare their calls. A reduction then sends each share to its rank, which combines the shares in the
/// order of the ranks; an all-reduce gathers those.
class Transfer {
 public:
  /// Copies the parts' data. `memory` is only there to be reused.
  Transfer(Call call, Network& network, std::vector<Block> memory);

  /// Does what it can without waiting, and returns whether it is complete. Throws Error if the ranks disagree.
  bool advance();
  /// Whether other ranks have yet to come.
  bool is_waiting_for_ranks() const { return stage_ == Stage::comparing; }
  /// Copies the result to the parts, and gives up its memory.
  std::vector<Block> deliver(const std::vector<Part>& results);

  const Call& call() const { return call_; }
  /// When it became the first in line.
  std::chrono::steady_clock::time_point start() const { return start_; }

 private:
  enum class Stage : uint8_t { unstarted, comparing, explaining, scattering, gathering, complete };

  std::span<Block> shares(size_t half = 0) {
    return std::span(memory_).subspan(half * share_ * network_.size, share_ * network_.size);
  }
  std::byte* share(int rank) { return reinterpret_cast<std::byte*>(memory_.data() + rank * share_); }
  Stage begin_next_stage();
  Stage begin_to_move_data();
  void gather_notes(std::string_view own, size_t blocks);
  std::string note_of(int rank) const;
  /// The first whose note is not that of rank 0; or else 0.
  int first_dissenter() const;

  Call call_;
  Network& network_;
  /// A share for each rank, of `share_` blocks; for a reduction, as many again to receive.
  std::vector<Block> memory_, notes_;
  size_t share_ = 0;
  Stage stage_ = Stage::unstarted;
  std::chrono::steady_clock::time_point start_;
};

}  // namespace mind::dist
