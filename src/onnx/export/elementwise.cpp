// The elementwise operations that ONNX has.
#include "onnx/export/translator.h"
#include "uop/build.h"
#include "uop/evaluate.h"

namespace mind::onnx::exporting {
namespace {

using namespace uop;

std::string operator_for(const UOp& node) {
  std::string same(name_of(node.op()));
  switch (node.op()) {
    case Op::Not:
    case Op::And:
    case Op::Or:
    case Op::Xor: return node.dtype() == bool_ ? same : "Bitwise" + same;
    case Op::LessEqual: return "LessOrEqual";
    case Op::ShiftLeft:
    case Op::ShiftRight: return "BitShift";
    case Op::Fmod: return "Mod";
    default: return same;
  }
}

Attributes attributes_for(Op op) {
  if (op == Op::Fmod) return {{"fmod", int64_t{1}}};
  if (op == Op::ShiftLeft || op == Op::ShiftRight) return {{"direction", op == Op::ShiftLeft ? "LEFT" : "RIGHT"}};
  return {};
}

bool is_scalar(Translator& translator, const Value& value, double number) {
  const Node& node = translator.producer(value);
  return node.kind == Node::constant && node.elements == std::vector{to_bits(number, value.dtype)};
}

/// Where fewer nodes do. A value that is the same for all elements is compact, whatever its rank.
Value fused(Translator& translator, const UOp& node, const Values& inputs) {
  for (size_t side = 0; side < 2; ++side) {
    if (node.is(Op::Where) && is_scalar(translator, inputs[0], side == 0 ? 1 : 0)) return inputs[1 + side];
    if (node.is(Op::Mul) && is_scalar(translator, inputs[side], 1)) return inputs[1 - side];
  }
  if (node.is(Op::Div) && is_float(node.dtype()) && is_scalar(translator, inputs[0], 1)) {
    return translator.apply("Reciprocal", {inputs[1]}, inputs[1].shape);
  }
  if (node.is(Op::Not) && node[0].is(Op::Equal) && node[0][0] == node[0][1] && is_float(node[0][0].dtype())) {
    return translator.apply("IsNaN", {translator.of(node[0][0])}, inputs[0].shape, {}, bool_);
  }
  for (size_t side = 0; node.is(Op::Add) && side < 2; ++side) {
    if (!translator.has_one_reader(node[side]) || inputs[side].shape != node.shape()) continue;
    if (Value y = with_bias(translator, inputs[side], inputs[1 - side])) return y;
  }
  return {};
}

}  // namespace

Value translate_elementwise(Translator& translator, const UOp& node) {
  if (const UOp formula = formula_for(node)) return translator.of(formula);
  Values inputs;
  UOps shape;
  for (const UOp& source : node.sources())
    shape = common_shape(shape, inputs.emplace_back(translator.of(source)).shape);
  if (is_conversion(node.op())) return translator.cast(inputs[0], onnx_type(node.dtype()));
  if (node.is(Op::Atan2)) return translator.apply("Atan", {inputs[0]}, shape);
  if (Value y = fused(translator, node, inputs)) return y;
  const std::optional<DType> result = is_comparison(node.op()) ? std::optional(bool_) : std::nullopt;
  return translator.apply(operator_for(node), inputs, shape, attributes_for(node.op()), result);
}

}  // namespace mind::onnx::exporting
