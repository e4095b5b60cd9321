#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "schedule/memory.h"
#include "schedule/slots.h"
#include "uop/chain.h"
#include "uop/loops.h"
#include "uop/rewrite.h"

namespace mind::schedule {
namespace {

using namespace uop;

/// The Loads or Stores of the Buffer with this slot.
UOps accesses(const UOp& body, Op op, int64_t slot) {
  UOps found = find_all(body, op);
  std::erase_if(found, [&](const UOp& access) { return storage_of(access[0]).as<Binding>().slot != slot; });
  return found;
}

/// Kernels that write a donated output go last, and so does whatever depends on them.
void delay_updates(Schedule& schedule, const std::vector<Donation>& donations) {
  std::set<int> delayed;
  for (const Donation& donation : donations) delayed.insert(schedule.outputs[donation.output]);
  std::vector<Kernel> early, late;
  for (Kernel& kernel : schedule.kernels) {
    const bool waits = std::ranges::any_of(kernel.arrays, [&](int array) { return delayed.contains(array); });
    if (waits) std::ranges::copy(arrays_written(kernel), std::inserter(delayed, delayed.end()));
    (waits ? late : early).push_back(std::move(kernel));
  }
  std::ranges::move(late, std::back_inserter(early));
  schedule.kernels = std::move(early);
}

/// Succeeds if each iteration reads only the element that it then writes, and makes the kernel keep to that order.
bool alias(UOp& body, int64_t input_slot, int64_t output_slot) {
  const UOps stores = accesses(body, Op::Store, output_slot);
  UOps steps = accesses(body, Op::Load, input_slot);
  if (stores.size() != 1 || !accesses(body, Op::Load, output_slot).empty()) return false;
  const UOp& write = stores[0];
  const auto is_private = [&](const UOp& loop) {
    return axis_of(loop).role != Role::parallel || depends_on(write[1], loop[0]);
  };
  if (!std::ranges::all_of(steps, [&](const UOp& read) { return read[1] == write[1]; }) ||
      !std::ranges::all_of(find_all(body, Op::Loop), is_private)) {
    return false;
  }
  steps.push_back(write);
  UOpMap<UOp> marked;
  for (const UOp& access : steps) {
    Binding binding = access[0].as<Binding>();
    binding.aliased = true;
    marked[access[0]] = make(Op::Buffer, access[0].type(), access[0].sources(), binding);
  }
  body = substitute(substitute(body, {{write, group(steps)}}), marked);
  return true;
}

/// The member writes one of its results over a local that no later member reads, if it can.
void overwrite_a_local(std::span<UOp> members) {
  const UOps buffers = find_all(members[0], Op::Buffer);
  const auto slot = [](const UOp& buffer) { return buffer.as<Binding>().slot; };
  const UOp later = tuple({members.begin() + 1, members.end()});
  for (const UOp& input : buffers | std::views::filter(is_local)) {
    if (input.as<Binding>().written || !accesses(later, Op::Load, slot(input)).empty()) continue;
    for (const UOp& output : buffers | std::views::filter(is_local)) {
      const bool fits = output.as<Binding>().written && output.type() == input.type() && output[0] == input[0];
      if (!fits || !alias(members[0], slot(input), slot(output))) continue;
      for (UOp& member : members) {
        member = transform(member, [&](const UOp& node, UOps sources) {
          if (!node.is(Op::Buffer) || slot(node) != slot(output)) return node.with(std::move(sources));
          Binding binding = node.as<Binding>();
          binding.slot = slot(input);
          return make(Op::Buffer, node.type(), std::move(sources), binding);
        });
      }
      return;
    }
  }
}

}  // namespace

void elide_copies(Schedule& schedule, size_t input_count) {
  const std::vector<size_t> last_use = last_uses(schedule);
  const std::set<int> outputs(schedule.outputs.begin(), schedule.outputs.end());
  std::map<int, int> successors;
  std::vector<Kernel> kept;
  for (size_t position = 0; position < schedule.kernels.size(); ++position) {
    Kernel& kernel = schedule.kernels[position];
    const int from = kernel.copies ? kernel.arrays[0] : -1;
    if (from >= static_cast<int>(input_count) && !outputs.contains(from) && last_use[from] == position) {
      successors[from] = kernel.arrays[1];
    } else {
      kept.push_back(std::move(kernel));
    }
  }
  // A successor is younger, so going backwards finds the end of each chain.
  for (auto link = successors.rbegin(); link != successors.rend(); ++link) {
    if (successors.contains(link->second)) link->second = successors[link->second];
  }
  const auto rename = [&](int& array) { array = successors.contains(array) ? successors[array] : array; };
  for (Kernel& kernel : kept) {
    std::ranges::for_each(kernel.arrays, rename);
    for (auto& [predicate, holds] : kernel.guard) rename(predicate);
    for (Result& result : kernel.results) rename(result.array);
  }
  schedule.kernels = std::move(kept);
}

void plan_in_place(Schedule& schedule, std::vector<Donation> donations) {
  schedule.commit = schedule.kernels.size();
  // An effect is not held back for the sake of what it writes, as its transfer is to overlap with other work.
  for (const Kernel& kernel : schedule.kernels) {
    if (!kernel.body.is(Op::Foreign) || kernel.body.as<Routine>().effect == 0) continue;
    const auto written = arrays_written(kernel);
    std::erase_if(donations,
                  [&](const Donation& each) { return std::ranges::count(written, schedule.outputs[each.output]) > 0; });
  }
  if (donations.empty()) return;
  delay_updates(schedule, donations);
  const std::vector<size_t> last_use = last_uses(schedule);
  std::vector<std::optional<size_t>> writer(schedule.arrays.size());
  for (size_t kernel = schedule.kernels.size(); kernel-- > 0;) {  // the first counts: the others only change it
    for (const int array : arrays_written(schedule.kernels[kernel])) writer[array] = kernel;
  }
  std::set<int> taken(schedule.outputs.begin(), schedule.outputs.end());
  for (const auto [input, position] : donations) {
    const int output = schedule.outputs[position];
    Array& array = schedule.arrays[output];
    if (!writer[output] || array.donor || taken.contains(input) || last_use[input] > *writer[output]) continue;
    Kernel& kernel = schedule.kernels[*writer[output]];
    const auto slot = [&](int id) { return std::ranges::find(kernel.arrays, id) - kernel.arrays.begin(); };
    if (!alias(kernel.body, slot(input), slot(output))) continue;
    array.donor = input;
    taken.insert(input);
    schedule.commit = std::min(schedule.commit, *writer[output]);
  }
}

void overwrite_locals(Schedule& schedule) {
  for (Kernel& kernel : schedule.kernels) {
    std::optional<Chain> chain = Chain::of(kernel.body);
    if (!chain) continue;
    for (size_t i = 0; i < chain->members.size(); ++i) overwrite_a_local(std::span(chain->members).subspan(i));
    kernel.body = chain->node();
  }
}

}  // namespace mind::schedule
