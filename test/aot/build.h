// An ahead-of-time build in a temporary folder, and the programs that the tests build.
#pragma once

#include "mind/mind.h"
#include "support/file.h"
#include "support/process.h"

namespace checks {

using Command = std::vector<std::string>;
using Tensors = std::vector<mind::Tensor>;

/// A C compiler from PATH, with warnings as errors.
Command strictly(const std::string& compiler);

class Build {
 public:
  explicit Build(const mind::TensorProgram& program, mind::AheadOfTimeOptions options = {});

  std::filesystem::path folder() const { return work_.path() / "folder"; }
  std::string file(const std::string& name) const { return mind::support::read_file(folder() / name).value(); }
  std::filesystem::path example() const { return work_.path() / (options_.name + "_example"); }

  // Both make the example.
  void compile(Command compiler) const;
  void compile_with_cmake(const Command& definitions = {}) const;

  /// Runs the example, with `flags` for it and after `launcher`.
  mind::support::Outcome try_to_run(const Tensors& inputs, const Command& flags = {}) const;
  /// The example's outputs must be these, to the bit unless there is a tolerance.
  void check(const Tensors& inputs, const Tensors& expected, const Command& flags = {}) const;
  /// They must be what `jit` gives.
  void check_against_jit(const Tensors& inputs, const Command& flags = {}) const {
    check(inputs, program_(inputs), flags);
  }

  Command launcher = {};
  double tolerance = 0;

 private:
  const mind::TensorProgram program_;
  const mind::AheadOfTimeOptions options_;
  const mind::support::TemporaryDirectory work_;
};

/// An embedding, attention and a dense layer, with the dynamic axes `batch` and `length`, up to 3 and 40.
mind::TensorProgram encoder();
Tensors encoder_inputs(int64_t batch, int64_t length);

/// All that is more than kernels: it assigns, draws, branches, and returns an input, a weight, nothing, and one value
/// twice. It takes f32[n], up to 9.
mind::TensorProgram machine();
/// Builds `machine` with these options, has `compile` make its example, and compares several runs of that with `jit`.
void check_machine(const mind::AheadOfTimeOptions& options, const std::function<void(Build&)>& compile);

}  // namespace checks
