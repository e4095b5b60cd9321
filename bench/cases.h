// The names of what can be timed.
#pragma once

#include <filesystem>
#include <string>

#include "workload.h"

namespace mind::bench {

/// From `kind/AxBxC` or `kind/AxBxC/precision`, of which bench/compare makes the same case for each peer. Throws Error
/// if there is none. `models` is empty, or has the folders resnet50 and smollm2. Nothing is built until the result is
/// called.
std::function<Workload()> named_case(const std::string& name, const std::filesystem::path& models);

/// A GPU gets larger operands, so that launching is not what is timed, and the precisions of its tensor cores.
std::vector<std::string> usual_cases(bool gpu);

}  // namespace mind::bench
