#include "cases.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <numeric>
#include <span>
#include <sstream>

namespace mind::bench {
namespace {

std::span<const float> row_of(const std::vector<float>& matrix, int64_t columns, int64_t position) {
  return std::span(matrix).subspan(position - position % columns, columns);
}

enum class Transposed { neither, left, right };

Case product(int64_t m, int64_t k, int64_t n, Transposed transposed) {
  const bool left = transposed == Transposed::left, right = transposed == Transposed::right;
  const auto compute = [=](const Tensors& x) {
    return matmul(left ? x[0].transpose(0, 1) : x[0], right ? x[1].transpose(0, 1) : x[1]);
  };
  const auto reference = [=](const Arrays& x, int64_t position) {
    const int64_t row = position / n, column = position % n;
    double total = 0;
    for (int64_t i = 0; i < k; ++i) {
      total += double{x[0][left ? i * m + row : row * k + i]} * x[1][right ? column * k + i : i * n + column];
    }
    return total;
  };
  return {.operands = {left ? Shape{k, m} : Shape{m, k}, right ? Shape{n, k} : Shape{k, n}},
          .compute = compute,
          .reference = reference,
          .scale = std::sqrt(k),
          .flops = static_cast<double>(2 * m * k * n)};
}

Case gelu_chain(int64_t rows, int64_t columns) {
  const auto reference = [](const Arrays& x, int64_t position) {
    const double y = double{x[0][position]} * x[1][position] + 1;
    return 0.25 * y * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (y + 0.044715 * y * y * y)));
  };
  return {.operands = {{rows, columns}, {rows, columns}},
          .compute = [](const Tensors& x) { return gelu_tanh(x[0] * x[1] + 1) * 0.5; },
          .reference = reference};
}

Case row_softmax(int64_t rows, int64_t columns) {
  const auto reference = [=](const Arrays& x, int64_t position) {
    double total = 0;
    for (const double value : row_of(x[0], columns, position)) total += std::exp(value);
    return std::exp(double{x[0][position]}) / total;
  };
  return {.operands = {{rows, columns}},
          .compute = [](const Tensors& x) { return softmax(x[0]); },
          .reference = reference,
          .scale = 1 / static_cast<double>(columns)};
}

Case row_norm(int64_t rows, int64_t columns) {
  const auto reference = [=](const Arrays& x, int64_t position) {
    const auto row = row_of(x[0], columns, position);
    const auto count = static_cast<double>(columns);
    const double average = std::accumulate(row.begin(), row.end(), 0.0) / count;
    double squares = 0;
    for (const double value : row) squares += (value - average) * (value - average);
    return (x[0][position] - average) / std::sqrt(squares / count + 1e-5);
  };
  return {.operands = {{rows, columns}},
          .compute = [](const Tensors& x) { return layer_norm(x[0]); },
          .reference = reference};
}

Case total_sum(int64_t rows, int64_t columns) {
  return {.operands = {{rows, columns}},
          .compute = [](const Tensors& x) { return sum(x[0]); },
          .reference = [](const Arrays& x, int64_t) { return std::accumulate(x[0].begin(), x[0].end(), 0.0); },
          .scale = std::sqrt(rows * columns)};
}

Case sum_along(int axis, int64_t rows, int64_t columns) {
  const int64_t length = axis == 0 ? rows : columns;
  const auto reference = [=](const Arrays& x, int64_t position) {
    double total = 0;
    for (int64_t i = 0; i < length; ++i) total += x[0][axis == 0 ? i * columns + position : position * columns + i];
    return total;
  };
  return {.operands = {{rows, columns}},
          .compute = [=](const Tensors& x) { return sum(x[0], axis); },
          .reference = reference,
          .scale = std::sqrt(length)};
}

Case addition(int64_t count) {
  return {.operands = {{count}, {count}},
          .compute = [](const Tensors& x) { return x[0] + x[1]; },
          .reference = [](const Arrays& x, int64_t position) { return double{x[0][position]} + x[1][position]; }};
}

/// With a relu, on square images that are padded by half the kernel.
Case convolution(int64_t batch, int64_t channels, int64_t side, int64_t filters, int64_t kernel, int64_t stride,
                 int64_t groups) {
  const int64_t padding = kernel / 2, width = (side + 2 * padding - kernel) / stride + 1, area = width * width;
  const int64_t depth = channels / groups, taps = depth * kernel * kernel;
  const auto reference = [=](const Arrays& x, int64_t position) {
    const int64_t image = position / area / filters, filter = position / area % filters;
    const int64_t first_channel = image * channels + filter * groups / filters * depth;
    double total = 0;
    for (int64_t tap = 0; tap < taps; ++tap) {
      const int64_t row = position / width % width * stride + tap / kernel % kernel - padding;
      const int64_t column = position % width * stride + tap % kernel - padding;
      if (row < 0 || row >= side || column < 0 || column >= side) continue;
      const int64_t channel = first_channel + tap / (kernel * kernel);
      total += double{x[0][(channel * side + row) * side + column]} * x[1][filter * taps + tap];
    }
    return std::max(total, 0.0);
  };
  const ConvOptions options{.stride = stride, .padding = padding, .groups = static_cast<int>(groups)};
  return {.operands = {{batch, channels, side, side}, {filters, depth, kernel, kernel}},
          .compute = [=](const Tensors& x) { return relu(conv2d(x[0], x[1], options)); },
          .reference = reference,
          .scale = std::sqrt(taps),
          .flops = static_cast<double>(2 * batch * filters * area * taps)};
}

Case causal_attention(int64_t batch, int64_t heads, int64_t length, int64_t width) {
  const auto reference = [=](const Arrays& x, int64_t position) {
    const int64_t query = position / width;
    const auto features = row_of(x[0], width, position);
    double total = 0, weighted = 0;
    for (int64_t key = query - query % length; key <= query; ++key) {
      const double score = std::inner_product(features.begin(), features.end(), x[1].begin() + key * width, 0.0);
      const double weight = std::exp(score / std::sqrt(width));
      total += weight;
      weighted += weight * x[2][key * width + position % width];
    }
    return weighted / total;
  };
  return {.operands = std::vector<Shape>(3, {batch, heads, length, width}),
          .compute = [](const Tensors& x) { return attention(x[0], x[1], x[2], {.causal = true}); },
          .reference = reference,
          .flops = static_cast<double>(2 * batch * heads * length * length * width)};
}

using Extents = const std::vector<int64_t>&;

struct Operation {
  size_t extents;
  Case (*make)(Extents);
};

const std::map<std::string, Operation> operations = {
    {"add", {1, [](Extents n) { return addition(n[0]); }}},
    {"causal_attention", {4, [](Extents n) { return causal_attention(n[0], n[1], n[2], n[3]); }}},
    {"conv_relu", {7, [](Extents n) { return convolution(n[0], n[1], n[2], n[3], n[4], n[5], n[6]); }}},
    {"gelu_chain", {2, [](Extents n) { return gelu_chain(n[0], n[1]); }}},
    {"layer_norm", {2, [](Extents n) { return row_norm(n[0], n[1]); }}},
    {"matmul", {3, [](Extents n) { return product(n[0], n[1], n[2], Transposed::neither); }}},
    {"matmul_a_bt", {3, [](Extents n) { return product(n[0], n[1], n[2], Transposed::right); }}},
    {"matmul_at_b", {3, [](Extents n) { return product(n[0], n[1], n[2], Transposed::left); }}},
    {"softmax", {2, [](Extents n) { return row_softmax(n[0], n[1]); }}},
    {"sum", {2, [](Extents n) { return total_sum(n[0], n[1]); }}},
    {"sum_columns", {2, [](Extents n) { return sum_along(0, n[0], n[1]); }}},
    {"sum_rows", {2, [](Extents n) { return sum_along(1, n[0], n[1]); }}},
};

}  // namespace

Case named_case(const std::string& name) {
  std::istringstream parts(name);
  std::string operation;
  std::getline(parts, operation, '/');
  std::vector<int64_t> extents;
  std::string spelled = operation;
  for (int64_t extent = 0; parts >> extent && extent > 0; parts.ignore()) {
    spelled += (extents.empty() ? '/' : 'x') + std::to_string(extent);
    extents.push_back(extent);
  }
  const auto found = operations.find(operation);
  if (found == operations.end() || found->second.extents != extents.size() || spelled != name) {
    std::string message = "'" + name + "' is no case; write OPERATION/AxB..., with this many positive extents:";
    for (const auto& [known, form] : operations) message += "\n  " + known + ": " + std::to_string(form.extents);
    throw Error(message);
  }
  Case subject = found->second.make(extents);
  subject.name = name;
  return subject;
}

std::vector<std::string> usual_cases(bool gpu) {
  const std::string matrix = gpu ? "16384x4096" : "4096x1024";
  return {"matmul/1024x1024x1024",
          "matmul/1021x1021x1021",
          "matmul/2048x2048x2048",
          "matmul/4096x4096x4096",
          "matmul/64x768x3072",
          "matmul_at_b/1024x1024x1024",
          "matmul_a_bt/1024x1024x1024",
          "matmul_a_bt/1x4096x4096",
          "gelu_chain/" + matrix,
          "softmax/" + matrix,
          "layer_norm/" + matrix,
          "sum/" + matrix,
          gpu ? "conv_relu/64x128x28x128x3x1x1" : "conv_relu/8x128x28x128x3x1x1",
          "causal_attention/1x12x512x64",
          "add/16"};
}

}  // namespace mind::bench
