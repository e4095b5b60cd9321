// Whole models. Their weights are random, unless a folder of published ones is given.
#pragma once

#include <filesystem>

#include "workload.h"

namespace mind::bench {

/// Of a network with one hidden layer, a relu and cross entropy.
Workload sgd_step(int64_t batch, int64_t inputs, int64_t hidden, int64_t classes);

/// Inference, on images of 224 x 224.
Workload resnet50(int64_t batch, DType dtype, const std::filesystem::path& weights);

/// AdamW on GPT-2 124M, or on one as wide with other layers than its 12. Any `dtype` but f32 is that of an Autocast.
Workload gpt2_step(int64_t batch, int64_t length, int64_t layers, DType dtype);

// A call feeds the model so many tokens, one at a time and from an empty cache, and chooses a successor to each.
/// SmolLM2-135M.
Workload smollm2(int64_t tokens, DType dtype, const std::filesystem::path& weights);
/// GPT-2 124M.
Workload gpt2_decoding(int64_t tokens, DType dtype);
/// Of the shape of Llama 3.2 1B.
Workload llama_decoding(int64_t tokens, DType dtype);

}  // namespace mind::bench
