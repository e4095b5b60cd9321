#include "uop/guards.h"

#include <algorithm>

#include "uop/tensors.h"

namespace mind::uop {

Guards::Guards(const UOps& order, const UOps& outputs) {
  if (std::ranges::count(order, Op::Cond, &UOp::op) == 0) return;
  for (const UOp& output : outputs) guards_[output] = {};
  for (size_t position = order.size(); position-- > 0;) {
    const UOp& node = order[position];
    const std::span<const UOp> sources = data_sources(node);
    for (size_t source = 0; source < sources.size(); ++source) {
      Guard use = guards_.at(node);
      if (node.is(Op::Cond) && source > 0) use.push_back({node[0], source == 1});
      Guard& common = guards_.try_emplace(sources[source], use).first->second;
      common.erase(std::ranges::mismatch(common, use).in1, common.end());
    }
  }
}

const Guard& Guards::of(const UOp& node) const {
  static const Guard& always = *new Guard;
  return guards_.empty() ? always : guards_.at(node);
}

bool implies(const Guard& narrow, const Guard& wide) { return std::ranges::mismatch(wide, narrow).in1 == wide.end(); }

}  // namespace mind::uop
