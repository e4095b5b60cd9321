// The memory for what a plan makes of its weights alone, which serves every run until a weight changes.
#pragma once

#include <memory>
#include <vector>

#include "jit/plan.h"

namespace mind::exec {

/// Thread-safe. It keeps no weight alive.
class Kept {
 public:
  /// `inputs` are the slots that the memory is made from.
  explicit Kept(std::vector<int> inputs) : inputs_(std::move(inputs)) {}

  /// Null unless it was made from these very values.
  StoragePtr find(const Arguments& arguments);
  /// `memory` is complete, and won't be written again.
  void keep(const Arguments& arguments, StoragePtr memory);

 private:
  struct Version {
    std::weak_ptr<Storage> storage;
    uint64_t number;
  };

  const std::vector<int> inputs_;
  support::ForkSafeMutex mutex_;
  StoragePtr memory_;
  std::vector<Version> versions_;
};

}  // namespace mind::exec
