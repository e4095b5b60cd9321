#include "onnx/export/graph.h"

#include <algorithm>
#include <bit>

#include "mind/error.h"
#include "onnx/types.h"
#include "support/format.h"
#include "uop/build.h"

namespace mind::onnx::exporting {
namespace {

template <DType... dtypes>
constexpr unsigned set_of = ((1U << static_cast<unsigned>(dtypes)) | ...);

constexpr unsigned reals = set_of<f32, f64>, wide_numbers = reals | set_of<i32, i64>;
constexpr unsigned ordered = wide_numbers | set_of<i8, u8, u32, u64>, all_numbers = ordered | set_of<i16, u16>;

struct Kernels {
  std::vector<std::string_view> ops;
  unsigned dtypes;
  /// A bit for each input that holds data, as against indices, axes or a condition. The last stands for the rest.
  unsigned data = ~0U;
};

/// Any other operator takes f32 alone.
const Kernels& kernels_of(std::string_view op) {
  static const auto& table = *new std::vector<Kernels>{
      {{"Abs", "Add", "Sub", "Mul", "Div", "Mod", "Less", "LessOrEqual"}, all_numbers},
      {{"BitwiseAnd", "BitwiseOr", "BitwiseXor", "BitwiseNot"}, all_numbers & ~reals},
      {{"BitShift"}, set_of<u8, u32, u64>},
      {{"And", "Or", "Xor", "Not"}, set_of<bool_>},
      {{"Equal"}, all_numbers | set_of<bool_>},
      {{"Neg"}, wide_numbers | set_of<i8, i16>},
      {{"Max", "Min", "Clip"}, ordered},
      {{"Where"}, wide_numbers | set_of<u8>, 0b110},
      {{"Ceil", "Floor", "Round", "Sqrt", "Exp", "Log", "Pow", "Sin", "Reciprocal", "Tanh", "IsNaN"}, reals},
      {{"Sigmoid", "Softmax", "LogSoftmax", "Gemm"}, reals},
      {{"Relu"}, reals | set_of<i8, i32>},
      {{"MaxPool"}, reals | set_of<i8, u8>},
      {{"MatMul"}, wide_numbers},
      {{"ReduceMean"}, reals, 1},
      {{"ReduceSum", "ReduceProd", "CumSum", "TopK"}, wide_numbers, 1},
      {{"ReduceMax", "ReduceMin", "ArgMax", "ArgMin"}, wide_numbers | set_of<i8, u8>, 1},
      {{"Shape", "Reshape", "Squeeze", "Unsqueeze", "Transpose", "Slice", "Gather", "GatherElements"},
       all_numbers | set_of<bool_, f16, bf16>,
       1},
      {{"Concat"}, all_numbers | set_of<bool_, f16, bf16>},
      {{"Expand"}, all_numbers | set_of<bool_, f16>, 1},
      {{"Pad"}, ordered | set_of<bool_>, 0b101},
      {{"ScatterElements"}, all_numbers, 0b101},
      {{"Range"}, set_of<i64>},
      {{"Resize"}, set_of<f32>, 1},
      {{}, set_of<f32>}};
  return *std::find_if(table.begin(), table.end() - 1,
                       [&](const Kernels& kernels) { return std::ranges::count(kernels.ops, op) > 0; });
}

/// A type that has a kernel and holds every value. A u64 wraps into an i64, which changes nothing but its order.
DType carrier_of(std::string_view op, DType dtype) {
  if (has_kernel(op, dtype)) return dtype;
  const DType wider = uop::is_small_float(dtype) ? f32
                      : uop::is_float(dtype)     ? dtype
                      : dtype == bool_           ? u8
                      : uop::size_of(dtype) < 4  ? i32
                                                 : i64;
  if (wider == dtype) support::fail<Error>("internal error: ONNX has no {} for {}", op, uop::name_of(dtype));
  return carrier_of(op, wider);
}

}  // namespace

bool has_kernel(std::string_view op, DType dtype) {
  return (kernels_of(op).dtypes >> static_cast<unsigned>(dtype) & 1) != 0;
}

bool Graph::comes_from(const Value& value, std::string_view op) const {
  return nodes_[value.node].kind == Node::operation && nodes_[value.node].name == op;
}

Value Graph::add(Node node, DType dtype, UOps shape) {
  nodes_.push_back(std::move(node));
  return {static_cast<int>(nodes_.size()) - 1, 0, dtype, std::move(shape)};
}

Value Graph::constant(DType dtype, std::vector<uop::Bits> elements, UOps shape) {
  Integers extents;
  for (const UOp& extent : shape) extents.push_back(extent.bounds().min);
  const auto [entry, is_new] = constants_.try_emplace({dtype, elements, extents}, nodes_.size());
  if (is_new) nodes_.push_back({.kind = Node::constant, .elements = std::move(elements)});
  return {entry->second, 0, dtype, std::move(shape)};
}

Value Graph::list(const Integers& numbers) {
  return constant(i64, {numbers.begin(), numbers.end()}, {uop::index(std::ssize(numbers))});
}

Value Graph::operation(const std::string& op, Values inputs, DType dtype, UOps shape, Attributes attributes) {
  Integers sources;
  for (const Value& input : inputs) sources.insert(sources.end(), {input.node, input.slot});
  const auto [entry, is_new] = operations_.try_emplace({op, sources, attributes}, nodes_.size());
  if (is_new) nodes_.push_back({Node::operation, op, std::move(inputs), std::move(attributes)});
  return {entry->second, 0, dtype, std::move(shape)};
}

Value Graph::apply(const std::string& op, Values inputs, UOps shape, Attributes attributes,
                   std::optional<DType> result) {
  const unsigned data = kernels_of(op).data;
  const DType dtype = inputs[std::countr_zero(data)].dtype, carrier = carrier_of(op, dtype);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] && (data >> std::min<size_t>(i, 31) & 1) != 0) inputs[i] = cast(inputs[i], carrier);
  }
  const Value y = operation(op, std::move(inputs), result.value_or(carrier), std::move(shape), std::move(attributes));
  return cast(y, result.value_or(dtype));
}

Value Graph::cast(const Value& x, DType dtype) {
  if (x.dtype == dtype) return x;
  if (x.dtype == i32 && comes_from(x, "Cast")) {  // a position is narrowed only where it fits
    const Value& wide = producer(x).inputs[0];
    if (comes_from(wide, "ArgMax") || comes_from(wide, "ArgMin")) return cast(wide, dtype);
  }
  Attributes attributes{{"to", int64_t{code_of(dtype)}}};
  if (dtype == f8e4m3 || dtype == f8e5m2) attributes["saturate"] = int64_t{0};
  return operation("Cast", {x}, dtype, x.shape, attributes);
}

}  // namespace mind::onnx::exporting
