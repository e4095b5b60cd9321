// A plan is a request with all its thinking done: running one allocates its outputs and launches kernels.
#pragma once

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

class Runner;

/// Any number of threads may run one at once.
class Plan : public std::enable_shared_from_this<Plan> {
 public:
  virtual ~Plan() = default;
  /// If it throws, it has changed no input.
  std::vector<StoragePtr> run(Context& context, const Arguments& arguments) const {
    return run_until(context.stop(), context, arguments);
  }
  virtual std::vector<StoragePtr> run_until(const support::Stop& stop, Context& context,
                                            const Arguments& arguments) const = 0;
  /// The others must outlive it. By default it copies what `run` gives.
  virtual std::unique_ptr<Runner> make_runner(Context& context, device::Device& device, device::Channel& channel) const;
};

/// Chooses a kernel's transforms, in place of the recipes and the autotuner.
using Optimizer = std::function<codegen::Transformer(const uop::UOp& kernel, const uop::Target& target)>;

/// Schedules and compiles for the context's backend on this device.
std::shared_ptr<const Plan> make_plan(const Request& request, device::Device& device, Context& context,
                                      const Optimizer& optimize = {});

}  // namespace mind::exec
