#include "cases.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <span>
#include <utility>

namespace mind::bench {
namespace {

std::string name_of(std::string operation, std::initializer_list<int64_t> extents) {
  char separator = '/';
  for (const int64_t extent : extents) operation += std::exchange(separator, 'x') + std::to_string(extent);
  return operation;
}

std::span<const float> row_of(const std::vector<float>& matrix, int64_t columns, int64_t position) {
  return std::span(matrix).subspan(position - position % columns, columns);
}

enum class Transposed { neither, left, right };

Case product(int64_t m, int64_t k, int64_t n, Transposed transposed = Transposed::neither) {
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
  const std::string operation = std::string("matmul") + (left ? "_at_b" : "") + (right ? "_a_bt" : "");
  return {.name = name_of(operation, {m, k, n}),
          .operands = {left ? Shape{k, m} : Shape{m, k}, right ? Shape{n, k} : Shape{k, n}},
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
  return {.name = name_of("gelu_chain", {rows, columns}),
          .operands = {{rows, columns}, {rows, columns}},
          .compute = [](const Tensors& x) { return gelu_tanh(x[0] * x[1] + 1) * 0.5; },
          .reference = reference};
}

Case row_softmax(int64_t rows, int64_t columns) {
  const auto reference = [=](const Arrays& x, int64_t position) {
    double total = 0;
    for (const double value : row_of(x[0], columns, position)) total += std::exp(value);
    return std::exp(double{x[0][position]}) / total;
  };
  return {.name = name_of("softmax", {rows, columns}),
          .operands = {{rows, columns}},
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
  return {.name = name_of("layer_norm", {rows, columns}),
          .operands = {{rows, columns}},
          .compute = [](const Tensors& x) { return layer_norm(x[0]); },
          .reference = reference};
}

Case total_sum(int64_t rows, int64_t columns) {
  return {.name = name_of("sum", {rows, columns}),
          .operands = {{rows, columns}},
          .compute = [](const Tensors& x) { return sum(x[0]); },
          .reference = [](const Arrays& x, int64_t) { return std::accumulate(x[0].begin(), x[0].end(), 0.0); },
          .scale = std::sqrt(rows * columns)};
}

/// 3 x 3 with padding 1, and as many filters as channels.
Case convolution(int64_t batch, int64_t channels, int64_t side) {
  const int64_t area = side * side, taps = channels * 9;
  const auto reference = [=](const Arrays& x, int64_t position) {
    const int64_t image = position / area / channels, filter = position / area % channels;
    double total = 0;
    for (int64_t tap = 0; tap < taps; ++tap) {
      const int64_t row = position / side % side + tap / 3 % 3 - 1, column = position % side + tap % 3 - 1;
      if (row < 0 || row >= side || column < 0 || column >= side) continue;
      total += double{x[0][(image * channels + tap / 9) * area + row * side + column]} * x[1][filter * taps + tap];
    }
    return std::max(total, 0.0);
  };
  return {.name = name_of("conv3x3_relu", {batch, channels, side, side}),
          .operands = {{batch, channels, side, side}, {channels, channels, 3, 3}},
          .compute = [](const Tensors& x) { return relu(conv2d(x[0], x[1], {.padding = 1})); },
          .reference = reference,
          .scale = std::sqrt(taps),
          .flops = static_cast<double>(2 * batch * channels * area * taps)};
}

}  // namespace

std::vector<Case> cases(bool gpu) {
  const int64_t rows = gpu ? 16384 : 4096, columns = gpu ? 4096 : 1024;
  return {
      product(1024, 1024, 1024),
      product(1021, 1021, 1021),
      product(2048, 2048, 2048),
      product(4096, 4096, 4096),
      product(64, 768, 3072),
      product(1024, 1024, 1024, Transposed::left),
      product(1024, 1024, 1024, Transposed::right),
      gelu_chain(rows, columns),
      row_softmax(rows, columns),
      row_norm(rows, columns),
      total_sum(rows, columns),
      convolution(gpu ? 64 : 8, 128, 28),
  };
}

}  // namespace mind::bench
