// Reductions, scans and products.
#include <algorithm>

#include "onnx/export/translator.h"
#include "uop/build.h"
#include "uop/infer.h"
#include "uop/loops.h"
#include "uop/tensors.h"

namespace mind::onnx::exporting {
namespace {

using namespace uop;

std::optional<Op> plain_operation(const UOp& fold) {
  for (const Op op : {Op::Add, Op::Mul, Op::Max, Op::Min, Op::And, Op::Or}) {
    if (fold[0][1][0].is(op) && fold[0] == combiner_of(op, fold[1].dtype())) return op;
  }
  return std::nullopt;
}

/// Max or Min, if the reduction selects such an element and its first position.
std::optional<Op> selected_extreme(const UOp& fold) {
  if (!fold.is(Op::Reduce) || fold.sources().size() != 3 || !fold[0][1][0].is(Op::Where)) return std::nullopt;
  const DType value = fold[1].dtype(), place = fold[2].dtype();
  if (value == u64 || fold[2] != positions(fold[1].shape(), fold[1].rank() - 1, place)) return std::nullopt;
  for (const Op op : {Op::Max, Op::Min}) {
    const UOps identities{identities_of(combiner_of(op, value))[0], constant(place, bounds_of(place).max)};
    if (identities_of(fold[0]) == identities) return op;
  }
  return std::nullopt;
}

/// Any combiner, one element after another.
Values in_sequence(Translator& translator, const UOp& fold) {
  const int last = fold[1].rank() - 1;
  const UOps rest(fold[1].shape().begin(), fold[1].shape().end() - 1);
  const UOp& length = fold[1].shape()[last];
  // ONNX Runtime can't scan nothing.
  const UOp padding = index(length.bounds().min > 0 ? 0 : 1);
  Values inputs, sequences;
  Body step{"body", {}, {}};
  std::array<UOps, 2> sides;
  for (UOps& side : sides) {
    for (const UOp& x : data_sources(fold)) {
      side.push_back(translator.node_for(step.inputs.emplace_back(translator.add({Node::argument}, x.dtype(), rest))));
    }
  }
  for (size_t slot = 0; const UOp& next : combine(fold[0], sides[0], sides[1])) {
    const UOp& identity = identities_of(fold[0])[slot];
    inputs.push_back(translator.whole(broadcast(identity, rest)));
    sequences.push_back(translator.whole(move_axis(pad(fold[++slot], last, index(0), padding, identity), last, 0)));
    step.outputs.push_back(translator.expand(translator.of(next), rest));
  }
  const int count = static_cast<int>(inputs.size());
  inputs.insert(inputs.end(), sequences.begin(), sequences.end());
  if (fold.is(Op::Scan)) std::ranges::copy(Values(step.outputs), std::back_inserter(step.outputs));
  const Node scan{Node::operation, "Scan", inputs, {{"num_scan_inputs", int64_t{count}}}, {step}};
  Values results;
  for (const int node = translator.add(scan, bool_, {}).node; const Value& sequence : sequences) {
    const int slot = static_cast<int>(results.size());
    const UOp steps = translator.node_for({node, count + slot, sequence.dtype, sequence.shape});
    results.push_back(fold.is(Op::Scan) ? translator.of(slice(move_axis(steps, 0, last), last, index(0), length))
                                        : Value{node, slot, sequence.dtype, rest});
  }
  return results;
}

/// The matrix before it was transposed, if it was, which Gemm is then told.
Value gemm_operand(Translator& translator, const Value& matrix, const char* flag, Attributes& attributes) {
  if (!translator.comes_from(matrix, "Transpose")) return matrix;
  attributes[flag] = int64_t{1};
  return translator.producer(matrix).inputs[0];
}

bool suits_gemm(const Value& a, const Value& b) {
  return a.rank() == 2 && b.rank() == 2 && has_kernel("Gemm", a.dtype);
}

}  // namespace

Value reduction(Translator& translator, const std::string& op, const Value& x, const Integers& axes) {
  if (axes.empty()) return x;
  UOps kept = x.shape, dropped;
  for (const int64_t axis : axes) kept[axis] = index(1);
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (std::ranges::count(axes, axis) == 0) dropped.push_back(kept[axis]);
  }
  const auto make_node = [&](const UOps& shape, int64_t keeps) {
    if (op.starts_with("Arg")) return translator.apply(op, {x}, shape, {{"axis", axes[0]}, {"keepdims", keeps}}, i64);
    return translator.apply(op, {x, translator.list(axes)}, shape, {{"keepdims", keeps}});
  };
  Value y = make_node(kept, 1);
  translator.producer(y).reshaped = make_node(dropped, 0);
  return y;
}

Value reduction(Translator& translator, Op op, const Value& x, const Integers& axes) {
  if (op == Op::Add || op == Op::Mul) return reduction(translator, op == Op::Add ? "ReduceSum" : "ReduceProd", x, axes);
  if (x.dtype == u64 || ((op == Op::And || op == Op::Or) && x.dtype != bool_)) return {};
  return reduction(translator, op == Op::Max || op == Op::Or ? "ReduceMax" : "ReduceMin", x, axes);
}

Values translate_fold(Translator& translator, const UOp& node) {
  const std::optional<Op> plain = plain_operation(node), extreme = selected_extreme(node);
  const auto reduced = [&](const auto& op) {
    const auto function = [&](const Value& x, int64_t axis) { return reduction(translator, op, x, {axis}); };
    return translator.reshape(translator.along_last(node[1], function), node.shape());
  };
  if (extreme) {
    const Value place = reduced(std::string(extreme == Op::Max ? "ArgMax" : "ArgMin"));
    return {reduced(*extreme), translator.cast(place, node[2].dtype())};
  }
  if (node.is(Op::Reduce) && plain && reduction(translator, *plain, translator.whole(node[1]), {0})) {
    return {reduced(*plain)};
  }
  if (plain != Op::Add) return in_sequence(translator, node);
  return {translator.along_last(node[1], [&](const Value& x, int64_t axis) {
    return translator.apply("CumSum", {x, translator.of(index(axis))}, x.shape);
  })};
}

Value product(Translator& translator, Value a, Value b) {
  UOps shape = common_shape({a.shape.begin(), a.shape.end() - 2}, {b.shape.begin(), b.shape.end() - 2});
  shape.insert(shape.end(), {a.shape.end()[-2], b.shape.back()});
  if (equals(a.shape.back(), 0)) return translator.whole(filled(shape, a.dtype, 0));
  Attributes attributes;
  if (suits_gemm(a, b)) {
    a = gemm_operand(translator, a, "transA", attributes);
    b = gemm_operand(translator, b, "transB", attributes);
  }
  return translator.apply(attributes.empty() ? "MatMul" : "Gemm", {a, b}, shape, attributes);
}

Value with_bias(Translator& translator, const Value& y, const Value& bias) {
  const Node& node = translator.producer(y);
  if (node.inputs.size() != 2 || bias.shape == y.shape) return {};
  const Value &a = node.inputs[0], &b = node.inputs[1];
  if ((node.name == "MatMul" || node.name == "Gemm") && suits_gemm(a, b)) {
    return translator.apply("Gemm", {a, b, bias}, y.shape, node.attributes);
  }
  if (node.name != "Conv" && node.name != "ConvTranspose") return {};
  UOps column(y.rank(), index(1));
  column[1] = y.shape[1];
  if (translator.ranked(bias, y.rank()).shape != column) return {};
  return translator.apply(node.name, {a, b, translator.reshape(bias, {y.shape[1]})}, y.shape, node.attributes);
}

}  // namespace mind::onnx::exporting
