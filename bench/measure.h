// Checks a case, then times it.
#pragma once

#include <benchmark/benchmark.h>

#include "cases.h"

namespace mind::bench {

/// Google Benchmark calls this many times for one case; only the first call compiles and checks.
class Measurement {
 public:
  Measurement(Case subject, int calls_per_wait);

  /// Throws Error if the result is wrong.
  void operator()(benchmark::State& state);

 private:
  void check() const;

  Case subject_;
  int calls_per_wait_;
  std::function<Tensor(const Tensors&)> traced_;
  Tensors operands_;
};

}  // namespace mind::bench
