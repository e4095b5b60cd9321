#include "serve.h"

#include <chrono>
#include <iostream>
#include <nlohmann/json.hpp>

#include "cases.h"

namespace mind::bench {
namespace {

/// As `thinned` in bench/comparison/protocol.py.
Tensor thinned(const Tensor& result) {
  constexpr int64_t most = 1 << 22;
  const int64_t count = result.numel();
  return count <= most ? result : result.flatten().slice(0, 0, count, ((count + most - 1) / most) | 1);
}

void save_results(const Workload& workload, const std::filesystem::path& path) {
  nn::StateDict results;
  for (const Tensor& result : workload.results())
    results.emplace(std::to_string(results.size()), thinned(result).cast(f32));
  save_npz(path, results);
}

/// As `seconds_per_call` in bench/comparison/peer.py.
double seconds_per_call(const Workload& workload, double duration, int64_t group) {
  const auto start = std::chrono::steady_clock::now();
  for (int64_t calls = group;; calls += group) {
    for (int64_t call = 0; call < group; ++call) workload.call();
    synchronize();
    const double elapsed = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    if (elapsed >= duration) return elapsed / static_cast<double>(calls);
  }
}

nlohmann::json follow(const nlohmann::json& request, Workload& workload, const std::filesystem::path& models) {
  const std::string command = request.at("command");
  if (command == "prepare") {
    workload = {};
    manual_seed(0);
    workload = named_case(request.at("case"), models)();
    return {{"flops", workload.flops},   {"bytes", workload.bytes},
            {"tokens", workload.tokens}, {"tolerance", workload.tolerance},
            {"scale", workload.scale},   {"times_compilation", workload.times_compilation}};
  }
  if (command == "time") return {{"seconds", seconds_per_call(workload, request.at("duration"), request.at("group"))}};
  if (command == "share") {
    save_safetensors(request.at("folder").get<std::string>() + "/inputs.safetensors", workload.inputs);
  } else if (command == "check") {
    save_results(workload, request.at("path").get<std::string>());
  } else if (command != "start") {
    throw Error("'" + command + "' is no command");
  }
  return nlohmann::json::object();
}

}  // namespace

void serve(const std::filesystem::path& models) {
  Workload workload;
  for (std::string line; std::getline(std::cin, line); std::cout << '\n' << std::flush) {
    try {
      std::cout << follow(nlohmann::json::parse(line), workload, models);
    } catch (const Error& error) {
      std::cout << nlohmann::json{{"error", error.what()}};
    }
  }
}

}  // namespace mind::bench
