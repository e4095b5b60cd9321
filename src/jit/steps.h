// How a schedule's kernels become launches: where a run finds each of their arguments. A plan runs these, and an
// ahead-of-time build writes them out.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "schedule/schedule.h"

namespace mind::exec {

struct Argument {
  enum Kind : uint8_t { arena, kept, input, output, number, constant, extent } kind;
  /// An offset in the arena or in the kept memory, the constant itself, or else a position in the list of its kind.
  uint64_t value;
};

/// A bool array, by its place among the predicates, and what it must hold.
struct Condition {
  size_t predicate;
  bool holds;
  bool operator==(const Condition&) const = default;
};

struct Step {
  /// A stretch of the list of arguments, so that a run reads that in order.
  size_t first_argument = 0, argument_count = 0;
  Argument shards = {Argument::constant, 1};
  /// As in schedule::Kernel.
  bool copies = false;
  std::vector<Condition> guard = {};
};

/// The lists that steps refer to. It needs the schedule's arrays and outputs for as long as it lives.
class StepTables {
 public:
  StepTables(const schedule::Schedule& schedule, size_t input_count);

  /// `parameters` and `shards` are in the kernel's own slots, and a user's kernel has the request's Symbols.
  Step add(const schedule::Kernel& kernel, std::span<const uop::UOp> parameters, const uop::UOp& shards);
  Argument of_array(int array) const;
  /// Of an expression in the request's Symbols.
  Argument of_extent(const uop::UOp& extent);
  /// The position of the array among the outputs, since one may be several.
  size_t first_output(int array) const { return first_output_[array]; }

  std::vector<Argument> arguments, predicates;
  uop::UOps extents;
  size_t most_slots = 0;

 private:
  Argument of_node(const schedule::Kernel& kernel, const uop::UOp& node);

  const schedule::Schedule& schedule_;
  size_t input_count_;
  std::vector<size_t> first_output_;
  std::map<int, size_t> predicate_of_array_;
  uop::UOpMap<size_t> place_of_extent_;
};

}  // namespace mind::exec
