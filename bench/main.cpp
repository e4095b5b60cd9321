// Times operations and models on the device that MIND_DEVICE names. It takes Google Benchmark's options, and the names
// of any cases to run in place of the usual ones. --models=DIR has published weights, and --serve is for bench/compare.
#include <benchmark/benchmark.h>

#include <iostream>
#include <memory>
#include <optional>

#include "cases.h"
#include "serve.h"
#include "startup.h"

using namespace mind::bench;

namespace {

void measure(const Workload& workload, benchmark::State& state) {
  const int group = calls_per_wait();
  while (state.KeepRunningBatch(group)) {
    for (int call = 0; call < group; ++call) workload.call();
    mind::synchronize();
  }
  if (workload.flops > 0) state.counters["flops"] = {workload.flops, benchmark::Counter::kIsIterationInvariantRate};
  if (workload.tokens > 0) state.counters["tokens"] = {workload.tokens, benchmark::Counter::kIsIterationInvariantRate};
}

/// Google Benchmark runs a case many times; only the first builds and checks it.
void register_case(const std::string& name, const std::function<Workload()>& make) {
  const auto run = [make, workload = std::make_shared<std::optional<Workload>>()](benchmark::State& state) {
    if (!*workload) workload->emplace(make()).results();
    measure(**workload, state);
  };
  benchmark::RegisterBenchmark(name.c_str(), run)->UseRealTime()->Unit(benchmark::kMicrosecond);
}

void run_cases(const std::vector<std::string>& names, const std::filesystem::path& models) {
  const std::string device = mind::zeros({}).device().name();
  benchmark::AddCustomContext("device", device);
  for (const std::string& name : names.empty() ? usual_cases(device != "cpu") : names) {
    register_case(name, named_case(name, models));
  }
  benchmark::RunSpecifiedBenchmarks();
  benchmark::ClearRegisteredBenchmarks();
  benchmark::Shutdown();
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc == 2 && argv[1] == std::string(print_product_option)) {
    std::cout << small_product() << '\n';
    return 0;
  }
  benchmark::Initialize(&argc, argv);
  std::vector<std::string> names;
  std::filesystem::path models;
  for (const std::string& argument : std::vector<std::string>(argv + 1, argv + argc)) {
    if (argument.starts_with("--models=")) {
      models = argument.substr(argument.find('=') + 1);
    } else {
      names.push_back(argument);
    }
  }
  if (names == std::vector<std::string>{"--serve"}) {
    serve(models);
  } else {
    run_cases(names, models);
  }
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
