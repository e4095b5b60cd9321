// A program, compiled for the shapes that its clients are likely to send.
#pragma once

#include <functional>
#include <map>
#include <span>

#include "serve/messages/protocol.h"

namespace mind::serve {

/// Of dynamic axes, by name.
using Extents = std::map<std::string, int64_t>;

/// The inputs of one request, checked and in the program's order.
struct Call {
  Arrays inputs;
  /// Whether the kernels that were compiled beforehand serve it.
  bool is_compiled = false;
  /// 0 for one that must run alone.
  int64_t rows = 0;
  /// Of the other axes. Calls may be joined if these agree.
  Extents extents = {};
};

class Model {
 public:
  /// Throws DTypeError for a program whose tensors the protocol has no name for.
  Model(const TensorProgram& program, int64_t max_batch_size);

  /// Once, and before all that follows.
  void compile();

  const TensorProgram& program() const { return program_; }
  int64_t max_batch_size() const { return max_batch_size_; }
  std::string description() const;

  /// Refuses inputs that don't fit the program, or that are beyond a bound of its own.
  Call check(Arrays inputs) const;
  /// The outputs of each. One thread at a time may run.
  std::vector<Arrays> run(std::span<const Call* const> calls) const;

 private:
  void choose_bounds();

  TensorProgram program_;
  int64_t max_batch_size_;
  /// Up to which `compiled_` serves. It is null if no one trace follows the program, and `untraceable_` says why.
  Extents bounds_;
  std::function<std::vector<Tensor>(const std::vector<Tensor>&)> compiled_;
  std::optional<std::string> untraceable_, batching_obstacle_;
  /// Empty unless calls are joined.
  std::string batch_axis_;
};

}  // namespace mind::serve
