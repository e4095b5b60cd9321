// What a runtime has noted of its work: the profile, the trace, and explanations.
#pragma once

#include <chrono>
#include <deque>
#include <map>
#include <set>

#include "device/device.h"
#include "jit/watch/explanation.h"
#include "mind/runtime.h"
#include "support/fork_safe_mutex.h"

namespace mind::exec {

/// Thread-safe. Only the trace grows without bound.
class Records {
 public:
  /// Seconds since it was made.
  double now() const { return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count(); }

  /// `launch` holds the figures of this one.
  void add_launch(const ProfileReport::Kernel& launch, device::Device& device, bool on_matrix_unit, double start,
                  uint64_t bytes_in_use);
  /// One whose making ends now.
  void add_plan(double start, uint64_t bytes_in_use);
  void add_compilations(uint64_t count);
  void add_computation(ExecutionTrace::Computation computation);
  void add_capability(const std::string& name);
  void add_explanation(Explanation explanation);
  void clear();

  std::vector<KernelProfile> totals_by_name() const;
  /// Without the figures for memory.
  ProfileReport report(int threads) const;
  ExecutionTrace trace() const;
  std::vector<Explanation> take_explanations();

 private:
  struct Row {
    ProfileReport::Kernel totals;
    device::Device* device;
    bool on_matrix_unit;
  };
  struct Contents {
    std::vector<Row> rows;
    std::map<std::string, int> row_of_key;
    std::deque<ProfileReport::Event> events;
    double compile_seconds = 0;
    uint64_t plans = 0, kernels_compiled = 0;
    std::vector<ExecutionTrace::Computation> computations;
    std::set<std::string> devices, capabilities;
    std::vector<Explanation> explanations;
  };

  void add_event(int row, double start, double seconds, uint64_t bytes_in_use);

  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  mutable support::ForkSafeMutex mutex_;
  Contents contents_;
};

/// Sets the kernel's shares from its totals.
void compare_with_peak(ProfileReport::Kernel& kernel, const device::Peak& peak, bool on_matrix_unit);

}  // namespace mind::exec
