#include "device/device.h"

#include <chrono>

#include "device/launch_graph.h"
#include "mind/error.h"

namespace mind::device {

std::string Backend::compile_batch(std::span<const Source> /*sources*/) const {
  throw CompileError("this backend compiles one kernel at a time");
}

double Device::time(const std::function<void()>& work) {
  synchronize();
  const auto start = std::chrono::steady_clock::now();
  work();
  synchronize();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

std::unique_ptr<LaunchGraph> Device::record(std::span<const LaunchNode> /*nodes*/) { return nullptr; }

}  // namespace mind::device
