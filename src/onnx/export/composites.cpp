// The operations that keep their names (tensor/composite.h), as ONNX's own. Each may decline, and its body is then
// translated instead. Sources count from 1, after the body.
#include <algorithm>
#include <bit>
#include <limits>
#include <numeric>

#include "mind/interpolation.h"
#include "onnx/export/translator.h"
#include "uop/build.h"
#include "uop/evaluate.h"
#include "uop/loops.h"
#include "uop/polynomial.h"
#include "uop/simplify.h"
#include "uop/tensors.h"

namespace mind::onnx::exporting {
namespace {

using namespace uop;
using Translation = std::function<Value(Translator&, const UOp&)>;

const Integers& numbers_of(const UOp& composite) { return composite.as<Named>().attributes; }

std::optional<float> float_of(const UOp& node) {
  if (!node.is(Op::Const)) return std::nullopt;
  return to_scalar(node.as<Literal>().bits, node.dtype()).as<float>();
}

/// `parameter` names the attribute that takes the second source.
Translation activation(const char* op, const Attributes& fixed = {}, const char* parameter = nullptr) {
  return [=](Translator& translator, const UOp& node) -> Value {
    const std::optional<float> number = float_of(node.sources().back());
    if (!has_kernel(op, node.dtype()) || (parameter != nullptr && !number)) return {};
    Attributes attributes = fixed;
    if (parameter != nullptr && number) attributes[parameter] = *number;
    const Value x = translator.of(node[1]);
    return translator.apply(op, {x}, x.shape, attributes);
  };
}

Value parametric_relu(Translator& translator, const UOp& node) {
  if (!has_kernel("PRelu", node.dtype())) return {};
  return translator.apply("PRelu", {translator.whole(node[1]), translator.of(node[2])}, node.shape());
}

Value clip(Translator& translator, const UOp& node) {
  if (!node[2].is(Op::Const) || !node[3].is(Op::Const) || !equals(simplify(node[2] <= node[3]), 1)) return {};
  const Value x = translator.of(node[1]);
  return translator.apply("Clip", {x, translator.of(node[2]), translator.of(node[3])}, x.shape);
}

Value along_rows(Translator& translator, const char* op, const UOp& rows) {
  return translator.along_last(
      rows, [&](const Value& x, int64_t axis) { return translator.apply(op, {x}, x.shape, {{"axis", axis}}); });
}

Value named_reduction(Translator& translator, const UOp& node) {
  const Integers& numbers = numbers_of(node);
  return reduction(translator, static_cast<Op>(numbers[0]), translator.whole(node[1]),
                   {numbers.begin() + 1, numbers.end()});
}

Value named_mean(Translator& translator, const UOp& node) {
  // The mean of nothing is NaN, where ONNX leaves it open.
  if (may_be_empty(node[1])) return {};
  return reduction(translator, "ReduceMean", translator.whole(node[1]), numbers_of(node));
}

Value matrix_product(Translator& translator, const UOp& node) {
  if (may_be_empty(node)) return {};
  const Value a = translator.whole(node[1]);
  return translator.reshape(product(translator, a, translator.whole(node[2])), node.shape());
}

Value linear_layer(Translator& translator, const UOp& node) {
  const DType wide = is_small_float(node.dtype()) ? f32 : node.dtype();
  const Value x = translator.ranked(translator.whole(cast(node[1], wide)), 2);
  UOp y = translator.node_for(product(translator, x, translator.whole(uop::transpose(cast(node[2], wide)))));
  if (node.sources().size() > 3) y = y + broadcast(cast(node[3], wide), y.shape());
  return translator.of(uop::reshape(cast(y, node.dtype()), node.shape()));
}

/// Its indices may count from the end, and one that is out of range is an error, in ONNX as here.
Translation lookup(const char* op) {
  return [=](Translator& translator, const UOp& node) {
    const Values inputs{translator.whole(node[1]), translator.whole(node[2])};
    return translator.apply(op, inputs, node.shape(), {{"axis", numbers_of(node)[0]}});
  };
}

Value top_positions(Translator& translator, const UOp& node) {
  const bool largest = node[1].is(Op::Not);
  const UOp& keys = largest ? node[1][0] : node[1];
  const bool of_floats = keys.is(Op::Composite) && keys.as<Named>().name == "sort_keys";
  const Values inputs{translator.whole(of_floats ? keys[1] : keys), translator.list_of({node.shape()[1]})};
  Value places = translator.apply("TopK", inputs, node.shape(), {{"largest", int64_t{largest}}}, i64);
  places.slot = 1;
  return places;
}

/// The sliding windows of a convolution or a pooling, which follow two other attributes.
struct Windows {
  explicit Windows(const UOp& node) {
    const Integers& all = numbers_of(node);
    for (size_t i = 2; i < all.size(); i += 5) {
      sizes.push_back(all[i]), strides.push_back(all[i + 1]), dilations.push_back(all[i + 3]);
      before.push_back(all[i + 2]), after.push_back(all[i + 2] + all[i + 4]);
    }
  }

  Attributes attributes() const {
    Integers pads = before;
    pads.insert(pads.end(), after.begin(), after.end());
    return {{"kernel_shape", sizes}, {"strides", strides}, {"dilations", dilations}, {"pads", pads}};
  }

  Integers sizes, strides, dilations, before, after;
};

Value convolved(Translator& translator, const char* op, const UOp& node, const Windows& windows, Attributes more) {
  if (node.dtype() != f32 || std::ranges::min(windows.before) < 0 || std::ranges::min(windows.after) < 0) return {};
  if (may_be_empty(node[1])) return {};
  more.merge(windows.attributes());
  more["group"] = numbers_of(node)[0];
  return translator.apply(op, {translator.whole(node[1]), translator.whole(node[2])}, node.shape(), more);
}

Value transposed_convolution(Translator& translator, const UOp& node) {
  Windows windows(node);
  Integers extra;
  for (size_t i = 0; i < windows.sizes.size(); ++i) {
    const int64_t span = (windows.sizes[i] - 1) * windows.dilations[i] + 1;
    const UOp reach = (node[1].shape()[i + 2] - 1) * windows.strides[i] + (span - windows.before[i]);
    const std::optional<int64_t> excess = integer_of(simplify(reach - node.shape()[i + 2]));
    if (!excess || -*excess >= windows.strides[i]) return {};
    windows.after[i] = std::max<int64_t>(*excess, 0);
    extra.push_back(std::max<int64_t>(-*excess, 0));
  }
  return convolved(translator, "ConvTranspose", node, windows, {{"output_padding", extra}});
}

/// ONNX pools after exactly two other axes.
Value pooled(Translator& translator, const char* op, const UOp& node, int64_t spatial, const Attributes& attributes) {
  if (!has_kernel(op, node.dtype()) || may_be_empty(node)) return {};
  const auto batched = [&](UOps shape) {
    const UOps others(shape.begin(), shape.end() - spatial);
    if (others.size() == 2) return shape;
    shape.erase(shape.begin(), shape.begin() + std::ssize(others));
    shape.insert(shape.begin(), {index(1), product_of(others)});
    return shape;
  };
  const Value x = translator.reshape(translator.whole(node[1]), batched(node[1].shape()));
  return translator.reshape(translator.apply(op, {x}, batched(node.shape()), attributes), node.shape());
}

/// Rounding up is stated as padding: runtimes differ on `ceil_mode`.
Translation pooling(const char* op) {
  return [=](Translator& translator, const UOp& node) -> Value {
    const Windows windows(node);
    Attributes attributes = windows.attributes();
    for (size_t i = 0; i < windows.sizes.size(); ++i) {
      if (std::max(windows.before[i], windows.after[i]) >= windows.sizes[i]) return {};
    }
    if (numbers_of(node)[0] != 0 && std::ranges::max(windows.before) > 0) {
      if (windows.before != windows.after) return {};
      attributes["count_include_pad"] = int64_t{1};
    }
    return pooled(translator, op, node, std::ssize(windows.sizes), attributes);
  };
}

Translation adaptive_pooling(const char* global, const char* even) {
  return [=](Translator& translator, const UOp& node) -> Value {
    const int64_t spatial = numbers_of(node)[0];
    if (spatial > 3) return {};
    if (equals(product_of({node.shape().end() - spatial, node.shape().end()}), 1)) {
      return pooled(translator, global, node, spatial, {});
    }
    Integers sizes;
    for (int64_t axis = node.rank() - spatial; axis < node.rank(); ++axis) {
      const std::optional<int64_t> from = integer_of(node[1].shape()[axis]), to = integer_of(node.shape()[axis]);
      if (!from || !to || *from % *to != 0) return {};
      sizes.push_back(*from / *to);
    }
    return pooled(translator, even, node, spatial, {{"kernel_shape", sizes}, {"strides", sizes}});
  };
}

/// The sources are the input, eps, `statistics` others, and then the weight and the bias where those are given.
Value normalized(Translator& translator, const char* op, const UOp& node, int statistics, const UOps& extents,
                 Attributes attributes) {
  const std::optional<float> eps = float_of(node[2]);
  if (node.dtype() != f32 || !eps || may_be_empty(node)) return {};
  attributes["epsilon"] = *eps;
  UOps weights(node.sources().begin() + 3, node.sources().end());
  std::rotate(weights.begin(), weights.begin() + statistics, weights.end());
  if (node.as<Named>().name == "standardize" || numbers_of(node)[0] == 0) {
    weights.insert(weights.begin(), filled(extents, f32, 1));
  }
  if (std::ssize(weights) < statistics + 2) weights.insert(weights.begin() + 1, filled(extents, f32, 0));
  Values inputs{translator.whole(node[1])};
  for (const UOp& weight : weights) inputs.push_back(translator.whole(cast(weight, f32)));
  return translator.apply(op, inputs, node.shape(), attributes);
}

Value layer_normalization(Translator& translator, const UOp& node) {
  const int64_t first = numbers_of(node)[1];
  if (first == node.rank()) return {};
  const UOps extents(node.shape().begin() + first, node.shape().end());
  return normalized(translator, "LayerNormalization", node, 0, extents, {{"axis", first - node.rank()}});
}

Value instance_normalization(Translator& translator, const UOp& node) {
  return node.rank() < 3 ? Value() : normalized(translator, "InstanceNormalization", node, 0, {node.shape()[1]}, {});
}

/// As a group norm does.
Value standardized(Translator& translator, const UOp& node) {
  const Integers& axes = numbers_of(node);
  return std::ssize(axes) == node.rank() - 2 && !axes.empty() && axes[0] == 2 ? instance_normalization(translator, node)
                                                                              : Value();
}

Value resized(Translator& translator, const UOp& node) {
  const auto mode = static_cast<Interpolation>(numbers_of(node)[0]);
  const bool smooths = mode == Interpolation::linear || mode == Interpolation::bicubic;
  if (node.dtype() != f32 || node.rank() > 5 || (mode == Interpolation::bicubic && node.rank() != 4)) return {};
  if (node.shape() == node[1].shape() || may_be_empty(node)) return {};
  Attributes attributes{{"mode", !smooths ? "nearest" : mode == Interpolation::linear ? "linear" : "cubic"}};
  attributes["coordinate_transformation_mode"] = !smooths                   ? "asymmetric"
                                                 : numbers_of(node)[1] != 0 ? "align_corners"
                                                                            : "half_pixel";
  if (!smooths) attributes["nearest_mode"] = "floor";
  // Which neighbour is nearest depends on how positions are rounded, unless the factor is a power of two.
  for (int axis = 2; !smooths && axis < node.rank(); ++axis) {
    const UOp &from = node[1].shape()[axis], &to = node.shape()[axis];
    const int64_t factor = to.bounds().min / from.bounds().min;
    if (!std::has_single_bit<uint64_t>(factor) || product_of({from, index(factor)}) != to) return {};
  }
  const Values inputs{translator.whole(node[1]), {}, {}, translator.list_of(node.shape())};
  return translator.apply("Resize", inputs, node.shape(), attributes);
}

/// The layout of its sources and attributes is in tensor/layers/blocked_attention.cpp.
Value attended(Translator& translator, const UOp& node) {
  constexpr double unseen = -std::numeric_limits<double>::infinity();
  const Integers& flags = numbers_of(node);
  const bool causal = flags[0] != 0, has_mask = flags[5] != 0, has_lengths = flags[7] != 0, drops = flags[8] != 0;
  if (drops || node[2].shape()[3].bounds().min < 1) return {};
  const auto operand = [&](size_t source) {
    return equals(node.shape()[2], 1) ? reshape_axis(node[source], 2, {}) : node[source];
  };
  const UOp q = cast(operand(1), node.dtype());
  const auto for_each_head = [&](const UOp& x) {
    UOps shape = q.shape();
    std::copy(x.shape().end() - 2, x.shape().end(), shape.end() - 2);
    return broadcast(cast(x, node.dtype()), shape);
  };
  UOp scores = contract(q, for_each_head(uop::transpose(operand(2)))) * node[5], v = for_each_head(operand(3));
  const UOps shape = scores.shape();
  const int last = scores.rank() - 1;
  const UOp &queries = shape[last - 1], &keys = shape[last];
  if (has_mask) {
    scores = node[4].dtype() == bool_ ? where(operand(4), scores, unseen) : scores + cast(operand(4), node.dtype());
  }
  if (has_lengths) {
    const UOp ahead = causal ? cast(queries - 1, i64) - positions(shape, last - 1, i64) : constant(i64, 0);
    scores = where(positions(shape, last, i64) + ahead < broadcast(operand(6), shape), scores, unseen);
    v = where(positions(v.shape(), last - 1, i64) < broadcast(operand(6), v.shape()), v, 0);
  } else if (causal) {
    const UOp own = positions(shape, last - 1, i64), reach = keys == queries ? own : own + cast(keys - queries, i64);
    scores = where(positions(shape, last, i64) <= reach, scores, unseen);
  }
  UOp weights = translator.node_for(along_rows(translator, "Softmax", scores));
  // A query that sees no key gives zeros, where Softmax gives NaN.
  if (has_mask || has_lengths || (causal && !proves_less(queries - 1, keys))) {
    const UOp greatest = translator.node_for(reduction(translator, Op::Max, translator.whole(scores), {last}));
    weights = where(broadcast(equal(greatest, unseen), shape), 0, weights);
  }
  return translator.of(uop::reshape(contract(weights, v), node.shape()));
}

std::map<std::string, Translation> make_translations() {
  return {
      {"relu", activation("Relu")},
      {"sigmoid", activation("Sigmoid")},
      {"gelu", activation("Gelu")},
      {"gelu_tanh", activation("Gelu", {{"approximate", "tanh"}})},
      {"leaky_relu", activation("LeakyRelu", {}, "alpha")},
      {"elu", activation("Elu", {}, "alpha")},
      {"celu", activation("Celu", {}, "alpha")},
      {"selu", activation("Selu")},
      {"mish", activation("Mish")},
      {"plain_softplus", activation("Softplus")},
      {"softsign", activation("Softsign")},
      {"hardsigmoid", activation("HardSigmoid", {{"alpha", 1.0F / 6}})},
      {"hardswish", activation("HardSwish")},
      {"prelu", parametric_relu},
      {"clamp", clip},
      {"softmax", [](Translator& translator, const UOp& node) { return along_rows(translator, "Softmax", node[1]); }},
      {"log_softmax",
       [](Translator& translator, const UOp& node) { return along_rows(translator, "LogSoftmax", node[1]); }},
      {"reduce", named_reduction},
      {"mean", named_mean},
      {"matmul", matrix_product},
      {"linear", linear_layer},
      {"take", lookup("Gather")},
      {"gather", lookup("GatherElements")},
      {"order", top_positions},
      {"convolution",
       [](Translator& translator, const UOp& node) { return convolved(translator, "Conv", node, Windows(node), {}); }},
      {"transposed_convolution", transposed_convolution},
      {"max_pool", pooling("MaxPool")},
      {"avg_pool", pooling("AveragePool")},
      {"adaptive_max_pool", adaptive_pooling("GlobalMaxPool", "MaxPool")},
      {"adaptive_avg_pool", adaptive_pooling("GlobalAveragePool", "AveragePool")},
      {"layer_norm", layer_normalization},
      {"instance_norm", instance_normalization},
      {"standardize", standardized},
      {"running_norm",
       [](Translator& translator, const UOp& node) {
         return normalized(translator, "BatchNormalization", node, 2, {node.shape()[1]}, {});
       }},
      {"resize", resized},
      {"attention", attended},
  };
}

}  // namespace

Value translate_composite(Translator& translator, const UOp& node) {
  static const auto& translations = *new std::map(make_translations());
  const auto found = translations.find(node.as<Named>().name);
  return found != translations.end() ? found->second(translator, node) : Value();
}

}  // namespace mind::onnx::exporting
