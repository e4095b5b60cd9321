// From UOps to ONNX nodes.
//
// A UOp's operands all have its shape, where ONNX broadcasts. So the value of a node is *compact*: it may lack leading
// axes, and have an extent of 1 where the node repeats itself. Only what needs a `whole` value makes an Expand.
#pragma once

#include <functional>

#include "onnx/export/graph.h"
#include "uop/tensors.h"

namespace mind::onnx::exporting {

class Translator : public Graph {
 public:
  explicit Translator(const UOps& outputs);

  /// The caller says so for each Input, Number and Symbol.
  void define(const UOp& node, Value value) { values_.emplace(node, std::move(value)); }
  /// A leaf that stands for the value, so that a translation can go on in UOps.
  UOp node_for(const Value& value);
  bool has_one_reader(const UOp& node) const { return !readers_.contains(node) || readers_.at(node) == 1; }

  Value of(const UOp& root);
  Value whole(const UOp& node) { return expand(of(node), node.shape()); }
  /// A vector of i64.
  Value list_of(const UOps& extents);

  // Each of these makes no node if it changes nothing, and joins one of its kind that precedes it.
  Value reshape(Value x, const UOps& shape);
  Value transpose(Value x, Integers axes);
  Value expand(const Value& x, const UOps& shape);
  /// With leading axes of extent 1.
  Value ranked(const Value& x, int rank);

  /// An operator that keeps the rank, along the last axis of `x`; or along the one that was moved there.
  Value along_last(const UOp& x, const std::function<Value(const Value&, int64_t axis)>& function);

 private:
  UOps operands_of(const UOp& node) const;
  Value translate(const UOp& node);
  Value choose(const UOp& node);

  uop::UOpMap<Value> values_;
  uop::UOpMap<int> readers_;
  /// For each Cond, all those that become one If with it.
  uop::UOpMap<UOps> choices_;
  int leaves_ = 0;
};

inline DType onnx_type(DType dtype) { return dtype == uop::index_type ? i64 : dtype; }
inline bool may_be_empty(const UOp& x) { return uop::elements_of(x).bounds().min < 1; }
/// Of values that are known to broadcast.
UOps common_shape(const UOps& a, const UOps& b);

Value translate_elementwise(Translator& translator, const UOp& node);
/// Views, Concat, Gather and Scatter.
Value translate_movement(Translator& translator, const UOp& node);
/// The results of a Reduce or a Scan.
Values translate_fold(Translator& translator, const UOp& node);
/// Nothing where ONNX has no operator for it.
Value translate_composite(Translator& translator, const UOp& node);

/// An elementwise node in terms of others, if ONNX has no operator that means the same. Else null.
UOp formula_for(const UOp& node);
/// Over axes that stay with an extent of 1. Nothing where ONNX has no operator for it.
Value reduction(Translator& translator, Op op, const Value& x, const Integers& axes);
Value reduction(Translator& translator, const std::string& op, const Value& x, const Integers& axes);
Value product(Translator& translator, Value a, Value b);
/// A product or a convolution that takes `bias` in; nothing if it can't.
Value with_bias(Translator& translator, const Value& y, const Value& bias);

}  // namespace mind::onnx::exporting
