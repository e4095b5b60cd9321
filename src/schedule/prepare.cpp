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

/// Whether the node is `where(x == 0, y, x)`, as a flag of faults is after a check.
bool is_first_nonzero(const UOp& node) {
  return node.is(Op::Where) && is_integer(node.dtype()) && node[0].is(Op::Equal) && node[0] == equal(node[2], 0);
}

/// Layer after layer checks the same position. With a longer flag each, no two of their kernels would be equal.
UOp drop_repeated_check(const UOp& node) {
  constexpr int most_remembered = 8;
  if (!is_first_nonzero(node)) return {};
  UOp earlier = node[2];
  for (int age = 0; age < most_remembered && is_first_nonzero(earlier); ++age, earlier = earlier[2]) {
    if (earlier[1] == node[1]) return node[2];
  }
  return earlier == node[1] ? node[2] : UOp();
}

/// The same views of what `x` was widened from, or null.
UOp before_widening(const UOp& x, DType dtype) {
  if (x.is(Op::Cast)) return x.dtype() == f32 && x[0].dtype() == dtype ? x[0] : UOp();
  UOps sources = x.sources();
  if (x.is(Op::Reshape) || x.is(Op::Permute)) sources[0] = before_widening(x[0], dtype);
  return sources != x.sources() && sources[0] ? x.with(sources) : UOp();
}

std::vector<Rule> make_rules() {
  using namespace patterns;
  return {
      {"drop_annotation", Pattern({Op::Composite, Op::Either, Op::Mark, Op::Detach}),
       [](const Match& m) { return m.root[0]; }},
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

UOp drop_round_trips(const UOp& graph) {
  return rewrite(graph, [](const UOp& node) {
    return node.is(Op::Cast) && is_small_float(node.dtype()) ? before_widening(node[0], node.dtype()) : UOp();
  });
}

UOp prepare(const UOp& graph) { return simplify(rewrite(rewrite(graph, tensor_rules()), drop_repeated_check)); }

}  // namespace mind::schedule
