// Exporters spell out attention and layer norm. Raised to the library's own, they get its kernels and its gradients.
#pragma once

#include "onnx/operator.h"

namespace mind::onnx {

/// The value of a node that ends such a pattern, else undefined. The pattern's other nodes are lazy, and cost nothing
/// unless something else reads them.
Tensor raise_pattern(const Call& call);

}  // namespace mind::onnx
