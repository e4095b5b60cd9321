#include "schedule/prepare.h"

#include <algorithm>

#include "uop/build.h"
#include "uop/rewrite.h"
#include "uop/simplify.h"
#include "uop/tensors.h"

namespace mind::schedule {
namespace {

using namespace uop;

bool is_empty(const Match& m) {
  return m.root.dtype() != void_type && std::ranges::count(m.root.shape(), index(0)) > 0;
}

UOp compose_permutations(const Match& m) {
  std::vector<int> axes = m.root.as<Permutation>().axes;
  for (int& axis : axes) axis = m.root[0].as<Permutation>().axes[axis];
  return permute(m.root[0][0], axes);
}

std::vector<Rule> make_rules() {
  using namespace patterns;
  return {
      {"drop_annotation", Pattern({Op::Composite, Op::Mark, Op::Detach}), [](const Match& m) { return m.root[0]; }},
      {"empty_is_zeros", any_of([](Op op) { return is_tensor_op(op) || is_elementwise(op) || op == Op::Get; }),
       [](const Match& m) { return filled(m.root.shape(), m.root.dtype(), 0); }, is_empty},
      {"reshape_twice", node(Op::Reshape, node(Op::Reshape, x, y), z),
       [](const Match& m) { return reshape(m[x], m.root.shape()); }},
      {"expand_twice", node(Op::Expand, node(Op::Expand, x, y), z), node(Op::Expand, x, z)},
      {"permute_twice", node(Op::Permute, node(Op::Permute)), compose_permutations},
  };
}

}  // namespace

const Rules& tensor_rules() {
  static const Rules& rules = *new Rules(make_rules());
  return rules;
}

UOp prepare(const UOp& graph) { return simplify(rewrite(graph, tensor_rules())); }

}  // namespace mind::schedule
