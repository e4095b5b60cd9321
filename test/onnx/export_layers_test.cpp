// Layers leave as ONNX's own operators, with nothing around them, and give the same results.
#include "onnx/exported.h"

namespace exported {
namespace {

using namespace mind;
using checks::sample_f32;
using X = const Tensor&;

struct Layer {
  std::string name;
  Shape shape;
  std::function<Tensor(X)> function;
  /// Empty where ONNX has no operator for it.
  std::string operators = {};
};

void check_layers(const std::vector<Layer>& layers) {
  const Runtime runtime(checks::interpreter());
  for (const auto& [name, shape, function, operators] : layers) {
    INFO(name);
    const TensorProgram program(function, {{"x", f32, shape}});
    if (!operators.empty()) CHECK(operators_of(program) == operators);
    check_at(name, program);
    const auto slope = [&function = function](X x) {
      const NoGrad with_history(false);
      const Tensor input = param(x);
      return grad(sum(sin(function(input))), input);
    };
    check_at(name + "_gradient", TensorProgram(slope, {{"x", f32, shape}}), {3}, 2e-4);
  }
}

Tensor weight(const mind::Shape& shape) { return sample_f32(shape, 9); }
Tensor positive(int64_t count) { return tensor(checks::sample({count}, 4, 1, 2).to_vector<float>(), {count}); }

TEST_CASE("export: activations") {
  const Shape rows{"n", 5};
  check_layers({
      {"relu", rows, [](X x) { return relu(x); }, "Relu"},
      {"sigmoid", rows, [](X x) { return sigmoid(x); }, "Sigmoid"},
      {"silu", rows, [](X x) { return silu(x); }, "Sigmoid Mul"},
      {"gelu", rows, [](X x) { return gelu(x); }, "Gelu"},
      {"gelu_tanh", rows, [](X x) { return gelu_tanh(x); }, "Gelu"},
      {"leaky_relu", rows, [](X x) { return leaky_relu(x, 0.3); }, "LeakyRelu"},
      {"prelu", {"n", 5, 2}, [](X x) { return prelu(x, weight({5})); }, "Unsqueeze PRelu"},
      {"elu", rows, [](X x) { return elu(x, 0.7); }, "Elu"},
      {"celu", rows, [](X x) { return celu(x, 0.7); }, "Celu"},
      {"selu", rows, [](X x) { return selu(x); }, "Selu"},
      {"mish", rows, [](X x) { return mish(x); }, "Mish"},
      {"softplus", rows, [](X x) { return softplus(x); }, "Softplus"},
      {"steep_softplus", rows, [](X x) { return softplus(x, {.beta = 2, .threshold = 3}); }},
      {"softsign", rows, [](X x) { return softsign(x); }, "Softsign"},
      {"hardsigmoid", rows, [](X x) { return hardsigmoid(x * 2); }, "Mul HardSigmoid"},
      {"hardswish", rows, [](X x) { return hardswish(x * 2); }, "Mul HardSwish"},
      {"hardtanh", rows, [](X x) { return hardtanh(x, -1, 2); }, "Clip"},
      {"clamp", rows, [](X x) { return clamp(x, -1, 2); }, "Clip"},
      {"softmax", rows, [](X x) { return softmax(x); }, "Softmax"},
      {"softmax_of_columns", {"n", 3, "m"}, [](X x) { return softmax(x, 0); }, "Softmax"},
      {"log_softmax", {"n", 3, "m"}, [](X x) { return log_softmax(x, 1); }, "LogSoftmax"},
  });
}

TEST_CASE("export: products and convolutions") {
  const Runtime runtime(checks::interpreter());  // for the weights that are made here
  const Shape images{"n", 4, 6, 7};
  check_layers({
      {"linear", {"n", 5}, [](X x) { return linear(x, weight({3, 5}), weight({3})); }, "Gemm"},
      {"linear_of_rows",
       {"n", "m", 5},
       [](X x) { return linear(x, weight({3, 5}), weight({3})); },
       "Transpose MatMul Add"},
      {"linear_of_vector", {5}, [](X x) { return linear(x, weight({3, 5})); }, "Unsqueeze Gemm Squeeze"},
      {"matmul_and_bias", {"n", 5}, [](X x) { return matmul(x, weight({5, 3})) + weight({3}); }, "Gemm"},
      {"matmul_of_batches", {"n", 1, "m", 5}, [](X x) { return matmul(x, weight({2, 5, 3})); }, "MatMul"},
      {"einsum", {"n", 4, 5}, [](X x) { return einsum("bij,bkj,j->kbi", {x, x, weight({5})}); }},
      {"quantized",
       {"n", 16},
       [w = quantize(weight({3, 16}), {.bits = 4, .group_size = 8})](X x) { return linear(x, w); }},
      {"conv1d", {"n", 4, "m"}, [](X x) { return conv1d(x, weight({2, 4, 3}), {.stride = 2, .padding = 1}); }, "Conv"},
      {"conv2d", images, [](X x) { return conv2d(x, weight({6, 2, 3, 2}), {{2, 1}, {1, 0}, {1, 2}, 2, weight({6})}); },
       "Conv"},
      {"conv3d", {2, 3, 4, 5}, [](X x) { return conv3d(x, weight({2, 2, 2, 2, 2})); }, "Unsqueeze Conv Squeeze"},
      {"conv_in_f64", images, [](X x) { return conv2d(x.cast(f64), weight({2, 4, 3, 3}).cast(f64), {2, 1}); }},
      {"conv_transpose",
       {"n", 4, 3, "m"},
       [](X x) { return conv_transpose2d(x, weight({4, 3, 3, 3}), {2, 1, {1, 0}, 1, 2, weight({6})}); },
       "ConvTranspose"},
      {"dilated_conv_transpose",
       {"n", 2, 5},
       [](X x) { return conv_transpose1d(x, weight({2, 3, 3}), {.output_padding = 1, .dilation = 2}); }},
  });
}

TEST_CASE("export: pooling and resizing") {
  using enum Interpolation;
  const Shape images{"n", 2, 6, 8}, any{1, 2, "h", "w"};
  check_layers({
      {"max_pool", images, [](X x) { return max_pool2d(x, 3, {.stride = 2, .padding = 1}); }, "MaxPool"},
      {"max_pool_rounded_up", any, [](X x) { return max_pool2d(x, 2, {.ceil_mode = true}); }, "MaxPool"},
      {"dilated_max_pool", images, [](X x) { return max_pool2d(x, 2, {3, 1, 2, true}); }},
      {"max_pool_of_rows", {"n", 9}, [](X x) { return max_pool1d(x, 2); }, "Unsqueeze MaxPool Squeeze"},
      {"avg_pool", images, [](X x) { return avg_pool2d(x, 3, {.stride = 2, .padding = 1}); }, "AveragePool"},
      {"avg_pool_inside", images, [](X x) { return avg_pool2d(x, 3, {2, 1, 1, true, false}); }, "AveragePool"},
      {"avg_pool_rounded_up", images, [](X x) { return avg_pool2d(x, 3, {2, 1, 1, true, true}); }},
      {"global_average", any, [](X x) { return adaptive_avg_pool2d(x, 1); }, "GlobalAveragePool"},
      {"global_maximum", any, [](X x) { return adaptive_max_pool2d(x, 1); }, "GlobalMaxPool"},
      {"even_bins", images, [](X x) { return adaptive_avg_pool2d(x, 2); }, "AveragePool"},
      {"uneven_bins", any, [](X x) { return adaptive_max_pool2d(x, 3); }},
      {"nearest", {1, 2, 3, 4}, [](X x) { return interpolate(x, {.scale_factor = 2}); }, "Resize"},
      {"nearest_thirds", any, [](X x) { return interpolate(x, {.size = {5, 3}, .mode = nearest_exact}); }},
      {"bilinear",
       {1, 2, 3, 4},
       [](X x) { return interpolate(x, {.size = {5, 1}, .mode = Interpolation::linear}); },
       "Resize"},
      {"linear_corners", {"n", 2, "m"}, [](X x) { return interpolate(x, {{}, 3, Interpolation::linear, true}); }},
      {"bilinear_by_factor", images, [](X x) { return interpolate(x, {{}, 0.7, Interpolation::linear}); }},
      {"bicubic", any, [](X x) { return interpolate(x, {.scale_factor = 2, .mode = bicubic}); }},
  });
}

TEST_CASE("export: norms and reductions") {
  const Shape cubes{"n", 4, "m"};
  check_layers({
      {"layer_norm",
       {"n", "m", 4},
       [](X x) { return layer_norm(x, {weight({4}), positive(4)}); },
       "LayerNormalization"},
      {"plain_layer_norm", cubes, [](X x) { return layer_norm(x, {.normalized_shape = {4, x.size(2)}}); }},
      {"shifted_layer_norm", {"n", 4}, [](X x) { return layer_norm(x, {.bias = weight({4})}); }},
      {"rms_norm",
       {"n", 4},
       [](X x) { return rms_norm(x, {weight({4})}); },
       "Mul ReduceMean Add Sqrt Reciprocal Mul Mul"},
      {"batch_norm", cubes, [](X x) { return batch_norm(x, weight({4}), positive(4), {positive(4), weight({4})}); },
       "BatchNormalization"},
      {"plain_batch_norm", {"n", 4}, [](X x) { return batch_norm(x, weight({4}), positive(4)); }},
      {"instance_norm",
       {"n", 4, 5},
       [](X x) { return instance_norm(x, {positive(4), weight({4})}); },
       "InstanceNormalization"},
      {"group_norm", cubes, [](X x) { return group_norm(x, 2, {positive(4), weight({4})}); }},
      {"mean", cubes, [](X x) { return mean(x, {0, 2}); }, "ReduceMean"},
      {"sum", cubes, [](X x) { return sum(x, 1, true); }, "ReduceSum"},
      {"prod", cubes, [](X x) { return prod(x, 1); }, "ReduceProd"},
      {"max", cubes, [](X x) { return max(x); }, "ReduceMax"},
      {"spread", cubes, [](X x) { return stddev(x, 1) + logsumexp(x, 1) + norm(x, 3, 1); }},
      {"cumsum", cubes, [](X x) { return cumsum(x, 0); }, "CumSum"},
      {"cumprod", cubes, [](X x) { return cumprod(x / 2, 2); }},
      {"logcumsumexp", cubes, [](X x) { return logcumsumexp(x, 0); }},
      {"cummax", cubes, [](X x) { return cummax(x, 0).values; }},
      {"sort", {"n", "m"}, [](X x) { return sort(x).values; }, "Shape TopK GatherElements"},
      {"topk", cubes, [](X x) { return topk(x, 2, 1).values; }},
      {"cross_entropy", {"n", 4}, [](X x) { return cross_entropy(x, argmin(x, 1)); }},
  });
}

TEST_CASE("export: attention") {
  const Shape heads{"n", 4, "m", 6};
  const auto some = [](X x) { return sin(x.slice(1, 0, 2)); };
  check_layers({
      {"attention", heads, [](X x) { return attention(x, x, x); }, "Transpose MatMul Mul Softmax MatMul"},
      {"causal_attention", heads, [](X x) { return attention(x, sin(x), cos(x), {.causal = true}); }},
      {"grouped_attention", heads, [&](X x) { return attention(x, some(x), some(x), {.causal = true, .scale = 0.3}); }},
      {"fewer_keys", heads, [](X x) { return attention(x, x.slice(2, 0, 2), x.slice(2, 0, 2), {.causal = true}); }},
      {"masked_attention", heads,
       [](X x) { return attention(x, x, x, {.mask = x.slice(3, 0, 1).transpose(2, 3) > 0}); }},
      {"biased_attention", heads, [&](X x) { return attention(x, some(x), some(x), {.mask = x.slice(3, 0, 1)}); }},
      {"attention_to_lengths", heads,
       [](X x) { return attention(x, x, x, {.causal = true, .lengths = arange(x.size(0)) % (x.size(2) + 1)}); }},
      {"rotary", heads, [](X x) { return rotary(x, 3); }},
  });
}

TEST_CASE("export: views and indices") {
  const Shape cubes{"n", 6, "m"};
  const auto places = [] { return tensor({{0, -1}, {3, 3}}); };
  check_layers({
      {"broadcast", cubes, [](X x) { return x * weight({6, 1}) + 1; }, "Mul Add"},
      {"heads", {"n", "m", 6}, [](X x) { return x.unflatten(2, {2, 3}).transpose(1, 2); }, "Reshape Transpose"},
      {"views_that_cancel", cubes, [](X x) { return -x.transpose(0, 2).transpose(2, 0).flatten().reshape(x.shape()); },
       "Neg"},
      {"rearranged", cubes, [](X x) { return x.permute({2, 0, 1}).reshape({x.size(0), 2, x.size(2), 3}); }},
      {"repeated", cubes, [](X x) { return x.unsqueeze(1).expand({-1, 3, -1, -1}).flatten(0, 1).repeat({2, 1, 2}); }},
      {"sliced", cubes, [](X x) { return x.slice(1, 1, 6, 2).slice(2, -2, 100).slice(0, 1, 5).flip({0, 1, 2}); }},
      {"padded", cubes, [](X x) { return pad(x, {{1, 0}, {-2, 3}, {2, -1}}, 1.5); }},
      {"reflected", cubes, [](X x) { return pad(x, {{0, 0}, {2, 3}, {0, 0}}, PadMode::reflect); }},
      {"rolled", cubes, [](X x) { return roll(x, {2, -1}, {0, 1}); }},
      {"windows", cubes, [](X x) { return x.unfold(1, 3, 2); }},
      {"joined", cubes, [](X x) { return concat({x, x * 2}, 2); }, "Mul Concat"},
      {"triangles", cubes, [](X x) { return sum(tril(x, -1)) + triu(x, 2).diagonal(1); }},
      {"take", cubes, [&](X x) { return take(x, places(), 1); }, "Gather"},
      {"gather", {4, 2}, [&](X x) { return gather(x, 0, places()); }, "GatherElements"},
      {"scatter", {"n", 6}, [](X x) { return scatter(x, 1, argsort(x).slice(1, 0, 3), x * 2); }},
      {"scatter_add", {5, 3}, [&](X x) { return scatter_add(x, 0, places(), x * x); }},
  });
}

}  // namespace
}  // namespace exported
