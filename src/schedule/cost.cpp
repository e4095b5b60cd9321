#include "schedule/cost.h"

#include <algorithm>

#include "uop/tensors.h"

namespace mind::schedule {
namespace {

using namespace uop;

constexpr double cost_of_a_byte = 2;
constexpr double cost_of_a_launch = 20'000;

double work_of(Op op) {
  switch (op) {
    case Op::Threefry:
    case Op::Pow: return 100;
    case Op::Sin:
    case Op::Cos: return 50;
    case Op::Exp:
    case Op::Expm1:
    case Op::Log:
    case Op::Tanh:
    case Op::Erf:
    case Op::FloorDiv:
    case Op::Mod: return 20;
    case Op::Div:
    case Op::Sqrt:
    case Op::Gather:
    case Op::Concat: return 6;
    default: return is_elementwise(op) ? 1 : 0;
  }
}

bool keeps_every_element_once(Op op) {
  return is_elementwise(op) || op == Op::Get || op == Op::Reshape || op == Op::Permute;
}

}  // namespace

double size_estimate(const UOp& node) {
  double size = 1;
  for (const UOp& extent : node.shape()) size *= static_cast<double>(extent.bounds().max);
  return std::max(size, 1.0);
}

UOpMap<Estimate> estimate(const UOps& order, const UOps& outputs) {
  UOpMap<int> consumers;
  for (const UOp& output : outputs) ++consumers[output];
  for (const UOp& node : order) {
    const auto sources = data_sources(node);
    for (auto source = sources.begin(); source != sources.end(); ++source) {
      if (std::find(sources.begin(), source, *source) == source) ++consumers[*source];
    }
  }

  UOpMap<Estimate> estimates;
  for (const UOp& node : order) {
    Estimate total{work_of(node.op())};
    if (node.is(Op::Reduce) || node.is(Op::Contract)) total.anchor = node;
    const bool from_memory = total.anchor || node.is(Op::Input) || node.is(Op::Scan) || node.is(Op::Scatter);
    if (from_memory) total.bytes_read = size_of(node.dtype());
    for (const UOp& source : from_memory ? std::span<const UOp>() : data_sources(node)) {
      // A source with other consumers is decided on its own, and counts here as if it were kept.
      const Estimate part = consumers[source] == 1 ? estimates[source] : Estimate{0, 1.0 * size_of(source.dtype())};
      const double share = std::min(1.0, size_estimate(source) / size_estimate(node));
      total.work += part.work * share;
      total.bytes_read += part.bytes_read * share;
      if (!total.anchor && share == 1 && keeps_every_element_once(node.op())) total.anchor = part.anchor;
    }
    estimates[node] = total;
  }
  return estimates;
}

bool cheaper_to_recompute(const UOp& node, const Estimate& estimate, double evaluations, size_t kernels) {
  // Repeated reads within one kernel are taken to come from cache.
  const double size = size_estimate(node), readers = static_cast<double>(kernels);
  const double reads = estimate.bytes_read * cost_of_a_byte, traffic = size_of(node.dtype()) * cost_of_a_byte;
  const double recomputed = evaluations * estimate.work + readers * size * reads;
  const double kept = size * (estimate.work + reads + traffic * (1 + readers)) + cost_of_a_launch;
  return recomputed <= kept;
}

}  // namespace mind::schedule
