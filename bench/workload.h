// A case that is ready to be timed.
#pragma once

#include <mind/mind.h>

#include <functional>
#include <vector>

namespace mind::bench {

using Tensors = std::vector<Tensor>;

struct Workload {
  /// What a peer needs to do the same work: operands under their positions, and weights under PyTorch's names.
  nn::StateDict inputs = {};
  /// What is timed. It has been traced and compiled, at the latest by `results`.
  std::function<void()> call;
  /// Makes one call, and returns what peers should agree with. Throws Error if it can tell that this is wrong.
  std::function<Tensors()> results;
  /// Of one call: its arithmetic, where products dominate, and the least that it must read and write.
  double flops = 0, bytes = 0;
  double tokens = 0;
  /// A peer may differ by this share of a result's largest element, or of `scale` where a sum may cancel. The default
  /// is wide enough for any order of f32 sums, and too narrow for TF32.
  double tolerance = 1e-4, scale = 0;
  /// Nothing is traced before `results`, whose first call therefore tells the time to compile.
  bool times_compilation = false;
};

inline double bytes_of(const Tensors& tensors) {
  int64_t total = 0;
  for (const Tensor& tensor : tensors) total += tensor.numel() * static_cast<int64_t>(element_size(tensor.dtype()));
  return static_cast<double>(total);
}

}  // namespace mind::bench
