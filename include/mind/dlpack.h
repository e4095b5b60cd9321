// Exchanging tensors with other libraries without a copy. Include <dlpack/dlpack.h> yourself to look inside the
// structs.
#pragma once

#include "mind/tensor.h"

struct DLManagedTensor;
struct DLManagedTensorVersioned;

namespace mind {

/// Wraps the memory as `from_blob` does. It takes over `managed` even if it throws, and calls the deleter when nothing
/// needs the memory any more. On a GPU, the producer's work on the memory must have finished.
[[nodiscard]] Tensor from_dlpack(DLManagedTensor* managed);
[[nodiscard]] Tensor from_dlpack(DLManagedTensorVersioned* managed);

struct DLPackOptions {
  /// Gives the consumer a copy of its own, which it may write to.
  bool copy = false;
};

/// Waits for the elements, and lends them as `data_ptr` does, until the consumer calls the deleter. They are read-only,
/// which only the versioned struct can say.
[[nodiscard]] DLManagedTensor* to_dlpack(const Tensor& tensor, const DLPackOptions& options = {});
[[nodiscard]] DLManagedTensorVersioned* to_dlpack_versioned(const Tensor& tensor, const DLPackOptions& options = {});

}  // namespace mind
