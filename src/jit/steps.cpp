#include "jit/steps.h"

#include <algorithm>

#include "uop/build.h"
#include "uop/evaluate.h"
#include "uop/rewrite.h"

namespace mind::exec {

using namespace uop;

StepTables::StepTables(const schedule::Schedule& schedule, size_t input_count)
    : schedule_(schedule), input_count_(input_count), first_output_(schedule.arrays.size()) {
  for (size_t i = schedule.outputs.size(); i-- > 0;) first_output_[schedule.outputs[i]] = i;
}

Step StepTables::add(const schedule::Kernel& kernel, std::span<const UOp> parameters, const UOp& shards) {
  Step step{arguments.size(), parameters.size(), of_node(kernel, shards), kernel.copies};
  for (const UOp& parameter : parameters) arguments.push_back(of_node(kernel, parameter));
  most_slots = std::max(most_slots, parameters.size());
  for (const auto& [array, holds] : kernel.guard) {
    const auto [entry, fresh] = predicate_of_array_.try_emplace(array, predicates.size());
    if (fresh) predicates.push_back(of_array(array));
    step.guard.push_back({entry->second, holds});
  }
  return step;
}

Argument StepTables::of_array(int array) const {
  const schedule::Array& place = schedule_.arrays[array];
  if (place.offset) return {place.kept ? Argument::kept : Argument::arena, static_cast<uint64_t>(*place.offset)};
  const auto id = static_cast<size_t>(array);
  return id < input_count_ ? Argument{Argument::input, id} : Argument{Argument::output, first_output_[id]};
}

Argument StepTables::of_extent(const UOp& extent) {
  if (extent.is(Op::Const)) return {Argument::constant, extent.as<Literal>().bits};
  if (!extent.contains(Op::Symbol)) return {Argument::constant, static_cast<uint64_t>(evaluate(extent, {}))};
  const auto [entry, fresh] = place_of_extent_.try_emplace(extent, extents.size());
  if (fresh) extents.push_back(extent);
  return {Argument::extent, entry->second};
}

Argument StepTables::of_node(const schedule::Kernel& kernel, const UOp& node) {
  if (node.is(Op::Buffer)) return of_array(kernel.arrays[node.as<Binding>().slot]);
  if (node.is(Op::Number)) return {Argument::number, static_cast<uint64_t>(kernel.numbers[slot_of(node)])};
  const auto requested = [&](const UOp& part, UOps sources) {
    return part.is(Op::Symbol) ? kernel.symbols[part.as<Variable>().slot] : part.with(std::move(sources));
  };
  return of_extent(kernel.body.is(Op::Foreign) || !node.contains(Op::Symbol) ? node : transform(node, requested));
}

}  // namespace mind::exec
