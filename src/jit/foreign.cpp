#include "jit/foreign.h"

#include <algorithm>

#include "device/cpu/ffi.h"
#include "jit/kernel_cache.h"
#include "uop/evaluate.h"

namespace mind::exec {

using namespace uop;

ForeignCall::ForeignCall(const UOp& node, device::Device& device, Context& context) : grid_(node[0].sources()) {
  const Routine& routine = node.as<Routine>();
  if (routine.effect != 0) {
    kernel_ = device.load_effect(*reinterpret_cast<const support::Effect*>(routine.effect));  // NOLINT(*-int-to-ptr)
    return;
  }
  if (routine.source.empty()) {
    std::vector<DType> parameters;
    for (const Routine::Passing passing : routine.passing) {
      parameters.push_back(passing == Routine::Passing::value ? node[parameters.size() + 1].dtype() : u64);
    }
    kernel_ = device::cpu::make_ffi_kernel(routine.address, parameters);
    return;
  }
  const device::Source source{routine.name, routine.source};
  const Built built =
      build_kernels(device.source_backend(context.config().c_compiler), {&source, 1}, context.build_options());
  kernel_ = built.kernels[0];
  context.count_compilations(built.compiled);
}

bool ForeignCall::launch(std::span<const uint64_t> slots, std::span<const int64_t> symbols,
                         device::Channel* channel) const {
  const auto extent = [&](size_t position) { return evaluate(grid_[position], symbols); };
  const device::Grid grid{{extent(0), extent(1), extent(2)}, {extent(3), extent(4), extent(5)}, extent(6)};
  if (std::ranges::min(grid.workgroups) <= 0) return false;
  kernel_->launch({.slots = slots, .grid = &grid, .channel = channel});
  return true;
}

}  // namespace mind::exec
