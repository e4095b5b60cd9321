#include "onnx/operators/tables.h"

#include <unordered_map>

namespace mind::onnx {

std::vector<Operators> operator_tables() {
  return {attention_operators(),    control_operators(),  convolution_operators(),   elementwise_operators(),
          indexing_operators(),     layer_operators(),    normalization_operators(), pooling_operators(),
          quantization_operators(), random_operators(),   rearranging_operators(),   recurrent_operators(),
          reduction_operators(),    resizing_operators(), sampling_operators(),      selection_operators(),
          sequence_operators(),     shape_operators(),    signal_operators()};
}

const Operator* find_operator(std::string_view type) {
  static const auto by_type = [] {
    std::unordered_map<std::string_view, const Operator*> all;
    for (const Operators table : operator_tables()) {
      for (const Operator& entry : table) all.emplace(entry.type(), &entry);
    }
    return all;
  }();
  const auto found = by_type.find(type);
  return found == by_type.end() ? nullptr : found->second;
}

}  // namespace mind::onnx
