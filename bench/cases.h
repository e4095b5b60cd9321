// What is timed, and what its result should be.
#pragma once

#include <mind/mind.h>

#include <functional>
#include <string>
#include <vector>

namespace mind::bench {

using Tensors = std::vector<Tensor>;
using Arrays = std::vector<std::vector<float>>;

struct Case {
  std::string name = {};
  /// Each is filled from the standard normal distribution.
  std::vector<Shape> operands;
  std::function<Tensor(const Tensors&)> compute;
  /// One element of the result, by its row-major position.
  std::function<double(const Arrays&, int64_t)> reference;
  /// The size of a typical element, by which the error of one that cancels to nearly zero is judged.
  double scale = 1;
  /// 0 where memory is the limit.
  double flops = 0;
};

/// From `operation/AxBxC`, of which bench/compare makes the same case for each peer. Throws Error if there is none.
Case named_case(const std::string& name);

/// A GPU gets larger operands, so that launching is not what is timed.
std::vector<std::string> usual_cases(bool gpu);

}  // namespace mind::bench
