// Execution traces.
#include <iostream>

#include "runtime/children.h"
#include "runtime/workloads.h"

using namespace mind;
using namespace checks;

namespace {

/// Three kernels, of which only the second reads `middle`.
ExecutionTrace trace_of_three(RuntimeConfig config, float middle = 1) {
  config.trace = true;
  const Runtime runtime(config);
  Tensor x = sample_f32({20, 20}, 1);
  for (const auto& [name, scale] : {std::pair("first", 1.0F), {"second", middle}, {"third", 1.0F}}) {
    const NameScope scope(name);
    x = matmul(x, tensor(std::vector<float>(400, scale), {20, 20}));
  }
  x.realize();
  return runtime.execution_trace();
}

std::string saved(const ExecutionTrace& trace) {
  const support::TemporaryDirectory folder;
  save_trace(folder.path() / "trace.json", trace);
  return support::read_file(folder.path() / "trace.json").value();
}

ExecutionTrace loaded(const std::string& json) {
  const support::TemporaryDirectory folder;
  support::write_file(folder.path() / "trace.json", json);
  return load_trace(folder.path() / "trace.json");
}

}  // namespace

TEST_CASE("program: trace a training" * doctest::skip()) {
  const Runtime runtime({.trace = true});
  const SmallNetwork network;
  optim::Adam optimizer(nn::parameters(network));
  const auto step = jit([&](const Tensor& x) { optimizer.step(mean(dropout(network(x), 0.2))); });
  for (int i = 0; i < 2; ++i) step(randn({6, 8}));
  std::cout << saved(runtime.execution_trace());
}

TEST_CASE("trace: two runs give the same bytes, and another number of threads the same values") {
  const Children children;
  const std::string first = children.run("trace a training");
  CHECK(contains(first, R"("name": "hidden.weight")"));
  CHECK(children.run("trace a training") == first);
  CHECK(!first_difference(loaded(first), loaded(children.run("trace a training", {"MIND_THREADS=3"}))));
}

TEST_CASE("trace: it lists inputs, kernels, outputs and devices") {
  const ExecutionTrace trace = trace_of_three({});
  CHECK(trace.devices == std::vector{zeros({}).device().name()});
  CHECK(trace.capabilities.empty());
  REQUIRE(trace.computations.size() == 1);
  const ExecutionTrace::Computation& computation = trace.computations[0];
  REQUIRE((computation.inputs.size() == 4 && computation.kernels.size() == 3 && computation.outputs.size() == 1));
  CHECK((computation.inputs[1].hash == computation.inputs[2].hash &&
         computation.inputs[0].hash != computation.inputs[1].hash));
  CHECK(computation.kernels[2].results.at(0).hash == computation.outputs[0].hash);
  CHECK((computation.outputs[0].shape == std::vector<int64_t>{20, 20} && computation.outputs[0].elements.empty()));
}

TEST_CASE("trace: a comparison names the first kernel that differs") {
  const ExecutionTrace usual = trace_of_three({});
  CHECK(!first_difference(usual, trace_of_three({})));
  CHECK(!first_difference(usual, trace_of_three({.device = "cpu", .c_compiler = "gcc"})));
  CHECK(!first_difference(usual, trace_of_three(interpreter())));

  const TraceDifference found = first_difference(usual, trace_of_three({}, 2)).value();
  CHECK((found.computation == 0 && found.kernel == 1));
  CHECK(found.description == "in computation 0, kernel 1, " + usual.computations[0].kernels[1].name +
                                 " (second: matmul), is the first to differ; the input 'input2' differs");
  CHECK(first_difference(usual, trace_of_three(interpreter(), 2)).value().kernel == 2);
  CHECK(contains(first_difference(usual, {}).value().description, "1 and 0 computations"));
  ExecutionTrace other = usual;
  other.computations[0].graph = "another";
  other.computations[0].kernels.pop_back();
  CHECK(first_difference(usual, other).value().kernel == 2);
}

TEST_CASE("trace: values are kept on request, and a file gives them back") {
  const Runtime runtime({.device = "cpu", .trace_values = true});
  const Kernel copy(+[](const double* x, double* y) { std::copy_n(x, 5, y); });
  const std::vector<double> reals{0.1, -0.0, inf, -inf, not_a_number};
  realize({copy({tensor(reals, {5}), KernelOutput({5}, f64)})[0], ~tensor(std::vector<uint64_t>{0}, {1}),
           -tensor({{7}}), zeros({0})});
  const std::string json = saved(runtime.execution_trace());
  const ExecutionTrace trace = loaded(json);
  CHECK(saved(trace) == json);
  CHECK(trace.capabilities == std::vector<std::string>{"native"});
  const auto& outputs = trace.computations.at(0).outputs;
  Values found;
  for (const Scalar& element : outputs.at(0).elements) found.all.push_back(element.as<double>());
  CHECK(found == exactly(reals));
  CHECK((outputs.at(1).elements.at(0).as<uint64_t>() == UINT64_MAX && outputs.at(2).elements.at(0).as<int>() == -7));
}

TEST_CASE("trace: a file of the first version loads, and a damaged one says what is wrong") {
  const std::string good =
      R"({"format": "mind-trace", "version": 1, "devices": ["cpu"], "capabilities": [], "computations": [
    {"device": "cpu", "backend": "clang", "graph": "1", "inputs": [], "outputs": [], "kernels": [
      {"name": "k", "modules": ["m"], "operations": ["add"], "results": [
        {"name": "add", "node": "2", "dtype": "bf16", "shape": [2], "hash": "3", "elements": [1.5, "nan"]}]}]}]})";
  const ExecutionTrace::Value value = loaded(good).computations.at(0).kernels.at(0).results.at(0);
  CHECK((value.dtype == bf16 && value.hash == "3" && value.elements.at(0).as<double>() == 1.5));
  const auto changed = [&](const std::string& from, const std::string& to) {
    return loaded(std::string(good).replace(good.find(from), from.size(), to));
  };
  CHECK_FAILS(changed("mind-trace", "other"), FormatError, "no trace of MIND's");
  CHECK_FAILS(changed("1,", "2,"), FormatError, "version 2");
  CHECK_FAILS(changed("graph", "graf"), FormatError, "'graph' is missing");
  CHECK_FAILS(changed("bf16", "bf17"), FormatError, "no dtype");
  CHECK_FAILS(changed("[2]", "[3]"), FormatError, "don't fill its shape");
  CHECK_FAILS(changed("[2]", "[-2]"), FormatError, "no whole number");
  CHECK_FAILS(changed("1.5", "null"), FormatError, "no number");
  CHECK_FAILS(changed(R"(["m"])", "[1]"), FormatError, "not a string");
  CHECK_FAILS(changed("[]", "{}"), FormatError, "'capabilities' is no list");
  CHECK_FAILS(loaded(std::string(1 << 20, '[')), FormatError, "nested more than 16 deep");
  for (size_t length = 0; length < good.size(); length += 7)
    CHECK_THROWS_AS((void)loaded(good.substr(0, length)), FormatError);

  const support::TemporaryDirectory folder;
  support::write_file(folder.path() / "huge.json", good);
  std::filesystem::resize_file(folder.path() / "huge.json", (uint64_t{1} << 32) + 1);
  CHECK_FAILS(load_trace(folder.path() / "huge.json"), FormatError, "longer than");
}
