#include "sources.h"

#include <set>

#include "files.h"
#include "mind/language.h"
#include "printing.h"
#include "support/format.h"

namespace mindc {
namespace {

using namespace mind;

template <class Names>
std::string listed_or_none(const Names& names) {
  return names.empty() ? "none" : support::join(names);
}

void print_function(const SourceSummary::Function& function) {
  print_line(function.name.empty() ? "the file's value" : "fn " + function.name,
             function.takes_gradients ? " (@grad)" : "");
  for (const TensorSpec& input : function.inputs) print_line("  input  ", input);
  for (const TensorSpec& output : function.outputs) print_line("  output ", output);
  if (!function.capabilities.empty()) print_line("  needs  ", support::join(function.capabilities));
}

/// One that the user has not named is never replaced.
std::filesystem::path file_for_weights(const Arguments& arguments) {
  std::filesystem::path path = arguments.output;
  if (path.empty()) {
    path = std::filesystem::path(arguments.model).filename().replace_extension(".safetensors");
    if (exists(path)) support::fail<Error>("{} exists; name the file for the weights with -o", path.native());
  }
  if (has_extension(path, ".npy")) throw UsageError("the weights need a .safetensors or .npz file");
  std::vector<std::string> sources = arguments.inputs;
  sources.push_back(arguments.model);
  require_new_file(path, sources);
  return path;
}

/// Shows each step on a terminal, and prints a line for each epoch.
class EpochReporter {
 public:
  explicit EpochReporter(int64_t epochs) : epochs_(epochs) {}

  void operator()(const TrainingProgress& at) {
    const std::string epoch = support::text("epoch {}/{}", at.epoch, epochs_);
    if (at.step < at.steps_in_epoch)
      return progress_->show(support::text("{}  step {}/{}  loss {:.4f}", epoch, at.step, at.steps_in_epoch, at.loss));
    progress_.reset();
    const auto start = std::exchange(start_, std::chrono::steady_clock::now());
    print_line(support::text("{}  loss {:.4f}  ", epoch, at.loss),
               as_duration(std::chrono::duration<double>(start_ - start).count()));
    std::cout.flush();
    if (at.epoch < epochs_) progress_.emplace("Training");
  }

 private:
  int64_t epochs_;
  std::optional<Progress> progress_{"Compiling"};
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace

void check_source_file(const Arguments& arguments) {
  SourceSummary summary = check_source(arguments.model, load_weights(arguments));
  if (!arguments.function.empty()) {
    std::erase_if(summary.functions, [&](const auto& function) { return function.name != arguments.function; });
    if (summary.functions.empty())
      support::fail<Error>("{}: there is no function '{}' that can be run", arguments.model, arguments.function);
    summary.capabilities = summary.functions[0].capabilities;
  }
  if (!summary.module.empty()) print_line("module   ", summary.module);
  for (const TensorSpec& parameter : summary.parameters) print_line("param    ", parameter);
  for (const SourceSummary::Function& function : summary.functions) print_function(function);
  print_weights(summary.parameters);
  print_line("capabilities: ", listed_or_none(summary.capabilities));
  print_line(summary.is_complete ? "ok" : "ok, as far as it can be checked without --allow fileread");
}

void train(const Arguments& arguments) {
  if (!has_extension(arguments.model, ".mind")) throw UsageError("train takes a .mind file, with a @grad function");
  const std::filesystem::path output = file_for_weights(arguments);
  const TensorProgram step = load_source(
      arguments.model, {.function = arguments.function, .weights = load_weights(arguments), .for_training = true});
  if (step.weights().empty()) support::fail<Error>("{}: it has no parameters to train", arguments.model);
  Tensors data = with_settings({}, arguments, step);
  data.merge(load_inputs(arguments.inputs, step));
  for (const TensorSpec& input : step.inputs()) {
    if (input.shape.empty() && !data.contains(input.name))
      support::fail<Error>("the input '{0}' needs a value: add --set {0}=VALUE", input.name);
  }
  const int64_t epochs = arguments.epochs.value_or(1);
  EpochReporter reporter(epochs);
  train_program(step, data, {epochs, arguments.batch_size.value_or(0), arguments.seed.value_or(0), std::ref(reporter)});
  save_outputs(output, step.weights());
  print_line("saved ", output.native());
}

}  // namespace mindc
