// Runs a plan again and again for one caller, who provides the outputs' memory too.
#pragma once

#include "device/channel.h"
#include "jit/plan.h"

namespace mind::exec {

class Executable;

/// For one thread at a time.
class Runner {
 public:
  virtual ~Runner() = default;
  /// The input whose memory the caller may give as this output. No other output may overlap an input.
  virtual std::optional<int> donor(size_t /*output*/) const { return {}; }
  /// If it throws, it has changed no input.
  virtual void run(const Arguments& arguments, std::span<const StoragePtr> outputs, const support::Stop& stop) = 0;
  /// To be called when an input that is a weight has changed.
  virtual void refresh() {}
  /// Ends the time in which runs may allocate in order to be faster later.
  virtual void freeze() {}
};

/// It holds all the memory that it needs, and takes no lock.
std::unique_ptr<Runner> make_direct_runner(std::shared_ptr<const Executable> executable, Context& context,
                                           device::Channel& channel);

/// It allocates and waits as any run of the plan does.
std::unique_ptr<Runner> make_copying_runner(std::shared_ptr<const Plan> plan, Context& context, device::Device& device,
                                            device::Channel& channel);

}  // namespace mind::exec
