// What PyTorch's fixtures cannot show of the functional layers: errors, kernels, modes, symbols and second derivatives.
#include <functional>

#include "device/cpu/hardware.h"
#include "tensor/checks.h"

using namespace mind;
using namespace checks;

namespace {

/// One trace, with the last axis of [2, 2, length] symbolic, gives the same bits as plain calls; so does the gradient.
void check_symbolic(const std::function<Tensor(const Tensor&)>& layer) {
  const auto with_gradient = [&](const Tensor& input) {
    const Tensor x = param(input), y = layer(x);
    return std::vector{y, grad(sum(y * y), x)};
  };
  auto traced = jit(with_gradient, {.dynamic = {{.argument = 0, .axis = 2, .max = 12, .min = 4}}});
  for (const int length : {4, 7, 12}) {
    CAPTURE(length);
    const Tensor x = sample_f32({2, 2, length}, length);
    const std::vector<Tensor> results = traced(x), expected = with_gradient(x);
    CHECK(results[0].shape() == expected[0].shape());
    CHECK(values(results[0]) == values(expected[0]));
    CHECK(values(results[1]) == values(expected[1]));
  }
}

/// Compares the second derivative along one direction with a difference of first derivatives.
void check_second_derivative(const Tensor& at, const std::function<Tensor(const Tensor&)>& layer) {
  const auto slope = [&](const Tensor& x) {
    const Tensor y = layer(x);
    return grad(sum(y * y * sample(y.shape(), 1)), x);
  };
  constexpr double step = 1e-6;
  const Tensor x = param(at), direction = sample(at.shape(), 2);
  const Tensor difference = slope(param(at + step * direction)) - slope(param(at - step * direction));
  CHECK(values(grad(sum(slope(x) * direction), x)) == near((difference / (2 * step)).to_vector<double>(), 1e-6));
}

}  // namespace

TEST_CASE("functional: a layer with its weights is one kernel") {
  const Runtime runtime;
  for (const Shape& shape : {Shape{1, 1, 576}, Shape{2, 70, 768}}) {
    CAPTURE(shape);
    const Tensor x = sample_f32(shape, 1), scale = sample_f32({shape[-1]}, 2), shift = sample_f32({shape[-1]}, 3);
    CHECK(kernels_for(layer_norm(x, {.weight = scale, .bias = shift})) == 1);
    CHECK(kernels_for(rms_norm(x, {.weight = scale})) == 1);
    CHECK(kernels_for(relu(linear(x, sample_f32({24, shape[-1]}, 4), sample_f32({24}, 5)))) == 1);
  }
  const Tensor images = sample_f32({2, 4, 8, 8}, 1);
  for (const int filters : {1, 4, 16}) {
    CAPTURE(filters);
    const Tensor weight = sample_f32({filters, 4, 3, 3}, 3), each = sample_f32({filters}, 2);
    CHECK(kernels_for(relu(conv2d(images, weight, {.bias = each}))) == 1);
    // A CPU first copies a padded image if the filters fill half of its vectors, whose width differs between machines.
    const bool copies = images.device() == "cpu" && 2 * filters >= device::cpu::host_target().vector_bytes / 4;
    CHECK(kernels_for(relu(conv2d(images, weight, {.padding = 1, .bias = each}))) == (copies ? 2 : 1));
  }
  CHECK(kernels_for(adaptive_avg_pool2d(images, 1)) == 1);
}

TEST_CASE("functional: batch_norm assigns its running statistics, traced or not") {
  const Tensor x = tensor({{1., 10.}, {3., 10.}});
  const Tensor means = zeros({2}), variances = ones({2});
  const auto train = [&](const Tensor& batch) {
    return batch_norm(batch, means, variances, {.training = true, .momentum = 0.5});
  };
  auto traced = jit(train, {.dynamic = {{.argument = 0, .axis = 0, .max = 8}}});
  CHECK(values(train(x)) == near({-1, 0, 1, 0}));
  CHECK(values(concat({means, variances})) == exactly({1, 5, 1.5, 0.5}));
  CHECK(values(traced(x)) == near({-1, 0, 1, 0}));
  CHECK(values(concat({means, variances})) == exactly({1.5, 7.5, 1.75, 0.25}));
  traced(x.slice(0, 0, 1));
  const Values last = exactly({1.25, 8.75, 0.875, 0.125});
  CHECK(values(concat({means, variances})) == last);

  // None of these changes them.
  CHECK(train(zeros({0, 2})).shape() == Shape{0, 2});
  CHECK_FAILS(train(zeros({1, 2})), ShapeError, "more than one value");
  CHECK_FAILS(batch_norm(x, means, variances, {.weight = ones({3}), .training = true}), ShapeError, "weight");
  batch_norm(x, means, variances).realize();
  CHECK(values(concat({means, variances})) == last);
  CHECK(values(batch_norm(x, {}, {}, {.training = true})) == near({-1, 0, 1, 0}));
}

TEST_CASE("functional: dropout of channels") {
  const Runtime runtime(interpreter());
  const Tensor dropped = dropout2d(ones({50, 40, 2, 3}), 0.75).realize();
  const Tensor greatest = max(dropped, {2, 3});
  CHECK(values(min(dropped, {2, 3})) == values(greatest));
  CHECK(max(greatest).item<float>() == 4);
  CHECK(values(mean(greatest)) == near({1}, 0.15));
  // Neither the images of a batch nor the channels of an image share a draw.
  CHECK(min(max(greatest, 0)).item<float>() == 4);
  CHECK(min(max(greatest, 1)).item<float>() == 4);
  CHECK(values(dropout1d(ones({1, 2}), 1)) == exactly({0, 0}));
  CHECK(values(dropout3d(ones({1, 1, 1, 2}), 0)) == exactly({1, 1}));
}

TEST_CASE("functional: in 16 bits the bias is added before the one rounding, and losses are f32") {
  const Runtime runtime(interpreter());
  const Tensor x = tensor({256., 1.}), w = ones({1, 2}), bias = ones({1});  // bf16 has 256 and 258, but no 257
  const Autocast autocast;
  for (const Tensor& y : {linear(x, w, bias), conv1d(x.reshape({2, 1}), w.reshape({1, 2, 1}), {.bias = bias}),
                          conv_transpose1d(x.reshape({2, 1}), w.reshape({2, 1, 1}), {.bias = bias})}) {
    CHECK(y.dtype() == bf16);
    CHECK(values(y) == exactly({258}));
  }
  const Tensor narrow = x.cast(bf16);
  CHECK(layer_norm(narrow, {.weight = x}).dtype() == bf16);
  CHECK(cross_entropy(narrow, tensor(0)).dtype() == f32);
  CHECK(values(l1_loss(narrow, zeros({2}, bf16), {.reduction = Reduction::sum})) == exactly({257}));
  const Autocast off(std::nullopt);
  CHECK(mse_loss(narrow, narrow).dtype() == bf16);
}

TEST_CASE("functional: symbolic extents") {
  const Runtime runtime(interpreter());
  const Tensor filters = sample_f32({2, 2, 3}, 1);
  check_symbolic([&](const Tensor& x) { return conv1d(x, filters, {.stride = 2, .padding = 1}); });
  check_symbolic([&](const Tensor& x) { return conv_transpose1d(x, filters, {.stride = 2, .output_padding = 1}); });
  check_symbolic([&](const Tensor& x) { return conv_transpose1d(x, filters, {.stride = 4, .padding = 1}); });
  check_symbolic([&](const Tensor& x) { return conv1d(x, filters, {.stride = 3, .padding = 1}); });
  check_symbolic([&](const Tensor& x) { return linear(x.transpose(1, 2), filters[0].transpose(0, 1)); });
  check_symbolic([](const Tensor& x) { return max_pool1d(x, 3, {.stride = 2, .padding = 1, .ceil_mode = true}); });
  check_symbolic([](const Tensor& x) { return avg_pool1d(x, 3, {.ceil_mode = true}); });
  check_symbolic([](const Tensor& x) { return adaptive_max_pool1d(x, 3); });
  check_symbolic([](const Tensor& x) { return adaptive_avg_pool1d(x, 1); });
  check_symbolic([](const Tensor& x) { return interpolate(x, {.scale_factor = 2}); });
  check_symbolic([](const Tensor& x) { return interpolate(x, {.scale_factor = 1.5, .mode = Interpolation::linear}); });
  check_symbolic([](const Tensor& x) { return interpolate(x, {.size = {x.size(2) + 1}}); });
  check_symbolic([](const Tensor& x) { return rms_norm(layer_norm(x)); });
  check_symbolic([](const Tensor& x) { return instance_norm(group_norm(x, 1)); });
  check_symbolic([](const Tensor& x) { return cross_entropy(x, argmin(x, 1), {.label_smoothing = 0.1}); });
  check_symbolic([](const Tensor& x) { return huber_loss(x, x * x); });
  CHECK_FAILS(check_symbolic([](const Tensor& x) { return interpolate(x, {.scale_factor = 1.1}); }), TraceError,
              "size");
}

TEST_CASE("functional: closed-form gradients can be differentiated again") {
  const Runtime runtime(interpreter());
  const auto data = [](const Shape& shape) { return sample(shape, 3, 0.1, 0.9); };
  const ConvTransposeOptions options{.stride = 2, .output_padding = 2, .dilation = 3};
  check_second_derivative(data({2, 2, 2}), [&](const Tensor& x) { return conv_transpose1d(x, x, options); });
  check_second_derivative(data({3, 2, 2}), [](const Tensor& x) { return batch_norm(x, {}, {}, {.training = true}); });
  check_second_derivative(data({4}), [](const Tensor& x) { return binary_cross_entropy(x, x * x); });
}

BACKEND_TEST("functional: empty operands, and indices out of range") {
  CHECK(values(linear(zeros({2, 0}), zeros({1, 0}), tensor({3.}))) == exactly({3, 3}));
  CHECK(embedding(zeros({0, 2}, i64), ones({4, 3})).realize().shape() == Shape{0, 2, 3});
  CHECK(conv_transpose1d(zeros({0, 1, 3}), ones({1, 2, 2})).realize().shape() == Shape{0, 2, 4});
  CHECK(interpolate(zeros({0, 1, 3}), {.size = {5}}).realize().shape() == Shape{0, 1, 5});
  CHECK(layer_norm(zeros({2, 0})).realize().shape() == Shape{2, 0});
  CHECK(values(mse_loss(zeros({0}), zeros({0}))) == exactly({not_a_number}));
  for (const int index : {-1, 4}) {
    CHECK_FAILS(values(embedding(tensor({0, index}), ones({4, 3}))), IndexError, "embedding");
    CHECK_FAILS(values(nll_loss(ones({2, 4}), tensor({0, index}))), IndexError, "nll_loss");
  }
  CHECK_FAILS(values(nll_loss(ones({2, 4}), tensor({0, -100}), {.ignore_index = 0})), IndexError, "nll_loss");
}

TEST_CASE("functional: mistakes throw at the call") {
  const Tensor x = zeros({2, 3}), signal = zeros({2, 4, 5}), row = zeros({3}), labels = zeros({2}, i64);
  CHECK_FAILS(linear(x, zeros({3, 4})), ShapeError, "transpose the weight?");
  CHECK_FAILS(linear(x, x, row), ShapeError, "linear: the bias must be [2] for the input [2, 3], not [3]");
  CHECK_FAILS(linear(x, x, zeros({2}, f16)), DTypeError, "linear");
  CHECK_FAILS(embedding(x, labels), DTypeError, "indices come first");
  CHECK_FAILS(embedding(labels, x, {.padding_idx = 2}), IndexError, "padding_idx");
  CHECK_FAILS(dropout2d(x, 0.5), ShapeError, "dropout2d");

  CHECK_FAILS(conv3d(signal, signal), ShapeError, "conv3d");
  CHECK_FAILS(conv1d(signal, signal, {.bias = row}), ShapeError, "bias");
  CHECK_FAILS(conv_transpose1d(signal, signal), ShapeError, "channels");
  CHECK_FAILS(conv_transpose1d(x, signal, {.output_padding = 1}), ShapeError, "output_padding");
  CHECK_FAILS(conv_transpose1d(x, signal, {.padding = 4}), ShapeError, "no result");
  CHECK_FAILS(max_pool3d(x, 1), ShapeError, "max_pool3d");
  CHECK_FAILS(avg_pool1d(signal, 2, {.dilation = 2}), ShapeError, "dilation");
  CHECK_FAILS(adaptive_avg_pool2d(signal, 0), ShapeError, "size");
  CHECK_FAILS(adaptive_max_pool1d(zeros({2, 0}), 1), ShapeError, "empty");

  CHECK_FAILS(interpolate(x, {.size = {2}}), ShapeError, "spatial");
  CHECK_FAILS(interpolate(signal, {}), Error, "either");
  CHECK_FAILS(interpolate(signal, {.size = {2}, .scale_factor = 2}), Error, "either");
  CHECK_FAILS(interpolate(signal, {.size = {2, 2}}), ShapeError, "1 spatial axes, not 2");
  CHECK_FAILS(interpolate(signal, {.size = {2}, .align_corners = true}), Error, "align_corners");
  CHECK_FAILS(interpolate(signal.cast(u8), {.size = {2}, .mode = Interpolation::linear}), DTypeError, "floats");
  for (const double factor : {0.1, -1., 1e300, inf, not_a_number}) {
    CHECK_FAILS(interpolate(signal, {.scale_factor = factor}), ShapeError, "interpolate");
  }

  CHECK_FAILS(layer_norm(signal, {.weight = row}), ShapeError, "must end in [3]");
  CHECK_FAILS(layer_norm(x, {.weight = row, .bias = x}), ShapeError, "bias");
  CHECK_FAILS(layer_norm(row, {.normalized_shape = {2, 3}}), ShapeError, "normalized_shape");
  CHECK_FAILS(rms_norm(x, {.eps = -1}), Error, "eps");
  CHECK_FAILS(group_norm(signal, 3), ShapeError, "groups");
  CHECK_FAILS(instance_norm(x), ShapeError, "instance_norm");
  CHECK_FAILS(batch_norm(x, {}, {}), Error, "running_mean");
  CHECK_FAILS(batch_norm(x, row, {}, {.training = true}), Error, "running_var");
  CHECK_FAILS(normalize(row), ShapeError, "normalize");
  CHECK_FAILS(cosine_similarity(x, signal), ShapeError, "cosine_similarity");

  CHECK_FAILS(cross_entropy(x, labels, {.weight = x}), ShapeError, "weight");
  CHECK_FAILS(cross_entropy(x, labels, {.label_smoothing = 2}), Error, "label_smoothing");
  CHECK_FAILS(cross_entropy(x, x, {.ignore_index = 0}), Error, "ignore_index");
  CHECK_FAILS(mse_loss(zeros({3, 1}), row), ShapeError, "don't broadcast");
  CHECK_FAILS(huber_loss(x, x, {.delta = 0}), Error, "delta");
  CHECK_FAILS(binary_cross_entropy(row, row, {.weight = x}), ShapeError, "larger");
  CHECK_FAILS(cosine_embedding_loss(x, x, row), ShapeError, "cosine_embedding_loss");

  constexpr int64_t huge = int64_t{1} << 50;
  CHECK_FAILS(linear(zeros({huge, 1}), zeros({huge, 1})), ShapeError, "too many");
  CHECK_FAILS(embedding(zeros({huge}, i64), zeros({1, huge})), ShapeError, "too many");
  CHECK_FAILS(conv_transpose1d(zeros({1, huge}), zeros({1, 1, 1}), {.stride = INT32_MAX}), ShapeError, "too many");
  CHECK_FAILS(adaptive_avg_pool1d(zeros({huge + 1}), INT32_MAX), ShapeError, "too many");
  CHECK_FAILS(interpolate(zeros({1, 1, 1, 1}), {.size = {huge}}), ShapeError, "too many");
}
