#include "operations.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace mind::bench {
namespace {

std::span<const float> row_of(std::span<const float> matrix, int64_t columns, int64_t position) {
  return matrix.subspan(position - position % columns, columns);
}

/// One multiply-add of a convolution, by its positions in the images and in the weights. The first is -1 in padding.
struct Tap {
  int64_t pixel, weight;
};

struct Geometry : Convolution {
  int64_t padding = kernel / 2, width = (side + 2 * padding - kernel) / stride + 1, area = width * width;
  int64_t depth = channels / groups, taps = depth * kernel * kernel;

  Tap tap(int64_t output, int64_t number) const {
    const int64_t image = output / area / filters, filter = output / area % filters;
    const int64_t channel = image * channels + filter * groups / filters * depth + number / (kernel * kernel);
    const int64_t row = output / width % width * stride + number / kernel % kernel - padding;
    const int64_t column = output % width * stride + number % kernel - padding;
    const bool inside = row >= 0 && row < side && column >= 0 && column < side;
    return {.pixel = inside ? (channel * side + row) * side + column : -1, .weight = filter * taps + number};
  }

  /// With no reference yet.
  Operation operation() const {
    const ConvOptions options{.stride = stride, .padding = padding, .groups = static_cast<int>(groups)};
    return {.operands = {{batch, channels, side, side}, {filters, depth, kernel, kernel}},
            .compute = [=](const Tensors& x) { return conv2d(x[0], x[1], options); },
            .reference = {},
            .scale = std::sqrt(taps),
            .flops = static_cast<double>(2 * batch * filters * area * taps)};
  }

  Operation gradient(size_t operand) const {
    Operation result = operation();
    result.operands.push_back({batch, filters, width, width});
    result.differentiated = {operand};
    return result;
  }
};

/// Between two rows of that width, each given by its number.
double dot(std::span<const float> a, int64_t a_row, std::span<const float> b, int64_t b_row, int64_t width) {
  return std::inner_product(a.data() + a_row * width, a.data() + (a_row + 1) * width, b.data() + b_row * width, 0.0);
}

/// The mean of `value` over the keys that a query sees, weighted by its attention to each.
double attended(const Arrays& x, const SelfAttention& sizes, int64_t query,
                const std::function<double(int64_t)>& value) {
  const int64_t first = query / sizes.length / (sizes.heads / sizes.key_heads) * sizes.length;
  const int64_t seen = sizes.causal ? query % sizes.length + 1 : sizes.length;
  double total = 0, weighted = 0;
  for (int64_t key = first; key < first + seen; ++key) {
    const double weight = std::exp(dot(x[0], query, x[1], key, sizes.width) / std::sqrt(sizes.width));
    total += weight;
    weighted += weight * value(key);
  }
  return weighted / total;
}

}  // namespace

Operation product(int64_t m, int64_t k, int64_t n, Transposed transposed) {
  const bool left = transposed == Transposed::left || transposed == Transposed::both;
  const bool right = transposed == Transposed::right || transposed == Transposed::both;
  const auto compute = [=](const Tensors& x) {
    const Tensor a = left ? x[0].transpose(0, 1) : x[0], b = right ? x[1].transpose(0, 1) : x[1];
    // The scales cancel, so that the same factors in f32 give the reference.
    return a.dtype() == f8e4m3 ? scaled_matmul(a, b, 2.0, 0.5) : matmul(a, b);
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

Operation gelu_chain(int64_t rows, int64_t columns) {
  const auto reference = [](const Arrays& x, int64_t position) {
    const double y = double{x[0][position]} * x[1][position] + 1;
    return 0.25 * y * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (y + 0.044715 * y * y * y)));
  };
  return {.operands = {{rows, columns}, {rows, columns}},
          .compute = [](const Tensors& x) { return gelu_tanh(x[0] * x[1] + 1) * 0.5; },
          .reference = reference,
          .roundings = 2};
}

Operation row_softmax(int64_t rows, int64_t columns) {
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

Operation row_norm(int64_t rows, int64_t columns) {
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

Operation total_sum(int64_t rows, int64_t columns) {
  return {.operands = {{rows, columns}},
          .compute = [](const Tensors& x) { return sum(x[0]); },
          .reference = [](const Arrays& x, int64_t) { return std::accumulate(x[0].data(), &x[0].back() + 1, 0.0); },
          .scale = std::sqrt(rows * columns)};
}

Operation sum_along(int axis, int64_t rows, int64_t columns) {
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

Operation addition(int64_t count) {
  return {.operands = {{count}, {count}},
          .compute = [](const Tensors& x) { return x[0] + x[1]; },
          .reference = [](const Arrays& x, int64_t position) { return double{x[0][position]} + x[1][position]; }};
}

Operation transposition(int64_t rows, int64_t columns) {
  return {.operands = {{rows, columns}},
          .compute = [](const Tensors& x) { return x[0].transpose(0, 1); },
          .reference = [=](const Arrays& x, int64_t at) { return x[0][at % rows * columns + at / rows]; }};
}

Operation convolution_with_relu(const Convolution& sizes) {
  const Geometry shape{sizes};
  Operation result = shape.operation();
  result.compute = [convolve = result.compute](const Tensors& x) { return relu(convolve(x)); };
  result.reference = [=](const Arrays& x, int64_t position) {
    double total = 0;
    for (int64_t number = 0; number < shape.taps; ++number) {
      const auto [pixel, weight] = shape.tap(position, number);
      if (pixel >= 0) total += double{x[0][pixel]} * x[1][weight];
    }
    return std::max(total, 0.0);
  };
  return result;
}

Operation convolution_input_gradient(const Convolution& sizes) {
  const Geometry shape{sizes};
  const int64_t window = shape.kernel * shape.kernel, group_filters = shape.filters / shape.groups;
  Operation result = shape.gradient(0);
  result.scale = std::sqrt(group_filters * window);
  result.reference = [=](const Arrays& x, int64_t position) {
    const int64_t plane = position / (shape.side * shape.side);
    double total = 0;
    for (int64_t offset = 0; offset < window; ++offset) {
      const int64_t row = (position / shape.side % shape.side + shape.padding - offset / shape.kernel) / shape.stride;
      const int64_t column = (position % shape.side + shape.padding - offset % shape.kernel) / shape.stride;
      if (std::min(row, column) < 0 || std::max(row, column) >= shape.width) continue;
      for (int64_t filter = 0; filter < group_filters; ++filter) {
        const int64_t output = (plane / shape.depth * group_filters + filter) * shape.area + row * shape.width + column;
        const auto [pixel, weight] = shape.tap(output, plane % shape.depth * window + offset);
        if (pixel == position) total += double{x[2][output]} * x[1][weight];
      }
    }
    return total;
  };
  return result;
}

Operation convolution_weight_gradient(const Convolution& sizes) {
  const Geometry shape{sizes};
  Operation result = shape.gradient(1);
  result.scale = std::sqrt(shape.batch * shape.area);
  result.reference = [=](const Arrays& x, int64_t position) {
    double total = 0;
    for (int64_t i = 0; i < shape.batch * shape.area; ++i) {
      const int64_t output = (i / shape.area * shape.filters + position / shape.taps) * shape.area + i % shape.area;
      const int64_t pixel = shape.tap(output, position % shape.taps).pixel;
      if (pixel >= 0) total += double{x[2][output]} * x[0][pixel];
    }
    return total;
  };
  return result;
}

Operation attention_forward(const SelfAttention& sizes) {
  const int64_t length = sizes.length, width = sizes.width;
  const auto reference = [=](const Arrays& x, int64_t at) {
    return attended(x, sizes, at / width, [&](int64_t key) { return x[2][key * width + at % width]; });
  };
  const Shape queries = {sizes.batch, sizes.heads, length, width}, keys = {sizes.batch, sizes.key_heads, length, width};
  return {.operands = {queries, keys, keys},
          .compute = [=](const Tensors& x) { return attention(x[0], x[1], x[2], {.causal = sizes.causal}); },
          .reference = reference,
          .flops = static_cast<double>((sizes.causal ? 2 : 4) * sizes.batch * sizes.heads * length * length * width),
          .roundings = 4,
          .separable = true};
}

Operation attention_with_backward(const SelfAttention& sizes) {
  const int64_t width = sizes.width;
  Operation result = attention_forward(sizes);
  result.operands.push_back(result.operands.front());
  result.differentiated = {0, 1, 2};
  result.forward_too = true;
  result.flops *= 3;
  result.roundings *= 2;
  // A query's gradient is the covariance, under its attention, of the keys and the gradients of their weights.
  result.reference = [=](const Arrays& x, int64_t position) {
    const int64_t query = position / width;
    const auto feature = [&](int64_t key) { return x[1][key * width + position % width]; };
    const auto pull = [&](int64_t key) { return dot(x[3], query, x[2], key, width); };
    const auto average = [&](const auto& value) { return attended(x, sizes, query, value); };
    const double joint = average([&](int64_t key) { return feature(key) * pull(key); });
    return (joint - average(feature) * average(pull)) / std::sqrt(width);
  };
  return result;
}

}  // namespace mind::bench
