#include "schedule/cost.h"

#include <algorithm>
#include <optional>

#include "uop/build.h"
#include "uop/tensors.h"

namespace mind::schedule {
namespace {

using namespace uop;

constexpr double cost_of_a_byte_on_a_cpu = 3, cost_of_a_byte_on_a_gpu = 8;
constexpr double cost_of_a_launch = 20'000;
/// Dividing an index, and loading lane by lane.
constexpr double work_of_a_gather = 30;
constexpr int widest_diamond = 64;

bool keeps_every_element_once(Op op) {
  return is_elementwise(op) || op == Op::Get || op == Op::Reshape || op == Op::Permute;
}

/// A node that every use of another leads through, so that the two are computed together or not at all.
struct Owner {
  size_t position;  // in the order
  /// Whether only elementwise nodes of the same shape lie between, as between x and x * sigmoid(x).
  bool elementwise;
};
using Owners = std::vector<std::optional<Owner>>;

/// Where two consumers' elementwise paths meet, if they do so soon.
std::optional<Owner> meet(const Owners& owners, Owner one, Owner other) {
  if (!one.elementwise || !other.elementwise) return std::nullopt;
  for (int steps = 0; one.position != other.position; ++steps) {
    Owner& behind = one.position < other.position ? one : other;
    const std::optional<Owner>& next = owners[behind.position];
    if (!next || !next->elementwise || steps == widest_diamond) return std::nullopt;
    behind = *next;
  }
  return one;
}

/// Immediate post-dominators, as far as they matter here.
Owners find_owners(const UOps& order, const UOpMap<size_t>& positions, const UOps& outputs) {
  Owners owners(order.size());
  std::vector<bool> used(order.size());
  for (const UOp& output : outputs) used[positions.at(output)] = true;
  for (size_t position = order.size(); position-- > 0;) {
    const UOp& node = order[position];
    for (const UOp& source : data_sources(node)) {
      const size_t at = positions.at(source);
      const Owner consumer{position, is_elementwise(node.op()) && source.shape() == node.shape()};
      std::optional<Owner>& owner = owners[at];
      owner = !used[at] ? consumer : owner ? meet(owners, *owner, consumer) : std::nullopt;
      used[at] = true;
    }
  }
  return owners;
}

bool joins_axes(const UOp& node) {
  const auto long_axes = [](const UOp& x) { return x.rank() - std::ranges::count(x.shape(), index(1)); };
  return node.is(Op::Reshape) && long_axes(node) < long_axes(node[0]);
}

bool reads_from_memory(Op op) {
  return op == Op::Input || op == Op::Reduce || op == Op::Contract || op == Op::Scan || op == Op::Scatter ||
         op == Op::Foreign || op == Op::Attend;
}

bool is_positional(const UOp& node, const UOpMap<Estimate>& estimates) {
  const auto is_position = [&](const UOp& x) { return x.dtype() != bool_ && estimates.at(x).positional; };
  if (node.is(Op::Less)) return is_position(node[0]);
  if (node.dtype() != i64) return node.dtype() == index_type;
  const bool linear = node.is(Op::Add) || node.is(Op::Sub) || node.is(Op::Mul) || node.is(Op::Max) || node.is(Op::Min);
  return (linear || node.is(Op::Cast) || node.is(Op::Const) || is_view(node.op())) &&
         std::ranges::all_of(data_sources(node), is_position);
}

/// A simple function of one tensor will be computed from that tensor, and so needs no other memory.
const Node* origin_of(const UOp& node, const UOpMap<Estimate>& estimates) {
  const Estimate& own = estimates.at(node);
  const bool is_simple = is_elementwise(node.op()) && !own.anchor && own.work < work_of(Op::Exp) &&
                         own.bytes_read - own.repeated_bytes < 2 * own.source_bytes;
  return is_simple ? own.source : node.get();
}

/// Adds what `part` costs to the estimate for the node that owns it.
void include(Estimate& total, const UOp& node, const Estimate& part, const UOp& owned) {
  const double share = std::min(1.0, size_estimate(owned) / size_estimate(node));
  total.work += part.work * share;
  total.bytes_read += part.bytes_read * share;
  total.repeated_bytes += part.repeated_bytes * share;
  if (share == 1 && part.source != nullptr && keeps_every_element_once(node.op())) {
    if (total.source == part.source) total.repeated_bytes += part.source_bytes;
    if (total.source == nullptr) total.source = part.source, total.source_bytes = part.source_bytes;
  }
  total.strided |= part.strided;
  if (!total.anchor && share == 1 && keeps_every_element_once(node.op())) total.anchor = part.anchor;
}

}  // namespace

double work_of(Op op) {
  switch (op) {
    case Op::Threefry:
    case Op::Pow: return 100;
    case Op::Sin:
    case Op::Cos:
    case Op::Tan:
    case Op::Erfc: return 50;
    case Op::Div:
    case Op::Sqrt:
    case Op::Gather:
    case Op::Concat: return 6;
    default: return !is_elementwise(op) ? 0 : op >= Op::Exp ? 20 : 1;  // from Exp on, each is a long expansion
  }
}

double size_estimate(const UOp& node) {
  double size = 1;
  for (const UOp& extent : node.shape()) size *= static_cast<double>(extent.bounds().max);
  return std::max(size, 1.0);
}

UOpMap<Estimate> estimate(const UOps& order, const UOps& outputs) {
  UOpMap<size_t> positions;
  for (const UOp& node : order) positions.emplace(node, positions.size());
  const Owners owners = find_owners(order, positions, outputs);

  UOpMap<Estimate> estimates;
  for (size_t position = 0; position < order.size(); ++position) {
    const UOp& node = order[position];
    Estimate& total = estimates[node];  // it holds the nodes that this one owns already
    if (reads_from_memory(node.op())) {
      const bool anchors = node.is(Op::Reduce) || node.is(Op::Contract);
      total = {.bytes_read = 1.0 * size_of(node.dtype()), .anchor = anchors ? node : UOp()};
    } else {
      // A source that nothing owns is decided on its own, and counts here as if it were kept.
      for (const UOp& source : data_sources(node)) {
        if (owners[positions[source]]) continue;
        const double bytes = size_of(source.dtype());
        include(total, node, {.bytes_read = bytes, .source = origin_of(source, estimates), .source_bytes = bytes},
                source);
      }
      total.work += work_of(node.op()) + (total.strided && joins_axes(node) ? work_of_a_gather : 0);
      total.strided |= is_view(node.op()) && !node.is(Op::Reshape) && size_estimate(node[0]) > 1;
    }
    total.positional = is_positional(node, estimates);
    if (const auto& owner = owners[position]) {
      include(estimates[order[owner->position]], order[owner->position], total, node);
    }
  }
  return estimates;
}

bool cheaper_to_recompute(const UOp& node, const Estimate& estimate, double evaluations, size_t kernels,
                          const Target& target) {
  if (estimate.positional) return true;
  const double cost_of_a_byte = target.has_workgroups() ? cost_of_a_byte_on_a_gpu : cost_of_a_byte_on_a_cpu;
  // Repeated reads within one kernel are taken to come from cache.
  const double size = size_estimate(node), readers = static_cast<double>(kernels);
  const double bytes_read = estimate.bytes_read - (target.has_workgroups() ? estimate.repeated_bytes : 0);
  const double reads = bytes_read * cost_of_a_byte, traffic = size_of(node.dtype()) * cost_of_a_byte;
  const double recomputed = evaluations * estimate.work + readers * size * reads;
  const double kept = size * (estimate.work + reads + traffic * (1 + readers)) + evaluations + cost_of_a_launch;
  return recomputed <= kept;
}

}  // namespace mind::schedule
