#include "arguments.h"

#include <CLI/CLI.hpp>
#include <charconv>

#include "files.h"

namespace mindc {
namespace {

using Command = Arguments::Command;

constexpr const char* overview = R"(Examples:
  mindc check model.onnx
  mindc run model.onnx --input image=cat.npy --output scores.safetensors
  mindc train model.mind --data train.safetensors --set lr=0.1 --epochs 3
  mindc serve model.onnx
  mindc bench model.onnx --axis batch=8
  mindc explain model.onnx -o model.html
  mindc build model.onnx -o model --bound batch=8

'mindc COMMAND --help' lists a command's options. MIND_THREADS, MIND_CPU_BACKEND, MIND_DEBUG and
MIND's other variables apply. The exit status is 0, 1 for an error, or 2 for wrong usage.)";

/// Without CLI11's notes on which options exclude which.
struct PlainHelp : CLI::Formatter {
  PlainHelp() {
    column_width(24);
    label("SUBCOMMAND", "COMMAND");
  }
  std::string make_option_opts(const CLI::Option* option) const override {
    const std::string kind = option->get_type_size() > 0 ? option->get_type_name() : "";
    return " " + kind.substr(0, kind.find(':'));
  }
};

/// Decimal only: CLI11 would read 010 as 8.
template <class T>
T number(const std::string& option, const std::string& text, int least) {
  T value{};
  const char* const last = text.data() + text.size();
  const auto [end, error] = std::from_chars(text.data(), last, value);
  if (error == std::errc() && end == last && value >= static_cast<T>(least) && value <= std::numeric_limits<T>::max())
    return value;
  const std::string kind = std::is_integral_v<T> ? "a whole number" : "a number";
  throw UsageError(option + " takes " + kind + " of at least " + std::to_string(least) + ", not '" + text + "'");
}

template <class T>
CLI::Option* add_number(CLI::App& command, const std::string& option, std::optional<T>& value, int least,
                        const std::string& help) {
  const auto read = [=, &value](const std::string& text) { value = number<T>(option, text, least); };
  return command.add_option_function<std::string>(option, read, help)->type_name("N");
}

/// An empty value is most often a variable of the shell that was never set.
std::string emptiness(const std::string& text) { return text.empty() ? "its value is empty" : ""; }

CLI::Option* add_text(CLI::App& command, const std::string& option, std::string& value, const std::string& kind,
                      const std::string& help) {
  return command.add_option(option, value, help)->type_name(kind)->check(emptiness);
}

/// For an option that may be repeated, with one word each time.
CLI::Option* add_each(CLI::App& command, const std::string& option, const std::function<void(const std::string&)>& read,
                      const std::string& help) {
  return command.add_option(option, help)->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)->each(read);
}

CLI::Option* add_axes(CLI::App& command, const std::string& option, std::map<std::string, int64_t>& axes, int least,
                      const std::string& help) {
  const auto read = [=, &axes](const std::string& text) {
    const size_t sign = text.rfind('=');
    if (sign == text.npos) throw UsageError(option + " takes AXIS=N, such as batch=8, not '" + text + "'");
    const std::string axis = text.substr(0, sign);
    if (!axes.emplace(axis, number<int64_t>(option + " " + axis, text.substr(sign + 1), least)).second) {
      throw UsageError(option + " is given twice for '" + axis + "'");
    }
  };
  return add_each(command, option, read, help)->type_name("AXIS=N");
}

void add_setting(Arguments& arguments, const std::string& name, const std::string& value) {
  if (!arguments.settings.emplace(name, value).second) throw UsageError("--set is given twice for '" + name + "'");
}

CLI::Option* add_inputs(CLI::App& command, Arguments& arguments, const std::string& option = "--input") {
  const auto set = [&](const std::string& text) {
    const size_t sign = text.rfind('=');
    if (sign == text.npos) throw UsageError("--set takes NAME=VALUE, such as lr=0.1, not '" + text + "'");
    add_setting(arguments, text.substr(0, sign), text.substr(sign + 1));
  };
  const auto read = [&arguments, option](const std::string& text) {
    if (!holds_named_tensors(text) && text.find('=') == text.npos) {
      throw UsageError(option + " takes NAME=FILE.npy or FILE.safetensors, not '" + text + "'");
    }
    arguments.inputs.push_back(text);
  };
  const char* help = "One input from .npy or .pb, or all in a .safetensors or .npz file; repeatable";
  CLI::Option* files = add_each(command, option, read, help)->type_name("[NAME=]FILE");
  add_each(command, "--set", set, "An input of one element; repeatable")->type_name("NAME=VALUE");
  return files;
}

void add_source_options(CLI::App& command, Arguments& arguments) {
  add_text(command, "--function", arguments.function, "NAME",
           "Of a .mind file; by default forward, or to train, the @grad one");
  const auto allow = [&](const std::string& list) {
    for (const std::string& capability : CLI::detail::split(list, ',')) {
      if (capability != "fileread" && capability != "filewrite" && capability != "native") {
        throw UsageError("--allow takes fileread, filewrite or native, not '" + capability + "'");
      }
      arguments.allow.push_back(capability);
    }
  };
  add_each(command, "--allow", allow, "Grant a .mind file fileread, filewrite or native; repeatable")
      ->type_name("CAPABILITY");
  add_number(command, "--seed", arguments.seed, 0, "Of initial weights, and of all else that is random; by default 0");
}

CLI::App& add_command(CLI::App& app, Arguments& arguments, Command which, const std::string& name,
                      const std::string& help) {
  CLI::App& command = *app.add_subcommand(name, help)->group("Commands");
  command.callback([&arguments, which] { arguments.command = which; })->footer("");
  if (which == Command::devices || which == Command::compare) return command;
  add_text(command, "MODEL", arguments.model, "", which == Command::train ? "A .mind file" : "An .onnx or a .mind file")
      ->required();
  add_text(command, "--weights", arguments.weights, "FILE", "A .safetensors file, in place of weights of its names");
  if (which != Command::build && which != Command::check) {
    add_text(command, "--device", arguments.device, "DEVICE", "One that 'mindc devices' lists, or gpu for the best");
  }
  add_source_options(command, arguments);
  return command;
}

void define_run(CLI::App& run, Arguments& arguments) {
  add_inputs(run, arguments);
  add_text(run, "-o,--output", arguments.output, "FILE", "Save as .safetensors, .npz or .npy, instead of printing");
  auto* trace =
      add_text(run, "--trace", arguments.trace, "FILE", "Write JSON with each kernel, and hashes of what it gave");
  run.add_flag("--trace-values", arguments.trace_values, "Put the elements in the trace too")->needs(trace);
}

void define_train(CLI::App& train, Arguments& arguments) {
  add_inputs(train, arguments, "--data")->required();
  const auto rate = [&](const std::string& text) { add_setting(arguments, "lr", text); };
  train.add_option_function<std::string>("--lr", rate, "Short for --set lr=VALUE")->type_name("VALUE");
  add_number(train, "--epochs", arguments.epochs, 1, "Passes over the data; by default 1");
  add_number(train, "--batch-size", arguments.batch_size, 1, "By default the inputs' first extent, or 64 if that is ?");
  add_text(train, "-o,--output", arguments.output, "FILE",
           "For the weights; by default the model's stem and .safetensors");
}

void define_serve(CLI::App& serve, Arguments& arguments) {
  mind::ServerOptions& server = arguments.server;
  const auto add_limit = [&](const std::string& option, int64_t& value, int least, const std::string& help) {
    const auto read = [=, &value](const std::string& text) { value = number<int64_t>(option, text, least); };
    serve.add_option_function<std::string>(option, read, help + "; by default " + std::to_string(value))
        ->type_name("N");
  };
  const auto add_file = [&](const char* option, std::filesystem::path& path, const char* help) {
    const auto read = [&path](const std::string& text) { path = text; };
    return serve.add_option_function<std::string>(option, read, help)->type_name("FILE")->check(emptiness);
  };
  add_text(serve, "--name", arguments.name, "NAME", "What clients call the model; by default its file's stem");
  add_text(serve, "--host", server.host, "HOST", "By default 127.0.0.1; beyond loopback, a token is needed");
  add_number(serve, "--http-port", server.http_port, 0, "By default 8000; with one port given, only that is opened");
  add_number(serve, "--grpc-port", server.grpc_port, 0, "By default 8001; 0 takes a free port");
  add_text(serve, "--token-file", arguments.token_file, "FILE", "Has the bearer token; else MIND_SERVE_TOKEN does");
  serve.add_flag("--allow-unauthenticated", server.allow_unauthenticated, "Listen beyond loopback without a token");
  auto* certificate = add_file("--tls-certificate", server.tls_certificate, "A chain in PEM; both ports then use TLS");
  certificate->needs(add_file("--tls-key", server.tls_key, "Its key, unencrypted")->needs(certificate));
  add_axes(serve, "--bound", arguments.bounds, 1, "The greatest extent of a dynamic axis; more is refused");
  add_limit("--max-batch-size", server.max_batch_size, 1, "Rows that are joined, or 1 for no batching");
  add_limit("--batch-wait-us", server.batch_wait_us, 0, "How long a request may wait for others");
  add_limit("--max-request-mb", server.max_request_mb, 1, "The size of a request");
  add_limit("--max-queue-length", server.max_queue_length, 1, "Requests that may wait for the model");
  add_limit("--max-connections", server.max_connections, 1, "HTTP connections, and gRPC calls");
  add_limit("--timeout-ms", server.timeout_ms, 1, "For a request to arrive, wait and be computed");
  add_number(serve, "--max-memory-mb", arguments.max_memory_mb, 1, "For the model's tensors; by default no limit");
}

void define_build(CLI::App& build, Arguments& arguments) {
  add_text(build, "-o,--output", arguments.output, "PATH", "Required: the folder to write, or with --export, the file")
      ->required();
  add_axes(build, "--bound", arguments.bounds, 1, "The greatest extent of a dynamic axis; each needs this or --axis");
  auto* axis = add_axes(build, "--axis", arguments.extents, 1, "The only extent of a dynamic axis");
  auto* target = build.add_option("--target", arguments.target, "cpu (the default), cuda, hip, webgpu or metal")
                     ->type_name("TARGET")
                     ->transform(CLI::IsMember({"cpu", "cuda", "hip", "webgpu", "metal"}, CLI::ignore_case));
  auto* architecture = add_text(build, "--architecture", arguments.architecture, "NAME",
                                "Such as x86-64-v4, aarch64, sm_90 or gfx1100, or native; by default a portable one");
  auto* name =
      add_text(build, "--name", arguments.name, "NAME", "Starts each file's name and each C symbol; by default model");
  auto* processors = add_number(build, "--processors", arguments.processors, 1,
                                "Cores to shape the kernels for; any number runs them");
  auto* embed = build.add_flag("--embed-weights", arguments.embed_weights, "Also write the weights as a C array");
  build.add_option("--export", arguments.export_format, "Write a model's file instead of a folder")
      ->type_name("onnx")
      ->transform(CLI::IsMember({"onnx"}, CLI::ignore_case))
      ->excludes(axis, target, architecture, name, processors, embed);
}

void add_inputs_or_axes(CLI::App& command, Arguments& arguments) {
  add_axes(command, "--axis", arguments.extents, 0, "The extent of a dynamic axis of the random inputs; by default 1")
      ->excludes(add_inputs(command, arguments));
}

void define_profile(CLI::App& profile, Arguments& arguments) {
  add_inputs_or_axes(profile, arguments);
  add_number(profile, "--runs", arguments.runs, 1, "How many calls to time after the first; by default 10");
  add_text(profile, "-o,--output", arguments.output, "FILE", "Also write a Chrome trace, which Perfetto opens");
}

void define_explain(CLI::App& explain, Arguments& arguments) {
  add_inputs_or_axes(explain, arguments);
  add_text(explain, "-o,--output", arguments.output, "FILE", "Required: the page to write")->required();
}

void define_compare(CLI::App& compare, Arguments& arguments) {
  add_text(compare, "TRACE", arguments.trace, "", "From 'mindc run --trace'")->required();
  add_text(compare, "OTHER", arguments.other_trace, "", "Another; the exit status is 1 if they differ")->required();
}

void define_bench(CLI::App& bench, Arguments& arguments) {
  add_inputs_or_axes(bench, arguments);
  add_number(bench, "--warmup", arguments.warmup, 0, "Calls after the first that are not timed; by default 3");
  auto* seconds = add_number(bench, "--seconds", arguments.seconds, 0, "For how long to time calls; by default 1");
  add_number(bench, "--runs", arguments.runs, 1, "How many calls to time, instead")->excludes(seconds);
}

}  // namespace

std::optional<Arguments> parse_arguments(int count, const char* const* words) {
  Arguments arguments;
  arguments.words = words;
  CLI::App app("Runs a model, or builds it into code that needs no MIND.", "mindc");
  app.set_help_flag("-h,--help", "Print this help");
  app.set_version_flag("--version", "mindc " MIND_VERSION, "Print the version");
  app.formatter(std::make_shared<PlainHelp>());
  app.require_subcommand(0, 1)->footer(overview);

  const auto add = [&](Command which, const char* name, const char* help) -> CLI::App& {
    return add_command(app, arguments, which, name, help);
  };
  define_run(add(Command::run, "run", "Run a model, and print or save its outputs"), arguments);
  define_train(add(Command::train, "train", "Train a .mind program, and save its weights"), arguments);
  define_serve(add(Command::serve, "serve", "Serve a model over HTTP and gRPC"), arguments);
  define_build(add(Command::build, "build", "Build a model ahead of time into a folder of C, or export it"), arguments);
  add_axes(add(Command::check, "check", "Check a model without running it, and list its inputs and outputs"), "--axis",
           arguments.extents, 0, "The extent at which to check a dynamic axis");
  define_bench(add(Command::bench, "bench", "Time a model's calls"), arguments);
  define_profile(add(Command::profile, "profile", "Time each of a model's kernels"), arguments);
  define_explain(add(Command::explain, "explain", "Write a page that shows a model's kernels"), arguments);
  define_compare(add(Command::compare, "compare", "Name the first kernel at which two traces differ"), arguments);
  add(Command::devices, "devices", "List the devices and backends, and what the absent ones need");

  try {
    app.parse(count, words);
    if (app.get_subcommands().empty()) throw UsageError("a command is needed");
    return arguments;
  } catch (const CLI::Success& request) {
    app.exit(request);
    return std::nullopt;
  } catch (const std::runtime_error& error) {
    if (!app.get_subcommands().empty()) {
      throw UsageError(error.what() + ("; see 'mindc " + app.get_subcommands()[0]->get_name() + " --help'"));
    }
    const std::string problem = count > 1 ? "'" + std::string(words[1]) + "' is no command" : error.what();
    throw UsageError(
        problem +
        "; the commands are run, train, serve, build, check, bench, profile, explain, compare and devices; see "
        "'mindc --help'");
  }
}

}  // namespace mindc
