// What flows along an edge of an ONNX graph.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "onnx/constant.h"

namespace mind::onnx {

/// Tensors of no more elements are taken for shapes, axes and settings, and are kept on the host.
inline constexpr int64_t most_host_elements = 64;

/// A scalar or a vector of integers or bools that is known without running anything, in terms of the dynamic axes.
struct Known {
  std::vector<Dim> items;
  bool is_scalar = false;
  DType dtype = i64;
};

/// A tensor, a sequence of them, or nothing. An optional is what it holds.
class Value {
 public:
  Value() = default;
  Value(Tensor tensor) : tensor_(std::move(tensor)) {}
  explicit Value(Known known);
  /// A small one. If `weight` is defined it is the tensor, and the constant serves only where the host needs it.
  explicit Value(Constant constant, Tensor weight = {});
  explicit Value(std::vector<Value> items);

  bool is_tensor() const { return tensor_.defined() || known_ || constant_; }
  bool is_sequence() const { return items_ != nullptr; }
  bool is_nothing() const { return !is_tensor() && !is_sequence(); }

  // These throw FormatError for a value of another kind.
  Tensor tensor() const;
  const std::vector<Value>& items() const;

  // Null unless the host has it so.
  const Known* known() const { return known_.get(); }
  const Constant* constant() const { return constant_.get(); }
  /// Of a tensor of one element that the file fixes.
  std::optional<double> number() const;
  /// Whether the host has the elements, and the tensor is only made of them.
  bool is_on_host() const { return !tensor_.defined() && is_tensor(); }

 private:
  Tensor tensor_;
  std::shared_ptr<const Known> known_;
  std::shared_ptr<const Constant> constant_;
  std::shared_ptr<const std::vector<Value>> items_;
};

}  // namespace mind::onnx
