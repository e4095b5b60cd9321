#include "aot/build.h"

#include <set>

#include "device/modules.h"
#include "property/program.h"
#include "tensor/checks.h"

namespace checks {

using namespace mind;

Command strictly(const std::string& compiler) {
  return {compiler, "-std=c11", "-O1", "-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Werror", "-pthread"};
}

Build::Build(const TensorProgram& program, AheadOfTimeOptions options)
    : program_(program), options_(std::move(options)) {
  build_ahead_of_time(folder(), program_, options_);
}

void Build::compile(Command compiler) const {
  Command sources;
  for (const std::filesystem::path& path : std::filesystem::directory_iterator(folder())) {
    if (path.extension() == ".c") sources.push_back(path);
  }
  compiler.insert(compiler.begin() + 1, sources.begin(), sources.end());
  compiler.insert(compiler.end(), {"-lm", "-o", example()});
  run_tool(compiler);
}

void Build::compile_with_cmake(const Command& definitions) const {
  Command configure{"cmake", "-S", folder(), "-B", work_.path(), "-Werror=dev", "-Werror=deprecated"};
  configure.insert(configure.end(), definitions.begin(), definitions.end());
  run_tool(configure);
  run_tool({"cmake", "--build", work_.path()});
}

support::Outcome Build::try_to_run(const Tensors& inputs, const Command& flags) const {
  Command command = launcher, files;
  if (!launcher.empty()) command[0] = support::find_program(launcher[0]).value();
  command.push_back(example());
  command.insert(command.end(), flags.begin(), flags.end());
  command.push_back(folder() / (options_.name + ".weights"));
  std::set<std::string> axes;
  for (size_t i = 0; i < inputs.size(); ++i) {
    for (int position = 0; const AxisSpec& axis : program_.inputs()[i].shape) {
      const int64_t extent = inputs[i].size(position++).value();
      const bool is_passed = axis.is_dynamic() && !options_.fixed_extents.contains(axis.name);
      if (is_passed && axes.insert(axis.name).second) command.push_back(std::to_string(extent));
    }
    const std::vector<std::byte> bytes = to_bytes(inputs[i]);
    support::write_file(files.emplace_back(work_.path() / ("input" + std::to_string(i))),
                        {reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  }
  for (size_t i = 0; i < program_.outputs().size(); ++i) {
    std::filesystem::remove(files.emplace_back(work_.path() / ("output" + std::to_string(i))));
  }
  command.insert(command.end(), files.begin(), files.end());
  return support::run_program(command);
}

void Build::check(const Tensors& inputs, const Tensors& expected, const Command& flags) const {
  const support::Outcome outcome = try_to_run(inputs, flags);
  REQUIRE_MESSAGE(outcome.status == 0, outcome.output);
  CHECK_MESSAGE(outcome.output.find("Validation") == std::string::npos, outcome.output);
  for (size_t i = 0; i < expected.size(); ++i) {
    INFO("output ", i, " of\n", outcome.output);
    const std::string bytes = support::read_file(work_.path() / ("output" + std::to_string(i))).value();
    const Tensor actual = from_bytes(std::as_bytes(std::span(bytes)), expected[i].shape(), expected[i].dtype());
    if (tolerance > 0) {
      CHECK(values(actual) == near(expected[i].to_vector<double>(), tolerance));
    } else {
      CHECK(property::difference(property::elements_of(actual), property::elements_of(expected[i]), actual.dtype()) ==
            "");
    }
  }
}

TensorProgram encoder() {
  const Tensor table = sample_f32({50, 32}, 1), mix = sample_f32({32, 96}, 2), dense = sample_f32({32, 70}, 3);
  const auto encode = [=](const Tensor& ids, const Tensor& gain) {
    const Tensor x = layer_norm(take(table, ids));
    const Tensor heads = matmul(x, mix).reshape({ids.size(0), ids.size(1), 3, 2, 16}).permute({2, 0, 3, 1, 4}) * 0.3;
    const Tensor seen = attention(heads[0], heads[1], heads[2], {.causal = true}).transpose(1, 2).reshape(x.shape());
    const Tensor y = gelu(matmul(x + seen, dense)) * gain;
    return std::tuple(y, argmax(mean(y, 1), 1));
  };
  return {encode,
          {{"ids", i64, {"batch", "length"}}, {"gain", f32}},
          {.outputs = {"states", "best"}, .bounds = {{"batch", 3}, {"length", 40}}}};
}

Tensors encoder_inputs(int64_t batch, int64_t length) {
  std::vector<int64_t> ids(batch * length);
  for (size_t i = 0; i < ids.size(); ++i) ids[i] = static_cast<int64_t>((i * i + 7) % 50);
  return {tensor(ids, {batch, length}), sample_f32({}, 4)};
}

TensorProgram machine() {
  const Tensor total = sample_f32({3}, 1), left = sample_f32({2, 2}, 2), right = sample_f32({2, 2}, 3);
  const Tensor weight = sample_f32({5}, 4), history = sample_f32({4}, 5), count = tensor(std::vector<int32_t>{0}, {});
  const auto step = [=](const Tensor& x) {
    const Tensor before = total.clone(), old_left = left.clone();
    total.assign(total + sum(x));
    left.assign(right);
    right.assign(old_left.transpose(0, 1));
    history.assign_slice(0, count, sum(x).reshape({1}));
    count.assign(count + 1);
    const Tensor chosen = cond(count % 2 == 0, [&] { return cumsum(x, 0); }, [&] { return x - max(x); });
    const Tensor longer = concat({x * rand(x.shape()), tensor({1.0, 2.0, 4.0})});
    return Tensors{x, weight, before, total, left, history, chosen, chosen, longer, x.slice(0, 0, 0), x > 0};
  };
  return {step, {{"x", f32, {"n"}}}, {.bounds = {{"n", 9}}}};
}

void check_machine(const AheadOfTimeOptions& options, const std::function<void(Build&)>& compile) {
  const Runtime runtime({.device = "cpu"});
  const TensorProgram program = machine();
  Build build(program, options);
  compile(build);
  const Tensors inputs{sample_f32({7}, 6)};
  for (const char* runs : {"1", "2", "3", "4"}) build.check(inputs, program(inputs), {"--runs", runs});
  // The history is full.
  CHECK(doctest::String(build.try_to_run(inputs, {"--runs", "5"}).output.c_str()) == doctest::Contains("out of range"));
}

}  // namespace checks
