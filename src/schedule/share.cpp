#include "schedule/share.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "uop/build.h"
#include "uop/loops.h"
#include "uop/polynomial.h"
#include "uop/rewrite.h"
#include "uop/simplify.h"

namespace mind::schedule {
namespace {

using namespace uop;

/// A few kernels, such as those for the thirds of one projection, are better off with their constants.
constexpr size_t least_family = 4;

/// By buffer slot.
using Starts = std::map<int, int64_t>;

/// The slot of the buffer that the node loads or stores. None for a weight, whose packed copy serves one place.
std::optional<int> accessed_slot(const UOp& node) {
  if (!node.is(Op::Load) && !node.is(Op::Store)) return std::nullopt;
  const UOp& storage = storage_of(node[0]);
  if (!storage.is(Op::Buffer) || storage.as<Binding>().steady) return std::nullopt;
  return storage.as<Binding>().slot;
}

Starts starts_of(const UOp& body) {
  Starts starts;
  for (const UOp* node : borrowed_order(body)) {
    const std::optional<int> slot = accessed_slot(*node);
    if (!slot) continue;
    const int64_t constant = Polynomial((*node)[1]).constant();
    int64_t& start = starts.try_emplace(*slot, constant).first->second;
    start = std::min(start, constant);
  }
  return starts;
}

UOp shifted(const UOp& body, const std::map<int, Polynomial>& shifts) {
  return transform(body, [&](const UOp& node, UOps sources) {
    if (const auto slot = accessed_slot(node)) sources[1] = (Polynomial(sources[1]) + shifts.at(*slot)).node();
    return node.with(std::move(sources));
  });
}

/// The kernels that are one node once their accesses begin at 0.
struct Family {
  UOp from_zero;
  /// Of each different body.
  std::vector<Starts> starts = {};
  /// A kernel, and the position of its starts.
  std::vector<std::pair<Kernel*, size_t>> members = {};
};

/// A start is the least one and a multiple of a stride, which keeps what is known of its alignment.
void unite(const Family& family) {
  std::map<int, Polynomial> shifts;
  for (const auto& [slot, first] : family.starts[0]) {
    int64_t least = first, most = first, stride = 0;
    for (const Starts& starts : family.starts) {
      least = std::min(least, starts.at(slot));
      most = std::max(most, starts.at(slot));
      stride = std::gcd(stride, starts.at(slot) - first);
    }
    shifts[slot] = least;
    if (stride == 0) continue;
    const int next = static_cast<int>(family.members[0].first->symbols.size());
    const UOp steps = make(Op::Symbol, {}, Variable{"n" + std::to_string(next), next, 0, (most - least) / stride});
    shifts[slot] = Polynomial(steps) * stride + least;
    for (const auto& [kernel, position] : family.members) {
      kernel->symbols.resize(next, index(0));
      kernel->symbols.push_back(index((family.starts[position].at(slot) - least) / stride));
    }
  }
  const UOp body = simplify(shifted(family.from_zero, shifts));
  for (const auto& [kernel, position] : family.members) kernel->body = body;
}

}  // namespace

void share_kernels(Schedule& schedule) {
  if (schedule.kernels.size() < least_family) return;
  std::vector<Family> families;
  UOpMap<size_t> family_of;
  UOpMap<std::pair<size_t, size_t>> places;  // of a body: its family, and its position there
  for (Kernel& kernel : schedule.kernels) {
    if (kernel.body.is(Op::Foreign)) continue;
    const auto [place, is_new_body] = places.try_emplace(kernel.body);
    if (is_new_body) {
      Starts starts = starts_of(kernel.body);
      std::map<int, Polynomial> to_zero;
      for (const auto& [slot, start] : starts) to_zero[slot] = -start;
      const UOp from_zero = shifted(kernel.body, to_zero);
      const auto [family, is_new_family] = family_of.try_emplace(from_zero, families.size());
      if (is_new_family) families.push_back({from_zero});
      place->second = {family->second, families[family->second].starts.size()};
      families[family->second].starts.push_back(std::move(starts));
    }
    families[place->second.first].members.emplace_back(&kernel, place->second.second);
  }
  for (const Family& family : families) {
    if (family.starts.size() >= least_family) unite(family);
  }
}

}  // namespace mind::schedule
