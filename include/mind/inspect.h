// Trying a program out: whether its operations fit together, and how fast it runs.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "mind/program.h"

namespace mind {

/// Floats are uniform in [0, 1). Integers and bools are 0 or 1, so that they serve as indices and as masks. A dynamic
/// axis that `extents` doesn't name has the extent 1.
[[nodiscard]] std::map<std::string, Tensor> random_inputs(const TensorProgram& program,
                                                          const std::map<std::string, int64_t>& extents = {});

struct ProgramCheck {
  /// Those that the dynamic axes had, and the outputs for them.
  std::map<std::string, int64_t> extents = {};
  std::vector<TensorSpec> outputs = {};
  /// Why the trace stopped early, leaving `outputs` empty: the program needs its inputs' values. It may still run.
  std::string obstacle = {};
};

/// Traces the program without running it, and throws what a call would for shapes or dtypes that don't fit together.
/// The dynamic axes that `extents` doesn't name get the first of 1, 32 and 256 that fits.
ProgramCheck check_program(const TensorProgram& program, const std::map<std::string, int64_t>& extents = {});

struct TimingOptions {
  /// Calls after the first that are not timed.
  int warmup = 3;
  /// Timed calls. With 0 they go on for `seconds`, and are at least 5.
  int runs = 0;
  double seconds = 1;
  /// Called between calls, from the first on, with the number that have been timed.
  std::function<void(int)> progress = {};
};

/// In seconds. Each call includes waiting for its results, which stay on their device.
struct ProgramTiming {
  /// It traces and compiles too, unless the program has had such inputs before.
  double first_call = 0;
  std::vector<double> calls = {};

  /// From 0, the fastest of `calls`, to 100, the slowest. Interpolates as NumPy does.
  double percentile(double percent) const;
  double median() const { return percentile(50); }
};

[[nodiscard]] ProgramTiming time_program(const TensorProgram& program, const std::map<std::string, Tensor>& inputs,
                                         const TimingOptions& options = {});

}  // namespace mind
