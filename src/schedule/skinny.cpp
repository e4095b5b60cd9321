#include "schedule/skinny.h"

#include <algorithm>
#include <numeric>

#include "uop/build.h"
#include "uop/order.h"
#include "uop/rewrite.h"
#include "uop/simplify.h"
#include "uop/tensors.h"

namespace mind::schedule {
namespace {

using namespace uop;

constexpr int64_t most_skinny_rows = 4;

bool is_skinny(const UOp& product) {
  if (!product.is(Op::Contract) || product[0].dtype() != f32 || !is_small_float(product.as<Precision>().factors)) {
    return false;
  }
  const int64_t side = std::min(product.shape().back().bounds().max, product.shape().end()[-2].bounds().max);
  return side <= most_skinny_rows && product[0].shape().back().bounds().max >= reduce_lanes;
}

/// The same terms, in an order that deals each lane `run` neighbours in turn.
UOp dealt_in_runs(const UOp& terms, int64_t run) {
  if (run == 1) return terms;
  const int last = terms.rank() - 1;
  const UOp rounds = cut_into_blocks(terms, last, reduce_lanes * run, constant(f32, 0));
  const UOp runs = transpose(reshape_axis(rounds, last + 1, {index(reduce_lanes), index(run)}));
  UOps shape = terms.shape();
  shape.back() = simplify(rounds.shape()[last] * (reduce_lanes * run));
  return reshape(runs, shape);
}

UOp as_reduction(const UOp& product, const Target& target) {
  const int row = product.rank() - 2;
  const UOp &depth = product[0].shape().back(), one = index(1);
  UOps shape = product.shape();
  shape.push_back(depth);
  const UOp left = reshape_axis(product[0], row, {shape[row], one});
  const UOp right = reshape_axis(transpose(product[1]), row, {one, shape[row + 1]});
  const int64_t length = integer_of(depth).value_or(1);
  int64_t run = std::gcd<int64_t>(length, target.access_bytes / 2);
  while (run > 1 && length < run * reduce_lanes) run /= 2;
  return reduce(combiner_of(Op::Add, f32), {dealt_in_runs(broadcast(left, shape) * broadcast(right, shape), run)})[0];
}

}  // namespace

UOp reduce_skinny_products(const UOp& graph, const Target& target) {
  const auto visit = [&](const UOp& node, UOps sources) {
    const UOp rebuilt = node.with(std::move(sources));
    return is_skinny(node) ? as_reduction(rebuilt, target) : rebuilt;
  };
  return transform(graph, visit, [](const UOp& node) { return node.contains(Op::Contract); });
}

}  // namespace mind::schedule
