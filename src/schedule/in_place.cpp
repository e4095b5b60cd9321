#include <algorithm>
#include <map>
#include <set>

#include "schedule/memory.h"
#include "schedule/slots.h"
#include "uop/loops.h"
#include "uop/rewrite.h"

namespace mind::schedule {
namespace {

using namespace uop;

/// The Loads or Stores of `array`.
UOps accesses(const Kernel& kernel, Op op, int array) {
  UOps found = find_all(kernel.body, op);
  std::erase_if(found,
                [&](const UOp& access) { return kernel.arrays[storage_of(access[0]).as<Binding>().slot] != array; });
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
bool alias(Kernel& kernel, int input, int output) {
  const UOps stores = accesses(kernel, Op::Store, output);
  UOps steps = accesses(kernel, Op::Load, input);
  if (stores.size() != 1 || !accesses(kernel, Op::Load, output).empty()) return false;
  const UOp& write = stores[0];
  const auto is_private = [&](const UOp& loop) {
    return axis_of(loop).role != Role::parallel || depends_on(write[1], loop[0]);
  };
  if (!std::ranges::all_of(steps, [&](const UOp& read) { return read[1] == write[1]; }) ||
      !std::ranges::all_of(find_all(kernel.body, Op::Loop), is_private)) {
    return false;
  }
  steps.push_back(write);
  UOpMap<UOp> marked;
  for (const UOp& access : steps) {
    Binding binding = access[0].as<Binding>();
    binding.aliased = true;
    marked[access[0]] = make(Op::Buffer, access[0].type(), access[0].sources(), binding);
  }
  kernel.body = substitute(substitute(kernel.body, {{write, group(steps)}}), marked);
  return true;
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
  }
  schedule.kernels = std::move(kept);
}

void plan_in_place(Schedule& schedule, const std::vector<Donation>& donations) {
  schedule.commit = schedule.kernels.size();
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
    if (!alias(schedule.kernels[*writer[output]], input, output)) continue;
    array.donor = input;
    taken.insert(input);
    schedule.commit = std::min(schedule.commit, *writer[output]);
  }
}

}  // namespace mind::schedule
