// Where a runtime's time goes. `RuntimeConfig::profile` collects it, and `Runtime::profile_report` gives it.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace mind {

/// Names the operations that this thread writes while it lives, in profiles, traces and pages. Nested names are joined
/// by `/`. Outside any, an operation is named after the model's member whose weights it reads or follows.
class NameScope {
 public:
  [[nodiscard]] explicit NameScope(std::string_view name);
  NameScope(const NameScope&) = delete;
  NameScope& operator=(const NameScope&) = delete;
  ~NameScope();

 private:
  std::shared_ptr<const std::string> outer_;
};

struct ProfileReport {
  /// Totals over the launches of one kernel for the same modules.
  struct Kernel {
    std::string name, device;
    /// What was fused into it: names of scopes, members or ONNX nodes, and of the operations that the user called.
    std::vector<std::string> modules = {}, operations = {};
    uint64_t launches = 0;
    /// Operations and bytes are estimates.
    double seconds = 0, flops = 0, bytes = 0;
    /// Of the device's greatest rates of arithmetic and of memory traffic; 0 where those are unknown.
    double share_of_peak = 0, share_of_bandwidth = 0;
  };

  struct Event {
    /// The position in `kernels` of the one that was launched, or -1 for the making of a plan.
    int kernel;
    int thread;
    /// In seconds. The clock starts with the runtime.
    double start, seconds;
    uint64_t bytes_in_use;
  };

  /// Slowest first.
  std::vector<Kernel> kernels;
  /// The latest 262,144, in order.
  std::vector<Event> events;

  /// Spent on making plans: scheduling, generating source, and compiling it or reading the cache.
  double compile_seconds = 0;
  /// The kernels are those that missed every cache.
  uint64_t plans = 0, kernels_compiled = 0;
  uint64_t bytes_in_use = 0, peak_bytes = 0;

  /// A table, with a line for each kernel.
  friend std::ostream& operator<<(std::ostream& stream, const ProfileReport& report);
};

}  // namespace mind
