// What several clients of the public interface ask of its types.
#pragma once

#include <optional>

#include "mind/program.h"
#include "support/printed.h"

namespace mind::support {

constexpr bool is_floating(DType dtype) { return dtype >= f8e4m3; }

/// By the name that it is printed with.
inline std::optional<DType> dtype_named(std::string_view name) {
  static const auto& by_name = *[] {
    auto* all = new std::map<std::string, DType, std::less<>>;
    for (int code = 0; code <= static_cast<int>(f64); ++code) all->emplace(printed(DType{code}), DType{code});
    return all;
  }();
  const auto found = by_name.find(name);
  return found == by_name.end() ? std::nullopt : std::optional(found->second);
}

/// The tensor's extents must be constants.
inline TensorSpec spec_of_tensor(const std::string& name, const Tensor& tensor) {
  TensorSpec spec{name, tensor.dtype()};
  for (const Dim& extent : tensor.shape()) spec.shape.emplace_back(extent.value());
  return spec;
}

}  // namespace mind::support
