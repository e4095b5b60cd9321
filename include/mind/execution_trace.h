// What a runtime computed, kernel by kernel. `RuntimeConfig::trace` collects it, and <mind/inspect.h> saves, loads and
// compares it. It holds no times or addresses, so two runs of one program give the same.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "mind/dtype.h"

namespace mind {

struct ExecutionTrace {
  struct Value {
    /// That of an input, an output or a weight, or else of the operation that made it.
    std::string name;
    /// Which part of the computation's graph it is, whatever the backend and however that is cut into kernels.
    std::string node;
    DType dtype = f32;
    std::vector<int64_t> shape = {};
    /// Of the elements' bits, with all NaNs as one.
    std::string hash = {};
    /// Row-major. Empty unless `trace_values` is set.
    std::vector<Scalar> elements = {};
  };

  struct Kernel {
    std::string name;
    /// As in a profile.
    std::vector<std::string> modules = {}, operations = {};
    /// What it left in memory.
    std::vector<Value> results = {};
  };

  /// One read of lazy tensors, or one call of a traced function.
  struct Computation {
    std::string device, backend;
    /// A hash of what was asked for, without its data.
    std::string graph;
    std::vector<Value> inputs = {};
    std::vector<Kernel> kernels = {};
    std::vector<Value> outputs = {};
  };

  /// Those that were used, sorted. Running a user's kernel takes the capability `native`.
  std::vector<std::string> devices, capabilities;
  /// In the order in which they ended.
  std::vector<Computation> computations;
};

}  // namespace mind
