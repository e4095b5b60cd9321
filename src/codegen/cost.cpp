#include "codegen/cost.h"

#include <algorithm>

#include "codegen/matrix/matrix.h"
#include "codegen/opt/analysis.h"
#include "uop/chain.h"
#include "uop/loops.h"
#include "uop/rewrite.h"

namespace mind::codegen {

using namespace uop;

Cost cost_of(const UOp& scheduled) {
  Cost cost{count_operations(scheduled, [](const UOp& node) {
    return (is_elementwise(node.op()) || node.is(Op::Accumulate)) && is_float(node.dtype());
  })};
  for (const UOp& attention : find_all(scheduled, Op::Attention)) cost.flops = attention_operations(attention);
  for (const UOp& buffer : find_all(scheduled, Op::Buffer)) {
    if (is_local(buffer)) continue;
    const double accesses = count_operations(scheduled, [&](const UOp& node) {
      return (node.is(Op::Load) || node.is(Op::Store)) && storage_of(node[0]) == buffer;
    });
    cost.bytes += std::min(static_cast<double>(buffer[0].bounds().max), accesses) * size_of(buffer.dtype());
  }
  return cost;
}

}  // namespace mind::codegen
