#include "jit/hazards.h"

#include <algorithm>
#include <functional>

namespace mind::exec {
namespace {

bool conflict(const Footprint& first, const Footprint& second) {
  return std::ranges::any_of(first, [&](const Region& a) {
    return std::ranges::any_of(
        second, [&](const Region& b) { return (a.written || b.written) && a.start < b.end && b.start < a.end; });
  });
}

/// The arena, the kept memory, and then a byte for each input or output. An output is where its donor is.
Region region_of(const schedule::Schedule& schedule, int id, bool written) {
  const schedule::Array& array = schedule.arrays[id];
  if (!array.offset) {
    const uint64_t place = schedule.arena_bytes + schedule.kept_bytes + array.donor.value_or(id);
    return {place, place + 1, written};
  }
  const uint64_t start = (array.kept ? schedule.arena_bytes : 0) + *array.offset;
  return {start, start + array.elements.bounds().max * uop::size_of(array.dtype), written};
}

}  // namespace

Footprint footprint_of(const schedule::Schedule& schedule, const schedule::Kernel& kernel,
                       std::span<const uop::UOp> parameters) {
  Footprint footprint;
  for (const uop::UOp& parameter : parameters) {
    if (!parameter.is(uop::Op::Buffer)) continue;
    const auto& binding = parameter.as<uop::Binding>();
    footprint.push_back(region_of(schedule, kernel.arrays[binding.slot], binding.written));
  }
  return footprint;
}

std::vector<std::vector<size_t>> find_predecessors(std::span<const Footprint* const> kernels) {
  std::vector<std::vector<size_t>> predecessors(kernels.size());
  // For each kernel, a bit for each that it follows, directly or not.
  std::vector ancestors(kernels.size(), std::vector<uint64_t>(kernels.size() / 64 + 1));
  for (size_t kernel = 0; kernel < kernels.size(); ++kernel) {
    std::vector<uint64_t>& known = ancestors[kernel];
    for (size_t earlier = kernel; earlier-- > 0;) {
      const uint64_t bit = uint64_t{1} << earlier % 64;
      if ((known[earlier / 64] & bit) != 0 || !conflict(*kernels[earlier], *kernels[kernel])) continue;
      predecessors[kernel].push_back(earlier);
      std::ranges::transform(known, ancestors[earlier], known.begin(), std::bit_or());
      known[earlier / 64] |= bit;
    }
  }
  return predecessors;
}

}  // namespace mind::exec
