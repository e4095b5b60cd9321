// Looking into a program: whether its operations fit together, how fast it runs, and what its kernels are and did.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "mind/execution_trace.h"
#include "mind/profile.h"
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

/// Writes a page for a browser, which needs no network: the kernels that would compute the tensors, with their reasons,
/// passes, source and timing. It runs them a few times, but the tensors stay lazy.
void explain(const std::vector<Tensor>& tensors, const std::filesystem::path& page = "explain.html");
void explain(std::initializer_list<Tensor> tensors, const std::filesystem::path& page = "explain.html");
void explain(const Tensor& tensor, const std::filesystem::path& page = "explain.html");
/// Likewise for one call of a program.
void explain(const TensorProgram& program, const std::map<std::string, Tensor>& inputs,
             const std::filesystem::path& page = "explain.html");

/// In the Trace Event format, which Perfetto and chrome://tracing open.
void save_chrome_trace(const std::filesystem::path& path, const ProfileReport& report);

/// As JSON. Equal traces give equal bytes.
void save_trace(const std::filesystem::path& path, const ExecutionTrace& trace);
/// Throws FormatError.
[[nodiscard]] ExecutionTrace load_trace(const std::filesystem::path& path);

struct TraceDifference {
  /// Positions in the first trace. There is no kernel where only inputs, outputs or the number of computations differ.
  size_t computation = 0;
  std::optional<size_t> kernel;
  /// A sentence that names the kernel, its modules, and an input that differs, if one does.
  std::string description;
};

/// The first kernel whose results differ. Computations of one graph are compared value by value, wherever both traces
/// have the value, so they may come from different backends or devices.
[[nodiscard]] std::optional<TraceDifference> first_difference(const ExecutionTrace& first,
                                                              const ExecutionTrace& second);

}  // namespace mind
