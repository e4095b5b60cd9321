#include <algorithm>

#include "schedule/memory.h"
#include "schedule/slots.h"
#include "uop/rewrite.h"

namespace mind::schedule {
namespace {

using namespace uop;

/// Of anything but packed weights. A large value is better made again than held for good.
constexpr int64_t most_kept_bytes = 256 << 10;

int array_of(const Kernel& kernel, const UOp& buffer) { return kernel.arrays[buffer.as<Binding>().slot]; }

UOp with_steady_buffers(const Kernel& kernel, const std::vector<bool>& steady) {
  UOpMap<UOp> marked;
  for (const UOp& buffer : find_all(kernel.body, Op::Buffer)) {
    Binding binding = buffer.as<Binding>();
    binding.steady = steady[array_of(kernel, buffer)];
    marked[buffer] = make(Op::Buffer, buffer.type(), buffer.sources(), binding);
  }
  return substitute(kernel.body, marked);
}

}  // namespace

void keep_steady_work(Schedule& schedule, const std::vector<int>& weights) {
  if (weights.empty()) return;
  std::vector<bool> steady(schedule.arrays.size()), packed(schedule.arrays.size());
  for (const int input : weights) steady[input] = true;
  std::vector<int> writers(schedule.arrays.size());  // the caller counts as one
  for (const int output : schedule.outputs) ++writers[output];
  for (const Kernel& kernel : schedule.kernels) {
    for (const int array : arrays_written(kernel)) ++writers[array];
  }
  const auto can_keep = [&](int id) {
    const Array& array = schedule.arrays[id];
    return writers[id] == 1 && (array.kept || array.elements.bounds().max <= most_kept_bytes / size_of(array.dtype));
  };

  std::vector<Kernel> once, always;
  for (Kernel& kernel : schedule.kernels) {
    const std::vector<int> written = arrays_written(kernel);
    const auto is_settled = [&](int array) {
      return std::ranges::count(written, array) > 0 ? can_keep(array) : bool(steady[array]);
    };
    const bool settled = !kernel.body.is(Op::Foreign) && kernel.guard.empty() && kernel.numbers.empty() &&
                         kernel.symbols.empty() && std::ranges::all_of(kernel.arrays, is_settled);
    for (const int array : written) {
      packed[array] = settled && schedule.arrays[array].kept;
      steady[array] = schedule.arrays[array].kept = settled;
    }
    if (std::ranges::any_of(kernel.arrays, [&](int array) { return packed[array]; }) && !settled) {
      kernel.body = with_steady_buffers(kernel, packed);
    }
    (settled ? once : always).push_back(std::move(kernel));
  }
  schedule.steady = once.size();
  std::ranges::move(always, std::back_inserter(once));
  schedule.kernels = std::move(once);
}

}  // namespace mind::schedule
