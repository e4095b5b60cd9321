// Each command is a call of the library, and the printing of what it returns.
#include "commands.h"

#include <iostream>
#include <set>
#include <sstream>

#include "files.h"
#include "mind/mind.h"
#include "printing.h"
#include "serve.h"
#include "sources.h"
#include "support/format.h"
#include "support/public_types.h"

namespace mindc {
namespace {

using namespace mind;
using support::text;

TensorProgram load(const Arguments& arguments) {
  const Progress progress("Loading the model");
  return load_program(arguments.model, {load_weights(arguments), arguments.bounds, arguments.function});
}

Tensors compute(const TensorProgram& program, const Arguments& arguments) {
  const Progress progress("Compiling and running");
  Tensors outputs = program.run(with_settings(load_inputs(arguments.inputs, program), arguments, program));
  synchronize();
  if (!arguments.output.empty()) save_outputs(arguments.output, outputs);
  if (!arguments.trace.empty()) save_trace(arguments.trace, Runtime::current().execution_trace());
  return outputs;
}

void run(const Arguments& arguments) {
  require_new_file(arguments.output, {arguments.model, arguments.weights});
  require_new_file(arguments.trace, {arguments.model, arguments.weights});
  if (!arguments.trace.empty() && !arguments.output.empty() &&
      std::filesystem::weakly_canonical(std::filesystem::absolute(arguments.trace)) ==
          std::filesystem::weakly_canonical(std::filesystem::absolute(arguments.output))) {
    throw UsageError("--trace and --output name the same file");
  }
  const TensorProgram program = load(arguments);
  require_format_for_outputs(arguments.output, program);
  const Tensors outputs = compute(program, arguments);
  if (!arguments.output.empty()) return;
  for (const TensorSpec& output : program.outputs()) {
    print_line(support::spec_of_tensor(output.name, outputs.at(output.name)));
    std::cout << outputs.at(output.name) << '\n';
  }
}

/// The library would name only the first, and not the option.
void require_bounds(const TensorProgram& program, const Arguments& arguments) {
  std::set<std::string> options;
  for (const TensorSpec& input : program.inputs()) {
    for (const AxisSpec& axis : input.shape) {
      const bool given = program.bounds().contains(axis.name) || arguments.extents.contains(axis.name);
      if (axis.is_dynamic() && !given) options.insert("--bound " + axis.name + "=N");
    }
  }
  if (options.empty()) return;
  support::fail<Error>("each dynamic axis needs its greatest extent: add {}, or --axis for a fixed one",
                       support::join(options, " "));
}

void build(const Arguments& arguments) {
  require_writable_folder(arguments.output);
  const TensorProgram program = load(arguments);
  require_bounds(program, arguments);
  const Progress progress("Building for " + arguments.target);
  AheadOfTimeOptions options{.target = arguments.target,
                             .architecture = arguments.architecture,
                             .fixed_extents = arguments.extents,
                             .processors = arguments.processors.value_or(0),
                             .embed_weights = arguments.embed_weights};
  if (!arguments.name.empty()) options.name = arguments.name;
  build_ahead_of_time(arguments.output, program, options);
}

void export_model(const Arguments& arguments) {
  require_new_file(arguments.output, {arguments.model, arguments.weights});
  const TensorProgram program = load(arguments);
  const Progress progress("Exporting");
  save_onnx(arguments.output, program);
}

void check(const Arguments& arguments) {
  if (has_extension(arguments.model, ".mind") && arguments.extents.empty()) return check_source_file(arguments);
  const TensorProgram program = load(arguments);
  const ProgramCheck found = [&] {
    const Progress progress("Tracing");
    return check_program(program, arguments.extents);
  }();
  for (const TensorSpec& input : program.inputs()) print_line("input    ", input);
  for (const TensorSpec& output : program.outputs()) print_line("output   ", output);
  std::vector<TensorSpec> weights;
  for (const auto& [name, weight] : program.weights()) weights.push_back(support::spec_of_tensor(name, weight));
  print_weights(weights);
  if (!found.obstacle.empty()) return print_line("ok, as far as it can be traced without inputs: ", found.obstacle);
  const auto show = [](const auto& axis) { return text("{}={}", axis.first, axis.second); };
  print_line("ok", found.extents.empty() ? "" : " with ", support::join(found.extents, ", ", show));
}

Tensors given_or_random_inputs(const TensorProgram& program, const Arguments& arguments) {
  if (!arguments.inputs.empty()) return with_settings(load_inputs(arguments.inputs, program), arguments, program);
  Tensors inputs = with_settings({}, arguments, program);
  inputs.merge(random_inputs(program, arguments.extents));
  return inputs;
}

ProgramTiming measure(const TensorProgram& program, const Tensors& inputs, const Arguments& arguments) {
  Progress progress("Compiling");
  TimingOptions options{.runs = arguments.runs.value_or(0)};
  options.warmup = arguments.warmup.value_or(options.warmup);
  options.seconds = arguments.seconds.value_or(options.seconds);
  options.progress = [&](int timed) { progress.show(timed == 0 ? "Warming up" : text("Timing call {}", timed + 1)); };
  return time_program(program, inputs, options);
}

void bench(const Arguments& arguments) {
  const TensorProgram program = load(arguments);
  const Tensors inputs = given_or_random_inputs(program, arguments);
  const Stats before = Runtime::current().stats();
  const ProgramTiming timing = measure(program, inputs, arguments);
  const Stats after = Runtime::current().stats();

  print_line("device       ", zeros({}).device());
  for (const auto& [name, input] : inputs) print_line("input        ", support::spec_of_tensor(name, input));
  print_line("first call   ", as_duration(timing.first_call));
  print_line("compiled     ", counted(after.kernels_compiled - before.kernels_compiled, "kernel"));
  print_line("timed calls  ", timing.calls.size());
  const std::pair<const char*, double> rows[] = {
      {"fastest", 0}, {"median", 50}, {"90%", 90}, {"99%", 99}, {"slowest", 100}};
  for (const auto& [label, percent] : rows) print_line(text("{:13}", label), as_duration(timing.percentile(percent)));
  print_line("peak memory  ", as_size(after.peak_bytes));
}

/// The first call gives the compile time, and is left out of the rest.
ProfileReport profile_calls(const TensorProgram& program, const Tensors& inputs, int runs) {
  const Progress progress("Compiling and timing");
  program.run(inputs);
  const ProfileReport first = Runtime::current().profile_report();
  Runtime::current().clear_records();
  for (int i = 0; i < runs; ++i) program.run(inputs);
  synchronize();
  ProfileReport report = Runtime::current().profile_report();
  report.compile_seconds += first.compile_seconds;
  report.plans += first.plans;
  report.kernels_compiled += first.kernels_compiled;
  return report;
}

void profile(const Arguments& arguments) {
  require_new_file(arguments.output, {arguments.model, arguments.weights});
  const TensorProgram program = load(arguments);
  const ProfileReport report =
      profile_calls(program, given_or_random_inputs(program, arguments), arguments.runs.value_or(10));
  if (!arguments.output.empty()) save_chrome_trace(arguments.output, report);
  std::stringstream table;
  table << report;
  for (std::string line; std::getline(table, line);) print_line(line);
}

void write_page(const Arguments& arguments) {
  require_new_file(arguments.output, {arguments.model, arguments.weights});
  const TensorProgram program = load(arguments);
  const Progress progress("Compiling and timing");
  explain(program, given_or_random_inputs(program, arguments), arguments.output);
}

void compare(const Arguments& arguments) {
  const ExecutionTrace first = load_trace(arguments.trace), second = load_trace(arguments.other_trace);
  if (const auto difference = first_difference(first, second)) throw Error(difference->description);
  print_line("the traces agree");
}

void devices() {
  for (const DeviceInfo& device : list_devices()) {
    std::string line = device.available() ? device.description : "absent: " + device.problem;
    if (device.is_emulated) line += ", emulated on the CPU";
    if (device.processors > 0) line += ", " + counted(device.processors, "processor");
    if (device.memory_bytes > 0) line += ", " + as_size(device.memory_bytes);
    print_line(text("{:9} ", device.name), line);
    for (const BackendInfo& backend : device.backends) {
      print_line(text("  {:7} ", backend.name), backend.available() ? "ready" : "absent: " + backend.problem);
    }
  }
}

}  // namespace

void execute(const Arguments& arguments) {
  // It must work when MIND_DEVICE names a device that is absent.
  if (arguments.command == Arguments::Command::devices) return devices();
  if (arguments.command == Arguments::Command::compare) return compare(arguments);
  const Runtime runtime({.seed = arguments.seed.value_or(0),
                         .max_memory_mb = static_cast<size_t>(arguments.max_memory_mb.value_or(0)),
                         .timeout_ms = computation_limit_ms(arguments),
                         .profile = arguments.command == Arguments::Command::profile,
                         .device = arguments.device,
                         .trace = !arguments.trace.empty(),
                         .trace_values = arguments.trace_values,
                         .allow = arguments.allow});
  switch (arguments.command) {
    case Arguments::Command::build: return arguments.export_format.empty() ? build(arguments) : export_model(arguments);
    case Arguments::Command::check: return check(arguments);
    case Arguments::Command::train: return train(arguments);
    case Arguments::Command::serve: return serve(arguments, load);
    case Arguments::Command::bench: return bench(arguments);
    case Arguments::Command::profile: return profile(arguments);
    case Arguments::Command::explain: return write_page(arguments);
    default: return run(arguments);
  }
}

}  // namespace mindc
