// All that the viewer shows of one plan, as plain data.
#pragma once

#include <string>
#include <vector>

#include "mind/profile.h"

namespace mind::exec {

struct Explanation {
  /// A node of the tensor graph, within a kernel.
  struct Node {
    /// `Contract` and `f32[64, 10]`. The label is the name of an input, or the operation that the user called.
    std::string op, type, label;
    /// Earlier nodes of the kernel.
    std::vector<int> sources = {};
    /// Whether it comes from memory, and if so which kernel wrote it; -1 for an input.
    bool is_read = false;
    int writer = -1;
    /// Completes "It is stored because". Empty if it isn't.
    std::string reason = {};
  };

  struct Kernel {
    /// Of its fastest launch. It has none if it is in a branch that was not taken.
    ProfileReport::Kernel timing;
    std::vector<Node> nodes = {};
    /// Its position in `codes`.
    int code = 0;
    /// Whether it runs only when a weight has changed.
    bool is_steady = false;
  };

  struct Pass {
    std::string name, uops;
  };
  /// Equal kernels share one.
  struct Code {
    std::string source;
    std::vector<Pass> passes = {};
  };

  std::string device, backend;
  /// In the order in which they run.
  std::vector<Kernel> kernels = {};
  std::vector<Code> codes = {};
};

}  // namespace mind::exec
