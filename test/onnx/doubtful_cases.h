// The node cases whose expected values are in doubt, and why.
#pragma once

#include <algorithm>
#include <array>
#include <regex>
#include <string>

/// Only the fault that a case is known for is excused.
inline bool is_doubtful(const std::string& name, const std::string& fault) {
  // In ONNX 1.12, these hold an input of another shape than their models declare.
  if (name.starts_with("test_castlike_") && fault == "input 'like' must have the shape [3, 4], not [1]") return true;
  if (!fault.starts_with("output ")) return false;
  constexpr std::array patterns{
      // They hold NumPy's random numbers, which the operators' definitions don't ask for.
      "test_bernoulli.*",
      "test_training_dropout(_default)?(_mask)?",
      // It counts its indices in a smaller shape than `output_shape`, which is the one that MaxPool counts them in.
      // ONNX Runtime disagrees with it too.
      "test_maxunpool_export_with_output_shape",
      // Its results wrap around, where the definition and ONNX Runtime saturate.
      "test_qlinearmatmul_[23]D_int8_float(16|32)",
      // It expects a rounding error of NumPy's, 1.9e-7, where the exact result is 0 and the tolerance 1e-7.
      "test_dft_inverse(_opset19)?",
      // It aligns with a corner of the unrounded size. The definition, ONNX Runtime and PyTorch use the result's.
      "test_resize_downsample_scales_(linear|cubic)_align_corners",
  };
  return std::ranges::any_of(patterns,
                             [&](const char* pattern) { return std::regex_match(name, std::regex(pattern)); });
}
