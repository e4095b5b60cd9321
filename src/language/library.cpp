// The table of the library's operations. Options become arguments with the same names and defaults.
#include "language/operation.h"
#include "mind/activations.h"
#include "mind/attention.h"
#include "mind/convolution.h"
#include "mind/creation.h"
#include "mind/elementwise.h"
#include "mind/error.h"
#include "mind/indexing.h"
#include "mind/layers.h"
#include "mind/losses.h"
#include "mind/modes.h"
#include "mind/movement.h"
#include "mind/normalization.h"
#include "mind/pooling.h"
#include "mind/products.h"
#include "mind/random.h"
#include "mind/reductions.h"
#include "mind/sort.h"
#include "support/format.h"

namespace mind::language {
namespace {

using X = const Tensor&;
using Optional = const std::optional<Tensor>&;
using Either = const Operand&;
using Text = const std::string&;

Tensor given(Optional tensor) { return tensor.value_or(Tensor()); }
Value pair_of(const Sorted& sorted) { return list_of({sorted.values, sorted.indices}); }

Reduction reduction_named(Text name) {
  if (name == "mean" || name == "sum") return name == "sum" ? Reduction::sum : Reduction::mean;
  if (name == "none" || name == "batchmean") return name == "none" ? Reduction::none : Reduction::batchmean;
  throw Error(R"(a reduction is "mean", "sum", "none" or "batchmean")");
}

// A macro for each family, since an overloaded name can't be passed.
#define MIND_UNARY(name) table.define(#name, "x", [](X x) { return name(x); });
#define MIND_BINARY(name) table.define(#name, "a, b", [](X a, Either b) { return name(a, b); });
#define MIND_REDUCTION(name)                                                                                      \
  table.define(#name, "x, axis = none, keepdim = false", [](X x, const std::optional<Axes>& axes, bool keepdim) { \
    return axes || keepdim ? name(x, axes.value_or(all_axes(x)), keepdim) : name(x);                              \
  });
#define MIND_CONVOLUTION(name)                                                                                      \
  table.define(                                                                                                     \
      #name, "x, weight, bias = none, stride = 1, padding = 0, dilation = 1, groups = 1",                           \
      [](X x, X weight, Optional bias, const Axes& stride, const Axes& padding, const Axes& dilation, int groups) { \
        return name(                                                                                                \
            x, weight,                                                                                              \
            {.stride = stride, .padding = padding, .dilation = dilation, .groups = groups, .bias = given(bias)});   \
      });
#define MIND_POOLING(name)                                                                                           \
  table.define(#name, "x, kernel, stride = none, padding = 0, ceil_mode = false",                                    \
               [](X x, const Axes& kernel, const std::optional<Axes>& stride, const Axes& padding, bool ceil_mode) { \
                 return name(x, kernel,                                                                              \
                             {.stride = stride.value_or(kernel), .padding = padding, .ceil_mode = ceil_mode});       \
               });
#define MIND_LOSS(name)                                                                       \
  table.define(#name, R"(x, target, reduction = "mean")", [](X x, X target, Text reduction) { \
    return name(x, target, {.reduction = reduction_named(reduction)});                        \
  });
#define MIND_FILLED(name) \
  table.define(#name, "shape, dtype = f32", [](const Shape& shape, DType dtype) { return name(shape, dtype); });

Axes all_axes(X x) {
  std::vector<int> axes;
  while (std::ssize(axes) < x.rank()) axes.push_back(static_cast<int>(axes.size()));
  return axes;
}

void define_elementwise(Operations& table) {
  // clang-format off
  MIND_UNARY(exp) MIND_UNARY(exp2) MIND_UNARY(expm1) MIND_UNARY(log) MIND_UNARY(log2) MIND_UNARY(log10)
  MIND_UNARY(log1p) MIND_UNARY(rsqrt) MIND_UNARY(reciprocal) MIND_UNARY(square) MIND_UNARY(abs) MIND_UNARY(sign)
  MIND_UNARY(sin) MIND_UNARY(cos) MIND_UNARY(tan) MIND_UNARY(asin) MIND_UNARY(acos) MIND_UNARY(atan)
  MIND_UNARY(sinh) MIND_UNARY(cosh) MIND_UNARY(tanh) MIND_UNARY(erf) MIND_UNARY(floor) MIND_UNARY(ceil)
  MIND_UNARY(round) MIND_UNARY(trunc) MIND_UNARY(isnan) MIND_UNARY(isinf) MIND_UNARY(isfinite) MIND_UNARY(sigmoid)
  MIND_UNARY(relu) MIND_UNARY(relu6) MIND_UNARY(elu) MIND_UNARY(selu) MIND_UNARY(gelu) MIND_UNARY(gelu_tanh)
  MIND_UNARY(silu) MIND_UNARY(mish) MIND_UNARY(softplus) MIND_UNARY(hardsigmoid) MIND_UNARY(hardswish)
  MIND_UNARY(log_sigmoid) MIND_UNARY(zeros_like) MIND_UNARY(ones_like) MIND_UNARY(rand_like) MIND_UNARY(randn_like)
  MIND_BINARY(maximum) MIND_BINARY(minimum) MIND_BINARY(atan2) MIND_BINARY(logaddexp)
      // clang-format on
      table.define("pow", "x, exponent", [](X x, const Value& exponent) {
        return exponent.as<double>() || (exponent.as<Dim>() && !exponent.as<Dim>()->is_symbolic())
                   ? pow(x, convert<Scalar>(exponent))
                   : pow(x, convert<Tensor>(exponent));
      });
  table.define("leaky_relu", "x, negative_slope = 0.01", [](X x, double slope) { return leaky_relu(x, slope); });
  table.define("clamp", "x, min, max", [](X x, Either low, Either high) { return clamp(x, low, high); });
  table.define("where", "condition, a, b", [](X condition, Either a, Either b) { return where(condition, a, b); });
  table.define("masked_fill", "x, mask, value", [](X x, X mask, Either value) { return masked_fill(x, mask, value); });
  table.define("cast", "x, dtype", [](X x, DType dtype) { return x.cast(dtype); });
  table.define("detach", "x", [](X x) { return x.detach(); });
}

void define_creation(Operations& table) {
  // clang-format off
  MIND_FILLED(zeros) MIND_FILLED(ones) MIND_FILLED(rand) MIND_FILLED(randn)
      // clang-format on
      table.define("tensor", "values, dtype = none", tensor_literal);
  table.define("full", "shape, value, dtype = f32",
               [](const Shape& shape, Scalar value, DType dtype) { return full(shape, value, dtype); });
  table.define("arange", "start, stop = none, step = 1, dtype = i64",
               [](const Dim& start, const std::optional<Dim>& stop, const Dim& step, DType dtype) {
                 return stop || step != 1 ? arange(stop ? start : 0, stop.value_or(start), step, dtype)
                                          : arange(start, dtype);
               });
  table.define("eye", "size, dtype = f32", [](const Dim& size, DType dtype) { return eye(size, dtype); });
  table.define("one_hot", "labels, classes, dtype = i64",
               [](X labels, const Dim& classes, DType dtype) { return one_hot(labels, classes, dtype); });
}

void define_movement(Operations& table) {
  table.define("shape", "x", [](X x) {
    std::vector<Value> extents;
    for (const Dim& extent : x.shape()) extents.push_back({extent});
    return Items(std::move(extents));
  });
  table.define("size", "x, axis", [](X x, int axis) { return x.size(axis); });
  table.define("reshape", "x, shape", [](X x, const Shape& shape) { return x.reshape(shape); });
  table.define("broadcast expand", "x, shape", [](X x, const Shape& shape) { return x.expand(shape); });
  table.define("permute", "x, axes", [](X x, const Axes& axes) { return x.permute(axes); });
  table.define("transpose", "x, first = -2, second = -1",
               [](X x, int first, int second) { return x.transpose(first, second); });
  table.define("flatten", "x, first = 0, last = -1", [](X x, int first, int last) { return x.flatten(first, last); });
  table.define("unflatten", "x, axis, extents",
               [](X x, int axis, const Shape& extents) { return x.unflatten(axis, extents); });
  table.define("squeeze", "x, axis", [](X x, const Axes& axes) { return x.squeeze(axes); });
  table.define("unsqueeze", "x, axis", [](X x, int axis) { return x.unsqueeze(axis); });
  table.define("flip", "x, axis", [](X x, const Axes& axes) { return x.flip(axes); });
  table.define("repeat", "x, times", [](X x, const Shape& times) { return x.repeat(times); });
  table.define(
      "slice", "x, axis, start, stop, step = 1",
      [](X x, int axis, const Dim& start, const Dim& stop, int64_t step) { return x.slice(axis, start, stop, step); });
  table.define("select", "x, axis, position",
               [](X x, int axis, const Dim& position) { return x.select(axis, position); });
  table.define("chunk", "x, count, axis = 0", [](X x, int64_t count, int axis) {
    constexpr int64_t most_parts = 4096;
    if (count > most_parts) support::fail<LimitError>("chunk: a program may ask for {} parts", most_parts);
    return list_of(x.chunk(count, axis));
  });
  table.define("concat", "parts, axis = 0",
               [](const std::vector<Tensor>& parts, int axis) { return concat(parts, axis); });
  table.define("stack", "parts, axis = 0",
               [](const std::vector<Tensor>& parts, int axis) { return stack(parts, axis); });
  table.define("pad", "x, pairs, value = 0", [](X x, const std::vector<Axes>& pairs, Scalar value) {
    std::vector<std::pair<int64_t, int64_t>> amounts;
    for (const Axes& pair : pairs) {
      if (pair.size() != 2) throw ShapeError("pad: it takes [before, after] for each axis, from the first");
      amounts.emplace_back(pair[0], pair[1]);
    }
    return pad(x, amounts, value);
  });
  table.define("tril", "x, diagonal = 0", [](X x, const Dim& diagonal) { return tril(x, diagonal); });
  table.define("triu", "x, diagonal = 0", [](X x, const Dim& diagonal) { return triu(x, diagonal); });
  table.define("take", "x, indices, axis = 0", [](X x, X indices, int axis) { return take(x, indices, axis); });
  table.define("gather", "x, axis, indices", [](X x, int axis, X indices) { return gather(x, axis, indices); });
  table.define("scatter", "x, axis, indices, source",
               [](X x, int axis, X indices, X source) { return scatter(x, axis, indices, source); });
  table.define("scatter_add", "x, axis, indices, source",
               [](X x, int axis, X indices, X source) { return scatter_add(x, axis, indices, source); });
}

void define_reductions(Operations& table) {
  // clang-format off
  MIND_REDUCTION(sum) MIND_REDUCTION(mean) MIND_REDUCTION(prod) MIND_REDUCTION(max) MIND_REDUCTION(min)
  MIND_REDUCTION(logsumexp) MIND_REDUCTION(all) MIND_REDUCTION(any) MIND_REDUCTION(var) MIND_REDUCTION(stddev)
      // clang-format on
      using Axis = std::optional<int>;
  table.define("argmax", "x, axis = none, keepdim = false",
               [](X x, Axis axis, bool keepdim) { return axis ? argmax(x, *axis, keepdim) : argmax(x); });
  table.define("argmin", "x, axis = none, keepdim = false",
               [](X x, Axis axis, bool keepdim) { return axis ? argmin(x, *axis, keepdim) : argmin(x); });
  table.define("norm", "x, order = 2, axis = none, keepdim = false",
               [](X x, double order, const std::optional<Axes>& axes, bool keepdim) {
                 return axes || keepdim ? norm(x, order, axes.value_or(all_axes(x)), keepdim) : norm(x, order);
               });
  table.define("cumsum", "x, axis", [](X x, int axis) { return cumsum(x, axis); });
  table.define("sort", "x, axis = -1, descending = false",
               [](X x, int axis, bool descending) { return pair_of(sort(x, axis, {descending})); });
  table.define("topk", "x, k, axis = -1, largest = true",
               [](X x, const Dim& k, int axis, bool largest) { return pair_of(topk(x, k, axis, {largest})); });
  table.define("matmul", "a, b", [](X a, X b) { return matmul(a, b); });
  table.define("outer", "a, b", [](X a, X b) { return outer(a, b); });
  table.define("einsum", "equation, operands...",
               [](Text equation, const std::vector<Tensor>& operands) { return einsum(equation, operands); });
}

void define_layers(Operations& table) {
  // clang-format off
  MIND_CONVOLUTION(conv1d) MIND_CONVOLUTION(conv2d) MIND_CONVOLUTION(conv3d) MIND_CONVOLUTION(conv_transpose2d)
  MIND_POOLING(max_pool1d) MIND_POOLING(max_pool2d) MIND_POOLING(avg_pool1d) MIND_POOLING(avg_pool2d)
  MIND_LOSS(mse_loss) MIND_LOSS(l1_loss) MIND_LOSS(huber_loss) MIND_LOSS(nll_loss) MIND_LOSS(kl_div)
  MIND_LOSS(binary_cross_entropy) MIND_LOSS(binary_cross_entropy_with_logits)
      // clang-format on
      table.define(
          "cross_entropy", R"(logits, target, reduction = "mean", label_smoothing = 0, ignore_index = -100)",
          [](X logits, X target, Text reduction, double smoothing, int64_t ignored) {
            return cross_entropy(
                logits, target,
                {.ignore_index = ignored, .reduction = reduction_named(reduction), .label_smoothing = smoothing});
          });
  table.define("adaptive_avg_pool2d", "x, size", [](X x, const Axes& size) { return adaptive_avg_pool2d(x, size); });
  table.define("linear", "x, weight, bias = none",
               [](X x, X weight, Optional bias) { return linear(x, weight, given(bias)); });
  table.define("embedding", "indices, weight", [](X indices, X weight) { return embedding(indices, weight); });
  table.define("dropout", "x, p, training = none", [](X x, double p, std::optional<bool> training) {
    const bool is_valid = p >= 0 && p <= 1;
    return training.value_or(is_training()) || !is_valid ? dropout(x, p) : x;
  });
  table.define("softmax", "x, axis = -1", [](X x, int axis) { return softmax(x, axis); });
  table.define("log_softmax", "x, axis = -1", [](X x, int axis) { return log_softmax(x, axis); });
  table.define(
      "layer_norm", "x, weight = none, bias = none, eps = 1e-5",
      [](X x, Optional weight, Optional bias, double eps) { return layer_norm(x, {given(weight), given(bias), eps}); });
  table.define("rms_norm", "x, weight = none, eps = none",
               [](X x, Optional weight, std::optional<double> eps) { return rms_norm(x, {given(weight), eps}); });
  table.define("group_norm", "x, groups, weight = none, bias = none, eps = 1e-5",
               [](X x, int groups, Optional weight, Optional bias, double eps) {
                 return group_norm(x, groups, {given(weight), given(bias), eps});
               });
  table.define("batch_norm",
               "x, running_mean, running_var, weight = none, bias = none, training = false, momentum = 0.1, eps = 1e-5",
               [](X x, Optional mean, Optional variance, Optional weight, Optional bias, bool training, double momentum,
                  double eps) {
                 return batch_norm(x, given(mean), given(variance),
                                   {given(weight), given(bias), training, momentum, eps});
               });
  table.define("attention", "q, k, v, causal = false, mask = none, scale = none, dropout = 0",
               [](X q, X k, X v, bool causal, Optional mask, std::optional<double> scale, double dropped) {
                 return attention(q, k, v, {causal, given(mask), scale, dropped});
               });
  table.define(
      "rotary", "x, positions = 0, base = 10000, interleaved = false",
      [](X x, Either positions, double base, bool interleaved) { return rotary(x, positions, {base, interleaved}); });
}

#undef MIND_UNARY
#undef MIND_BINARY
#undef MIND_REDUCTION
#undef MIND_CONVOLUTION
#undef MIND_POOLING
#undef MIND_LOSS
#undef MIND_FILLED

/// A real number is passed as a float.
Value call_kernel(const Kernel& kernel, const Items& values, const KernelLaunch& launch) {
  std::vector<KernelArgument> arguments;
  for (const Value& value : *values) {
    arguments.push_back(value.as<KernelOutput>() ? KernelArgument(*value.as<KernelOutput>())
                        : value.as<Dim>()        ? KernelArgument(*value.as<Dim>())
                        : value.as<double>()     ? KernelArgument(static_cast<float>(*value.as<double>()))
                                                 : KernelArgument(convert<Tensor>(value)));
  }
  const std::vector<Tensor> outputs = kernel(arguments, launch);
  return outputs.size() == 1 ? Value{outputs[0]} : list_of(outputs);
}

void define_kernels(Operations& table) {
  const auto in_c = [](Text name, Text source, const Items& arguments) {
    return call_kernel(Kernel::c(name, source), arguments, {});
  };
  const auto in_cuda = [](Text name, Text source, const Items& arguments, const Shape& grid, const Shape& block) {
    return call_kernel(Kernel::cuda(name, source), arguments, {grid, block});
  };
  table.define("output", "shape, dtype = f32",
               [](const Shape& shape, DType dtype) { return KernelOutput(shape, dtype); });
  table.define("c_kernel", "name, source, arguments...", in_c).is_native = true;
  table.define("cuda_kernel", "name, source, arguments..., grid, block", in_cuda).is_native = true;
}

}  // namespace

void define_library(Operations& table) {
  for (const auto define :
       {define_elementwise, define_creation, define_movement, define_reductions, define_layers, define_kernels})
    define(table);
}

}  // namespace mind::language
