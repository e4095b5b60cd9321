#include "check.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <random>
#include <set>
#include <sstream>

namespace mind::bench {
namespace {

constexpr int64_t most_samples = 64;

std::string describe_element(const Shape& shape, int64_t position, double found, double expected) {
  std::string indices;
  for (size_t axis = shape.size(); axis-- > 0; position /= shape[axis].value()) {
    indices.insert(0, (axis == 0 ? "" : ", ") + std::to_string(position % shape[axis].value()));
  }
  std::ostringstream text;
  text << "element [" << indices << "] is " << found << ", not " << expected;
  return text.str();
}

/// An element that cancels has the error of its terms, for whose size that of its row and of all elements stand.
Tensor relative_errors(const Tensor& found, const Tensor& expected) {
  const Tensor rows = expected.reshape({-1, expected.rank() == 0 ? Dim(1) : expected.size(-1)});
  const Tensor row_squares = mean(rows * rows, 1, true);
  const Tensor size = abs(rows) + sqrt(row_squares) + sqrt(mean(row_squares)) + 1e-30;
  return (abs(found.reshape(rows.shape()) - rows) / size).flatten();
}

}  // namespace

void check_samples(const Operation& operation, const Tensors& operands, const Tensor& result, double tolerance) {
  std::vector<std::shared_ptr<const void>> copies;
  const auto on_host = [&](const Tensor& tensor) {
    const void* first = copies.emplace_back(data_ptr(tensor.detach().to("cpu"))).get();
    return std::span(static_cast<const float*>(first), tensor.numel());
  };
  Arrays arrays;
  for (const Tensor& operand : operands) arrays.push_back(on_host(operand));
  const std::span<const float> found = on_host(result);

  // Tails go wrong first, so both ends are among the samples.
  const int64_t count = result.numel();
  std::set<int64_t> samples = {0, count - 1};
  for (std::mt19937_64 generator; std::ssize(samples) < std::min(count, most_samples);) {
    samples.insert(static_cast<int64_t>(generator() % count));
  }
  for (const int64_t position : samples) {
    const double expected = operation.reference(arrays, position);
    if (std::abs(found[position] - expected) <= tolerance * (std::abs(expected) + operation.scale)) continue;
    throw Error(describe_element(result.shape(), position, found[position], expected));
  }
}

void check_against_f32(const Operation& operation, const Tensors& operands, const Tensors& results, double tolerance) {
  const Runtime without_tf32({.tf32 = false});
  const int64_t pieces = operation.separable ? operands.front().size(0).value() : 1;
  for (int64_t piece = 0; piece < pieces; ++piece) {
    const auto widened = [&](const Tensor& x) {
      return (pieces == 1 ? x : x.narrow(0, tensor(piece), 1)).detach().cast(f32);
    };
    Tensors wide;
    for (const Tensor& operand : operands) wide.push_back(param(widened(operand)).realize());
    const Tensors expected = operation.results(wide);
    realize(expected);
    for (size_t number = 0; number < results.size(); ++number) {
      const Tensor found = widened(results[number]), errors = relative_errors(found, expected[number]).realize();
      if (max(errors).item<double>() <= tolerance) continue;

      const auto worst = argmax(errors).item<int64_t>();
      const auto at_worst = [&](const Tensor& x) { return x.flatten()[worst].item<double>(); };
      const Shape shape = results[number].shape();
      std::ostringstream message;
      message << "in result " << number << ", "
              << describe_element(shape, piece * found.numel() + worst, at_worst(found), at_worst(expected[number]))
              << "; " << errors.numel() - count_nonzero(errors <= tolerance).item<int64_t>() << " of " << errors.numel()
              << " are off, by up to " << at_worst(errors) / tolerance << " times the tolerance";
      throw Error(message.str());
    }
  }
}

}  // namespace mind::bench
