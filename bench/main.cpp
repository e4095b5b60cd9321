// Times single operations on the device that MIND_DEVICE names. It takes Google Benchmark's options, and the names
// of any cases to run in place of the usual ones.
#include <iostream>
#include <memory>

#include "measure.h"

int main(int argc, char** argv) try {
  using namespace mind::bench;
  benchmark::Initialize(&argc, argv);

  const std::string device = mind::zeros({}).device().name();
  const bool gpu = device != "cpu";
  benchmark::AddCustomContext("device", device);
  for (const std::string& name : argc > 1 ? std::vector<std::string>(argv + 1, argv + argc) : usual_cases(gpu)) {
    const Case subject = named_case(name);
    // Waiting for a GPU takes as long as a small kernel does, so several calls share one wait.
    const auto run = [measurement = std::make_shared<Measurement>(subject, gpu ? 20 : 1)](benchmark::State& state) {
      (*measurement)(state);
    };
    benchmark::RegisterBenchmark(subject.name.c_str(), run)->UseRealTime()->Unit(benchmark::kMicrosecond);
  }
  benchmark::RunSpecifiedBenchmarks();
  benchmark::ClearRegisteredBenchmarks();
  benchmark::Shutdown();
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
