#include "schedule/split.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "schedule/layout.h"
#include "uop/build.h"
#include "uop/loops.h"
#include "uop/order.h"
#include "uop/pattern.h"
#include "uop/rewrite.h"
#include "uop/tensors.h"

namespace mind::schedule {
namespace {

using namespace uop;

/// A shorter row takes less time than the second kernel would.
constexpr int64_t long_row = 16 * reduce_block;
/// A core takes about this many columns at a time, so it takes more of them than of rows to keep it busy.
constexpr double columns_of_a_core = 128;
constexpr double large_reduction = 1 << 17;
constexpr int64_t long_contraction = 4 * contract_chunk;
/// The side of a tile that keeps one processor busy.
constexpr double tile_side = 64;
constexpr double most_partials = 1 << 24;

double greatest(const UOp& extent) { return static_cast<double>(extent.bounds().max); }

bool is_blocked(const UOp& node) { return node.is(Op::Reduce) && node.as<Order>().kind == Order::blocked; }

bool starves(const UOp& reduction, const Target& target) {
  const int rows_wanted = target.processors * (target.has_workgroups() ? 16 : 4);
  return is_blocked(reduction) && reduction[1].shape().back().bounds().max > long_row &&
         elements_of(reduction).bounds().max < rows_wanted;
}

/// The blocks' results have the number of the block at the axis `place`.
UOp reduce_blocks_first(const UOp& reduction, int place) {
  const UOp& combiner = reduction[0];
  const int last = reduction.rank();
  UOps blocks;
  for (const UOp& value : data_sources(reduction)) {
    const UOp cut = cut_into_blocks(value, last, reduce_block, identities_of(combiner)[blocks.size()]);
    blocks.push_back(move_axis(cut, last, place));
  }
  UOps partials = reduce(combiner, blocks);
  for (UOp& partial : partials) partial = move_axis(partial, place, last);
  return reduce(combiner, partials)[0][0];
}

/// Whether the views that line up the terms have moved the innermost axis away from them.
bool is_transposed(UOp terms) {
  const int results = terms.rank() - 1;
  while (terms.is(Op::Reshape) || (is_elementwise(terms.op()) && terms[0].rank() > 0)) terms = terms[0];
  if (!terms.is(Op::Permute)) return false;
  const std::vector<int>& axes = terms.as<Permutation>().axes;
  return std::ranges::find(axes, terms.rank() - 1) - axes.begin() < std::min(results, terms.rank() - 1);
}

/// For reductions whose results are neighbours in memory, and whose terms are not. They stay neighbours.
UOp split_columns(const UOp& graph, const Target& target) {
  std::optional<Layouts> layouts;
  const auto columns_starve = [&](const UOp& reduction) {
    const double length = greatest(reduction[1].shape().back()), results = greatest(elements_of(reduction));
    if (length < 2 * reduce_block || length * results < large_reduction) return false;
    if (results < 2 || results >= 4 * columns_of_a_core * target.processors) return false;
    if (!layouts) layouts.emplace(graph, UOpSet(), target);
    return !layouts->is_row_major(reduction[1]) || is_transposed(reduction[1]);
  };
  const auto visit = [&](const UOp& node, UOps sources) {
    const UOp rebuilt = node.with(std::move(sources));
    return is_blocked(node) && columns_starve(node) ? reduce_blocks_first(rebuilt, 0) : rebuilt;
  };
  return transform(graph, visit, [](const UOp& node) { return node.contains(Op::Reduce); });
}

bool contraction_starves(const UOp& product, const Target& target) {
  const UOps& shape = product.shape();
  const double elements = greatest(elements_of(product)), depth = greatest(product[0].shape().back());
  double tiles = greatest(product_of({shape.begin(), shape.end() - 2}));
  for (const UOp& side : std::span(shape).last(2)) tiles *= std::ceil(greatest(side) / tile_side);
  // Products as small as a depthwise filter's gradient take one lane each.
  const bool in_lanes =
      !target.has_workgroups() && greatest(product_of({shape.end() - 2, shape.end()})) < tile_side / 2;
  if (in_lanes) tiles /= static_cast<double>(target.vector_bytes) / size_of(product.dtype());
  return !product.as<Precision>().on_matrix_unit && depth >= long_contraction &&
         tiles < std::max(target.processors, 4) && elements * depth / contract_chunk <= most_partials;
}

UOp contract_chunks_first(const Match& m) {
  const int row = m.root.rank() - 2;
  const UOp zero = constant(m.root.dtype(), 0);
  const UOp a = move_axis(cut_into_blocks(m.root[0], row + 1, contract_chunk, zero), row + 1, row);
  const UOp partials = contract(a, cut_into_blocks(m.root[1], row, contract_chunk, zero));
  const UOp add = combiner_of(Op::Add, m.root.dtype());
  return reduce(add, {move_axis(partials, row, row + 2)}, {Order::sequential})[0] + zero;
}

/// For a kernel that could not bind all the parts.
UOp concatenate_halves(const Match& m) {
  const UOps& parts = m.root.sources();
  const auto middle = parts.begin() + std::ssize(parts) / 2;
  return m.root.with({m.root.with({parts.begin(), middle}), m.root.with({middle, parts.end()})});
}

}  // namespace

UOp split_reductions(const UOp& graph, const Target& target) {
  const Rules rules({
      {"reduce_blocks_first", Op::Reduce, [](const Match& m) { return reduce_blocks_first(m.root, m.root.rank()); },
       [&](const Match& m) { return starves(m.root, target); }},
      {"contract_chunks_first", Op::Contract, contract_chunks_first,
       [&](const Match& m) { return contraction_starves(m.root, target); }},
      {"concatenate_halves", Op::Concat, concatenate_halves,
       [&](const Match& m) {
         return target.most_buffers > 0 && 2 * std::ssize(m.root.sources()) > target.most_buffers;
       }},
  });
  return rewrite(split_columns(graph, target), rules);
}

}  // namespace mind::schedule
