// A plan is a request with all its thinking done: running one allocates its outputs and launches kernels.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <vector>

#include "codegen/codegen.h"
#include "jit/context.h"
#include "schedule/schedule.h"

namespace mind::exec {

using schedule::Donation;
using schedule::Request;

/// Each list is indexed by slot.
struct Arguments {
  struct Input {
    StoragePtr storage;
    /// Whether the caller is done with this value, so that an output it was donated to may overwrite it.
    bool disposable = false;
  };
  std::vector<Input> inputs;
  std::vector<uop::Bits> numbers;
  std::vector<int64_t> symbols;
};

/// Any number of threads may run one at once.
class Plan {
 public:
  virtual ~Plan() = default;
  /// If it throws, it has changed no input.
  virtual std::vector<StoragePtr> run(Context& context, const Arguments& arguments) const = 0;
};

/// Chooses a kernel's transforms, in place of the recipes and the autotuner.
using Optimizer = std::function<codegen::Transformer(const uop::UOp& kernel, const uop::Target& target)>;

/// Schedules and compiles for the context's backend on this device.
std::shared_ptr<const Plan> make_plan(const Request& request, device::Device& device, Context& context,
                                      const Optimizer& optimize = {});

/// The size of an array. Throws LimitError if that overflows.
size_t bytes_of(int64_t elements, DType dtype);

/// Throws LimitError once `timeout_ms` has passed since it was made.
class Deadline {
 public:
  explicit Deadline(const Context& context);
  void check() const;

 private:
  int64_t limit_ms_;
  std::chrono::steady_clock::time_point start_;
};

}  // namespace mind::exec
