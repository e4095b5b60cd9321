#include "c/handles.h"
#include "support/public_types.h"

namespace mind::c {

Description::Description(TensorSpec spec) : spec_(std::move(spec)) {
  int64_t elements = spec_.has_shape ? 1 : -1;
  for (const AxisSpec& axis : spec_.shape) {
    shape_.push_back(axis.is_dynamic() ? -1 : axis.extent);
    axis_names_.push_back(axis.name.c_str());
    if (elements < 0 || axis.is_dynamic() || __builtin_mul_overflow(elements, axis.extent, &elements)) elements = -1;
  }
  view_ = {.name = spec_.name.c_str(),
           .dtype = static_cast<mind_dtype>(spec_.dtype),
           .rank = spec_.has_shape ? static_cast<int32_t>(shape_.size()) : -1,
           .shape = shape_.data(),
           .axis_names = axis_names_.data(),
           .elements = elements};
}

}  // namespace mind::c

mind_tensor::mind_tensor(mind_runtime maker, mind::Tensor value)
    : runtime(std::move(maker)),
      tensor(std::move(value)),
      description(std::make_shared<mind::c::Description>(mind::support::spec_of_tensor("", tensor))) {}

mind_tensor_map::mind_tensor_map(const mind_runtime& runtime, const std::map<std::string, mind::Tensor>& tensors) {
  for (const auto& [name, tensor] : tensors) entries.try_emplace(name, runtime, tensor);
}

std::map<std::string, mind::Tensor> mind_tensor_map::tensors() const {
  std::map<std::string, mind::Tensor> result;
  for (const auto& [name, entry] : entries) result.emplace(name, entry.tensor);
  return result;
}
