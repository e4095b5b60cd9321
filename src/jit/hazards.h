// Which of a list of kernels have to wait for which.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "schedule/schedule.h"

namespace mind::exec {

/// Memory that a kernel touches, from `start` up to `end`.
struct Region {
  uint64_t start, end;
  bool written;
};
using Footprint = std::vector<Region>;

/// In an address space of the schedule's own, which holds for every run. `parameters` are what the kernel is given.
Footprint footprint_of(const schedule::Schedule& schedule, const schedule::Kernel& kernel,
                       std::span<const uop::UOp> parameters);

/// For each kernel, the fewest earlier ones that it must follow for the effect to be that of running all in turn.
std::vector<std::vector<size_t>> find_predecessors(std::span<const Footprint* const> kernels);

}  // namespace mind::exec
