// Follows the batch through the graph. A node is either shared, and has nothing to do with the batch, or has Rows.
// Whatever no rule here covers is an obstacle.
#include "serve/graph/rows.h"

#include <algorithm>
#include <span>

#include "support/format.h"
#include "tensor/traced_program.h"
#include "uop/build.h"
#include "uop/polynomial.h"
#include "uop/rewrite.h"
#include "uop/simplify.h"
#include "uop/tensors.h"

namespace mind::serve {
namespace {

using detail::Origin;
using uop::Op;
using uop::Polynomial;
using uop::UOp;

/// One axis has the extent `batch * n`, and each of its positions belongs to a row. An element depends on that row's
/// inputs, but not on any other's, on which row it is, or on how many there are.
struct Rows {
  int axis;
  /// Position i belongs to row `i / n` if the batch leads, and to row `i % batch` if it trails. Both hold where n is 1,
  /// or where all positions are alike.
  bool leads = true, trails = true;
};

struct Obstacle : Error {
  using Error::Error;
};

[[noreturn]] void reaches_across(const UOp& node) {
  support::fail<Obstacle>("the operation {} reaches across the batch axis", uop::name_of(node.op()));
}

/// How an operation treats its sources, where it leaves their other axes in place.
struct Reach {
  /// Along which it moves or combines elements.
  std::optional<int> axis = {};
  /// The sources that say how, and hold no data.
  std::span<const UOp> settings = {};
};

Reach reach_of(const UOp& node) {
  const std::span<const UOp> sources = node.sources();
  switch (node.op()) {
    case Op::Slice: return {node.as<uop::Stride>().axis, sources.subspan(1)};
    case Op::Window: return {node.as<uop::Sliding>().axis};
    case Op::Pad: return {node.as<uop::Along>().axis, sources.subspan(2)};
    case Op::Concat: return {node.as<uop::Along>().axis};
    case Op::Scatter: return {node.as<uop::Update>().axis};
    case Op::Reduce:
    case Op::Scan: return {node[1].rank() - 1, sources.first(1)};
    // A sum along the batch leaves a product with no such axis, since no factor has two.
    case Op::Contract:
    case Op::Expand:
    case Op::Gather:
    case Op::Cond:
    case Op::Get:
    case Op::Either:
    case Op::Composite: return {};
    default:
      if (is_elementwise(node.op())) return {};
      support::fail<Obstacle>("nothing is known of how the operation {} treats rows", uop::name_of(node.op()));
  }
}

class RowFinder {
 public:
  explicit RowFinder(const detail::TracedProgram& traced)
      : origins_(traced.recording.inputs), batch_(traced.input_shapes[0][0]) {}

  /// After its sources. Throws Obstacle.
  void visit(const UOp& node) {
    if (const std::optional<Rows> rows = derive(node)) rows_.emplace(node, *rows);
  }

  std::optional<Rows> rows_of(const UOp& node) const {
    const auto found = rows_.find(node);
    return found != rows_.end() ? std::optional(found->second) : std::nullopt;
  }

 private:
  std::optional<Rows> derive(const UOp& node) const {
    if (node == batch_) throw Obstacle("the extent of the batch is used as a value");
    const std::optional<int> axis = batch_axis(node);
    switch (node.op()) {
      case Op::Const:
      case Op::Symbol:
      case Op::Number: return {};
      case Op::Input:
        if (origins_[slot_of(node)].kind == Origin::fault_flag) throw Obstacle("a result depends on a bad index");
        return axis ? std::optional(Rows{*axis}) : std::nullopt;
      case Op::Iota:
        if (axis) throw Obstacle("a position along the batch is used as a value");
        return {};
      case Op::Await: return rows_of(node[0]);
      case Op::Reshape:
      case Op::Permute: return rearranged(node, axis);
      case Op::Expand:
        if (axis && !rows_of(node[0])) return Rows{*axis};
        return aligned(node, axis);
      case Op::Gather:
        if (const auto table = rows_of(node[0]); table && table->axis == node.as<uop::Along>().axis) {
          reaches_across(node);
        }
        return aligned(node, axis);
      default: return aligned(node, axis);
    }
  }

  /// Each source that has rows must have them just where the node does.
  std::optional<Rows> aligned(const UOp& node, std::optional<int> axis) const {
    const Reach reach = reach_of(node);
    const auto varies = [&](const UOp& setting) { return setting.contains(Op::Input) || mentions_batch(setting); };
    if (std::ranges::any_of(reach.settings, varies) || (axis && axis == reach.axis)) reaches_across(node);
    std::optional<Rows> result;
    for (const UOp& source : data_sources(node)) {
      const std::optional<Rows> rows = rows_of(source);
      if (!rows) continue;
      if (rows->axis != axis || source.shape()[*axis] != node.shape()[*axis]) reaches_across(node);
      result = result ? Rows{*axis, result->leads && rows->leads, result->trails && rows->trails} : *rows;
    }
    if (axis && !(result && (result->leads || result->trails))) reaches_across(node);
    return result;
  }

  std::optional<Rows> rearranged(const UOp& node, std::optional<int> axis) const {
    const std::optional<Rows> rows = rows_of(node[0]);
    if (rows.has_value() != axis.has_value()) reaches_across(node);
    if (!rows) return {};
    if (node.is(Op::Permute)) return Rows{*axis, rows->leads, rows->trails};
    // A reshape keeps each element in its row if the batch repeats as often as it did.
    const auto keeps_rows = [&](bool leads) {
      const UOp after = repeats(node, *axis, leads);
      return (rows->leads && repeats(node[0], rows->axis, true) == after) ||
             (rows->trails && repeats(node[0], rows->axis, false) == after);
    };
    const Rows result{*axis, keeps_rows(true), keeps_rows(false)};
    if (!result.leads && !result.trails) reaches_across(node);
    return result;
  }

  /// How often the node's elements, in row-major order, run through all rows.
  UOp repeats(const UOp& node, int axis, bool leads) const {
    Polynomial count = leads ? Polynomial(1) : per_row(node.shape()[axis]);
    for (int outer = 0; outer < axis; ++outer) count = count * Polynomial(node.shape()[outer]);
    return count.node();
  }

  /// The one axis whose extent depends on the batch's, of which it must be a multiple.
  std::optional<int> batch_axis(const UOp& node) const {
    std::optional<int> found;
    for (int axis = 0; axis < node.rank(); ++axis) {
      const UOp& extent = node.shape()[axis];
      if (!mentions_batch(extent)) continue;
      if (found || (Polynomial(batch_) * per_row(extent)).node() != Polynomial(extent).node()) reaches_across(node);
      found = axis;
    }
    return found;
  }

  Polynomial per_row(const UOp& extent) const {
    return Polynomial(simplify(substitute(extent, {{batch_, uop::index(1)}})));
  }

  bool mentions_batch(const UOp& expression) const {
    return expression.contains(Op::Symbol) && std::ranges::count(find_all(expression, Op::Symbol), batch_) > 0;
  }

  const std::vector<Origin>& origins_;
  const UOp batch_;
  uop::UOpMap<Rows> rows_;
};

void require_batch_axis(const detail::TracedProgram& traced) {
  const auto starts_with_batch = [&](const uop::UOps& shape) {
    return !shape.empty() && shape[0].is(Op::Symbol) && shape[0] == traced.input_shapes[0][0] &&
           std::ranges::count(shape, shape[0]) == 1;
  };
  if (traced.input_shapes.empty() || !std::ranges::all_of(traced.input_shapes, starts_with_batch)) {
    throw Obstacle("the inputs don't all have one dynamic axis first, and only there");
  }
}

/// An index fault is no effect: it fails the batch, whose requests are then run apart.
void require_no_effects(const detail::Recording& recording) {
  if (recording.draws > 0) throw Obstacle("the model draws random numbers");
  for (const detail::Recording::Output& output : recording.outputs) {
    if (output.target && output.target->kind != Origin::fault_flag) throw Obstacle("the model assigns a tensor");
  }
}

void require_rows_apart(const detail::TracedProgram& traced, const std::vector<TensorSpec>& outputs) {
  const auto first = traced.recording.request.outputs.begin();
  const uop::UOps results(first, first + std::ssize(outputs));
  RowFinder finder(traced);
  for (const UOp& node : data_order(results)) finder.visit(node);
  for (size_t i = 0; i < results.size(); ++i) {
    const std::optional<Rows> rows = finder.rows_of(results[i]);
    if (!rows || rows->axis != 0 || !rows->leads) {
      support::fail<Obstacle>("the output '{}' doesn't have the batch axis first", outputs[i].name);
    }
  }
}

}  // namespace

std::optional<std::string> find_batching_obstacle(const TensorProgram& program,
                                                  const std::map<std::string, int64_t>& bounds) {
  const detail::TracedProgram traced = detail::trace_program(program, bounds);
  try {
    require_no_effects(traced.recording);
    require_batch_axis(traced);
    require_rows_apart(traced, program.outputs());
    return std::nullopt;
  } catch (const Obstacle& obstacle) {
    return obstacle.what();
  }
}

}  // namespace mind::serve
