// Whole models. Their weights are random, unless a folder of published ones is given.
#pragma once

#include <filesystem>

#include "workload.h"

namespace mind::bench {

/// Of a network with one hidden layer, a relu and cross entropy.
Workload sgd_step(int64_t batch, int64_t inputs, int64_t hidden, int64_t classes);

/// Inference, on images of 224 x 224.
Workload resnet50(int64_t batch, const std::filesystem::path& weights);

/// A call feeds SmolLM2-135M so many tokens, one at a time and from an empty cache, and chooses a successor to each.
Workload smollm2(int64_t tokens, DType dtype, const std::filesystem::path& weights);

}  // namespace mind::bench
