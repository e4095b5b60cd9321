// Times single operations on the device that MIND_DEVICE names. It takes Google Benchmark's options.
#include <iostream>
#include <memory>

#include "measure.h"

int main(int argc, char** argv) try {
  using namespace mind::bench;
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;

  const std::string device = mind::zeros({}).device().name();
  const bool gpu = device != "cpu";
  benchmark::AddCustomContext("device", device);
  for (const Case& subject : cases(gpu)) {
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
