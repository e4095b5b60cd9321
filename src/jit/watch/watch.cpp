#include "jit/watch/watch.h"

#include <algorithm>

#include "support/format.h"
#include "uop/chain.h"
#include "uop/rewrite.h"

namespace mind::exec {
namespace {

using namespace uop;

codegen::Cost cost_with(const Provenance::Kernel& kernel, std::span<const int64_t> symbols) {
  const auto varies = [](const UOp& symbol) { return symbol.contains(Op::Symbol); };
  if (kernel.body.is(Op::Foreign) || std::ranges::none_of(kernel.symbols, varies)) return kernel.cost;
  const auto fixed = [&](const UOp& node, UOps sources) {
    if (!node.is(Op::Symbol) || is_piece_index(node)) return node.with(std::move(sources));
    Variable narrow = node.as<Variable>();
    narrow.min = narrow.max = evaluate(kernel.symbols[narrow.slot], symbols);
    return make(Op::Symbol, {}, narrow);
  };
  return codegen::cost_of(transform(kernel.body, fixed, varies));
}

void print_launch(const ProfileReport::Kernel& launch) {
  const double nanoseconds = std::max(launch.seconds * 1e9, 1.0);
  print_debug(support::text("mind: {:<44} {:10.1f} us {:9.1f} GFLOP/s {:8.1f} GB/s\n", launch.name, nanoseconds / 1e3,
                            launch.flops / nanoseconds, launch.bytes / nanoseconds));
}

}  // namespace

Watch::Watch(const Provenance& provenance, device::Device& device, Context& context, const Arguments& arguments)
    : timings(context.explains() ? provenance.kernels.size() : 0),
      provenance_(provenance),
      device_(device),
      context_(context),
      arguments_(arguments) {
  if (context.inspects_values()) inspection_.emplace(provenance, device, context, arguments);
}

bool Watch::launch(size_t kernel, const std::function<bool()>& launch_kernel) {
  if (!context_.times_launches()) return launch_kernel();
  bool launched = false;
  const double start = context_.records().now(), seconds = device_.time([&] { launched = launch_kernel(); });
  if (!launched) return false;
  const Provenance::Kernel& about = provenance_.kernels[kernel];
  const ProfileReport::Kernel launch = describe(about, seconds);
  if (context_.debug() >= 1) print_launch(launch);
  if (context_.config().profile)
    context_.records().add_launch(launch, device_, about.on_matrix_unit, start, context_.stats().bytes_in_use);
  if (context_.explains()) timings[kernel] = launch;
  return true;
}

ProfileReport::Kernel Watch::describe(const Provenance::Kernel& kernel, double seconds) const {
  const codegen::Cost cost = cost_with(kernel, arguments_.symbols);
  return {kernel.name, device_.name(), kernel.modules, kernel.operations, 1, seconds, cost.flops, cost.bytes};
}

}  // namespace mind::exec
