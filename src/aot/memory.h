// Where a built program finds what a replay is given: its arguments, its weights and the tensors that it assigns.
#pragma once

#include <string>
#include <vector>

#include "jit/steps.h"
#include "support/hash.h"
#include "tensor/traced_program.h"

namespace mind::aot {

/// An offset from one of a run's bases, which templates/plan.h.in lists.
struct Place {
  enum Base : uint8_t { zero, weights, packed, arena, state, seed, draw, tensor, extent } base;
  uint64_t offset = 0;
  /// Which tensor of the call, or which extent.
  size_t number = 0;
  bool operator==(const Place&) const = default;
};

struct Copy {
  Place to, from;
  uop::UOp bytes;
};

/// Of every array. WebGPU asks for this much.
constexpr int64_t aligned(int64_t bytes) { return (bytes + 255) / 256 * 256; }

class Memory {
 public:
  /// Computes the weights that are still lazy. Throws TraceError for a program that assigns an input.
  Memory(const detail::TracedProgram& traced, const schedule::Schedule& schedule);

  Place place_of(exec::Argument argument) const;
  /// With a header that ties it to the code.
  std::string take_file(const support::Digest& build);
  size_t file_bytes() const { return file_.size(); }

  /// A session starts by copying the values that it assigns. A run ends by filling the outputs and the assigned tensors
  /// that no kernel wrote in place.
  std::vector<Copy> on_open, after_run;
  int64_t arena_bytes, state_bytes;
  bool checks_indices = false;

 private:
  Place store(std::span<const std::byte> bytes);
  Place place_input(detail::Origin origin);
  Place state_of(detail::Origin origin);
  Place take_from_arena(const uop::UOp& bytes);
  void place_outputs(const schedule::Schedule& schedule, size_t argument_count);

  const detail::Recording& recording_;
  std::string file_;
  std::vector<Place> inputs_, numbers_, outputs_;
  /// By position among the recording's tensors.
  std::map<size_t, Place> states_;
};

}  // namespace mind::aot
