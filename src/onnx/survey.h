// What is checked of a whole file before any of it is used.
#pragma once

#include <schema.pb.h>

#include <array>
#include <map>
#include <string_view>

#include "mind/program.h"

namespace mind::onnx {

using Opsets = google::protobuf::RepeatedPtrField<proto::Opset>;

/// 0 if the standard operators are not imported.
int standard_opset(const Opsets& opsets);

/// The functions of a model, which must outlive this.
class Functions {
 public:
  explicit Functions(const proto::Model& file);
  /// Null if the node calls none of them.
  const proto::Function* called_by(const proto::Node& node) const;

 private:
  /// By domain, name and overload.
  std::map<std::array<std::string_view, 3>, const proto::Function*> all_;
};

/// Throws one FormatError that lists every operator and type that MIND lacks.
void require_support(const proto::Model& file);

/// Of an input or output that `require_support` has passed. Axes with no name of their own get one if it is an input.
TensorSpec spec_of(const proto::ValueInfo& value, bool is_input);

}  // namespace mind::onnx
