// Programs in MIND's own language, which docs/language.md describes. These need the component mind::language.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "mind/program.h"

namespace mind {

struct SourceError {
  /// Both count from 1, and a column counts characters.
  int line = 0, column = 0;
  std::string message, hint;
};

/// What is thrown for a faulty program is also one of these. As an Error it is a ShapeError, a DTypeError or the like,
/// by its first fault, or else a FormatError; and `what()` shows each fault under its line.
struct SourceErrors {
  virtual ~SourceErrors() = default;
  std::vector<SourceError> errors;
};

struct SourceOptions {
  /// By default `forward`; or if there is none, the value of the file's last expression or `let`.
  std::string function = {};
  /// In place of the initial values of these parameters. Each must have its parameter's shape.
  std::map<std::string, Tensor> weights = {};
  /// As in ProgramOptions.
  std::map<std::string, int64_t> bounds = {};
  /// The function must then be a `@grad` one, and is by default the only such that no other calls.
  bool for_training = false;
};

/// Checks the whole file, and compiles and runs nothing. The program's weights are the file's parameters. Throws
/// CapabilityError, before it touches another file, if the function needs what the current runtime doesn't allow.
[[nodiscard]] TensorProgram load_source(const std::filesystem::path& path, const SourceOptions& options = {});
/// Likewise, from text. `name` stands for the file in messages.
[[nodiscard]] TensorProgram parse_source(std::string_view text, const SourceOptions& options = {},
                                         const std::string& name = "<source>");

struct SourceSummary {
  /// One that can be run: all its arguments have types.
  struct Function {
    /// Empty for the value of a file that has no `forward`.
    std::string name;
    bool takes_gradients = false;
    /// There are no outputs if they depend on a file that may not be read.
    std::vector<TensorSpec> inputs = {}, outputs = {};
    std::vector<std::string> capabilities = {};
  };

  std::string module;
  std::vector<TensorSpec> parameters = {};
  std::vector<Function> functions = {};
  /// All that any part of the file needs.
  std::vector<std::string> capabilities = {};
  /// False if it loads a file that may not be read. What follows from that is unchecked.
  bool is_complete = true;
};

/// Checks as `load_source` does, but needs no capability. It reads the files that are loaded only if that is allowed.
[[nodiscard]] SourceSummary check_source(const std::filesystem::path& path,
                                         const std::map<std::string, Tensor>& weights = {});

struct TrainingProgress {
  /// Both count from 1.
  int64_t epoch, step;
  int64_t steps_in_epoch;
  /// The mean of the first output over this epoch's examples so far; 0 if there is none.
  double loss;
};

struct TrainingOptions {
  int64_t epochs = 1;
  /// By default the inputs' first extent, or 64 if that is dynamic.
  int64_t batch_size = 0;
  /// Of the order of the examples.
  uint64_t seed = 0;
  /// Called after each step.
  std::function<void(const TrainingProgress&)> progress = {};
};

/// Calls a program that assigns its weights, once for each shuffled batch. `data` has a tensor for each input: all the
/// examples along its first axis, or the value of a scalar. Throws Error if the loss, or in the end a weight, is no
/// longer finite.
void train_program(const TensorProgram& step, const std::map<std::string, Tensor>& data,
                   const TrainingOptions& options = {});

}  // namespace mind
