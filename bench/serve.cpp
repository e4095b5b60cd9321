#include "serve.h"

#include <chrono>
#include <iostream>
#include <nlohmann/json.hpp>

#include "cases.h"

namespace mind::bench {
namespace {

void share(const Workload& workload, const std::filesystem::path& folder) {
  save_safetensors(folder / "inputs.safetensors", workload.inputs);
  nn::StateDict results;
  for (const Tensor& result : workload.results()) results.emplace(std::to_string(results.size()), result.cast(f32));
  save_npz(folder / "results.npz", results);
}

/// As `seconds_per_call` in bench/comparison/peer.py.
double seconds_per_call(const Workload& workload, double duration) {
  const int group = zeros({}).device().name() == "cpu" ? 1 : 20;
  const auto start = std::chrono::steady_clock::now();
  for (int64_t calls = group;; calls += group) {
    for (int call = 0; call < group; ++call) workload.call();
    synchronize();
    const double elapsed = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    if (elapsed >= duration) return elapsed / static_cast<double>(calls);
  }
}

}  // namespace

void serve(const std::filesystem::path& models) {
  Workload workload;
  for (std::string line; std::getline(std::cin, line);) {
    const auto request = nlohmann::json::parse(line);
    const std::string command = request.at("command");
    auto answer = nlohmann::json::object();
    if (command == "prepare") {
      workload = {};
      manual_seed(0);
      workload = named_case(request.at("case"), models)();
      answer = {{"flops", workload.flops},
                {"bytes", workload.bytes},
                {"tokens", workload.tokens},
                {"tolerance", workload.tolerance},
                {"scale", workload.scale}};
    } else if (command == "check") {
      share(workload, request.at("folder").get<std::string>());
    } else if (command == "time") {
      answer = {{"seconds", seconds_per_call(workload, request.at("duration"))}};
    } else if (command != "start") {
      throw Error("'" + command + "' is no command");
    }
    std::cout << answer << '\n' << std::flush;
  }
}

}  // namespace mind::bench
