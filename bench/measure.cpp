#include "measure.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <sstream>
#include <utility>

namespace mind::bench {

Measurement::Measurement(Case subject, int calls_per_wait)
    : subject_(std::move(subject)), calls_per_wait_(calls_per_wait), traced_(jit(subject_.compute)) {}

void Measurement::operator()(benchmark::State& state) {
  if (operands_.empty()) {
    for (const Shape& shape : subject_.operands) operands_.push_back(randn(shape).realize());
    check();
  }
  while (state.KeepRunningBatch(calls_per_wait_)) {
    for (int call = 0; call < calls_per_wait_; ++call) traced_(operands_);
    synchronize();
  }
  if (subject_.flops > 0) state.counters["flops"] = {subject_.flops, benchmark::Counter::kIsIterationInvariantRate};
}

void Measurement::check() const {
  constexpr double tolerance = 1e-4;  // Wide enough for any order of f32 sums, and too narrow for TF32.
  Arrays arrays;
  for (const Tensor& operand : operands_) arrays.push_back(operand.to_vector<float>());
  traced_(operands_);  // The first call traces. What is timed is a replay, so that is what is checked.
  const std::vector<float> result = traced_(operands_).to_vector<float>();

  // Tails go wrong first, so both ends are among the samples.
  std::vector<size_t> samples = {0, result.size() - 1};
  for (std::mt19937_64 generator; samples.size() < std::min<size_t>(result.size(), 256);) {
    samples.push_back(generator() % result.size());
  }
  for (const size_t position : samples) {
    const double expected = subject_.reference(arrays, static_cast<int64_t>(position));
    if (std::abs(result[position] - expected) <= tolerance * (std::abs(expected) + subject_.scale)) continue;
    std::ostringstream message;
    message << subject_.name << ": element " << position << " is " << result[position] << ", not " << expected;
    throw Error(message.str());
  }
}

}  // namespace mind::bench
