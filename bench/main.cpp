// Times operations and models on the device that MIND_DEVICE names. It takes Google Benchmark's options, and the names
// of any cases to run in place of the usual ones. --models=DIR has published weights, and --serve is for bench/compare.
#include <benchmark/benchmark.h>

#include <chrono>
#include <iostream>

#include "cases.h"
#include "serve.h"
#include "startup.h"

using namespace mind::bench;

namespace {

/// Google Benchmark runs a case many times; only the first builds and checks it. One case at a time is in memory.
class Runner {
 public:
  void run(const std::string& name, const std::function<Workload()>& make, benchmark::State& state) {
    try {
      if (name != name_) prepare(name, make);
      measure(state);
    } catch (const mind::Error& error) {
      state.SkipWithError(error.what());
      failed_ = true;
    }
  }

  bool failed() const { return failed_; }

 private:
  void prepare(const std::string& name, const std::function<Workload()>& make) {
    name_.clear();
    workload_ = {};
    workload_ = make();
    const auto start = std::chrono::steady_clock::now();
    workload_.results();
    mind::synchronize();
    first_call_ = std::chrono::steady_clock::now() - start;
    name_ = name;
  }

  /// Waiting for a GPU takes as long as a small kernel does, so all calls share one wait.
  void measure(benchmark::State& state) const {
    while (state.KeepRunningBatch(state.max_iterations)) {
      for (int64_t call = 0; call < state.max_iterations; ++call) workload_.call();
      mind::synchronize();
    }
    const auto report_rate = [&](const char* unit, double count) {
      if (count > 0) state.counters[unit] = {count, benchmark::Counter::kIsIterationInvariantRate};
    };
    report_rate("bytes", workload_.bytes);
    report_rate("flops", workload_.flops);
    report_rate("tokens", workload_.tokens);
    if (workload_.times_compilation) state.counters["first_call_seconds"] = first_call_.count();
  }

  std::string name_;
  Workload workload_;
  std::chrono::duration<double> first_call_{};
  bool failed_ = false;
};

/// Whether all of them passed.
bool run_cases(const std::vector<std::string>& names, const std::filesystem::path& models) {
  const std::string device = mind::zeros({}).device().name();
  benchmark::AddCustomContext("device", device);
  Runner runner;
  for (const std::string& name : names.empty() ? usual_cases(device != "cpu") : names) {
    const auto run = [&runner, name, make = named_case(name, models)](auto& state) { runner.run(name, make, state); };
    benchmark::RegisterBenchmark(name.c_str(), run)->UseRealTime()->Unit(benchmark::kMicrosecond);
  }
  benchmark::RunSpecifiedBenchmarks();
  benchmark::ClearRegisteredBenchmarks();
  benchmark::Shutdown();
  return !runner.failed();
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
  if (names != std::vector<std::string>{"--serve"}) return run_cases(names, models) ? 0 : 1;
  serve(models);
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
