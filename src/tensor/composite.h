// Operations that keep their name in the graph, because their gradient is better than that of their parts, or because
// an exported model should have them whole.
#pragma once

#include <string_view>

#include "uop/uop.h"

namespace mind::detail {

/// The gradient for input number `input`, given that of the Composite.
using Adjoint = uop::UOp (*)(const uop::UOp& composite, const uop::UOp& gradient, size_t input);

struct CompositeKind {
  std::string_view name;
  Adjoint adjoint;

  uop::UOp operator()(const uop::UOp& body, uop::UOps inputs, std::vector<int64_t> attributes = {}) const {
    inputs.insert(inputs.begin(), body);
    return make(uop::Op::Composite, std::move(inputs), uop::Named{std::string(name), std::move(attributes)});
  }
};

/// Whether this thread is in `trace_for_export`.
bool is_exporting();

/// `body`, which for export becomes a Composite without a gradient of its own. Other graphs don't pay for the name.
inline uop::UOp named(const char* name, const uop::UOp& body, std::initializer_list<uop::UOp> inputs,
                      const std::vector<int64_t>& attributes = {}) {
  if (!is_exporting()) return body;
  uop::UOps given = inputs;
  std::erase(given, uop::UOp());
  return CompositeKind{name, nullptr}(body, std::move(given), attributes);
}

// Each is defined beside its operation, and listed in adjoints.cpp.
extern const CompositeKind relu_kind, sigmoid_kind, softmax_kind, log_softmax_kind, label_loss_kind, convolution_kind;
extern const CompositeKind gate_kind, logit_kind, recurrence_kind, cumprod_kind, logcumsumexp_kind;
extern const CompositeKind transposed_convolution_kind, standardize_kind, binary_cross_entropy_kind, attention_kind;

}  // namespace mind::detail
