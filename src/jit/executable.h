// A request as loaded kernels, and the loop that launches them. Whoever runs one provides all the memory.
#pragma once

#include "jit/foreign.h"
#include "jit/plan.h"
#include "jit/steps.h"
#include "jit/stretch.h"
#include "jit/watch/provenance.h"

namespace mind::exec {

class Watch;

/// What one run has in hand.
struct Frame {
  const Arguments& arguments;
  /// Only the first output that is an array gets it, and none that is an input.
  std::span<const StoragePtr> outputs;
  device::Address arena, kept;
  const support::Stop& stop;
  /// Whether an output is the memory of an input. The run then can't stop past the schedule's `commit`.
  bool overwrites;
  /// Room for `word_count`: what is known of each predicate, and then the slots of the kernel in hand.
  std::span<uint64_t> words;
  const Stretches& stretches;
  device::Channel* channel = nullptr;
  Watch* watch = nullptr;
};

/// Thread-safe.
class Executable {
 public:
  Executable(const Request& request, device::Device& device, const device::Backend& backend, Context& context,
             const Optimizer& optimize);

  device::Device& device() const { return device_; }
  /// Without its kernels.
  const schedule::Schedule& schedule() const { return schedule_; }
  /// Null unless the context is watched.
  const Provenance* provenance() const { return provenance_.get(); }
  size_t word_count() const { return tables_.predicates.size() + tables_.most_slots; }
  /// The inputs that the kept memory is made from.
  const std::vector<int>& steady_inputs() const { return steady_inputs_; }

  /// Where the kernels leave an output: in an input, or in this output or an earlier one.
  Argument place_of_output(size_t output) const { return tables_.of_array(schedule_.outputs[output]); }
  size_t output_bytes(size_t output, std::span<const int64_t> symbols) const;
  /// The input that an output may be written over.
  std::optional<int> donor(size_t output) const;
  device::Address address_of(int array, const Frame& frame) const { return value_of(tables_.of_array(array), frame); }

  const Stretches& stretches() const { return stretches_; }
  /// So that launches through the channel allocate nothing.
  void reserve(device::Channel& channel) const;

  /// Fills the kept memory.
  void run_steady(const Frame& frame, Context& context) const { run(0, schedule_.steady, frame, context); }
  /// Returns whether it launched a graph.
  bool run_rest(const Frame& frame, Context& context) const {
    return run(schedule_.steady, steps_.size(), frame, context);
  }

 private:
  struct CompiledStep : Step {
    size_t kernel = 0;
    double work = 0;
    std::unique_ptr<ForeignCall> foreign = {};
  };

  void compile(const device::Backend& backend, Context& context, const Optimizer& optimize);
  bool can_record_effect(const Step& step) const;
  void form_stretches(std::vector<Footprint> footprints);

  const device::Kernel& kernel_of(const CompiledStep& step) const {
    return step.foreign ? step.foreign->kernel() : *kernels_[step.kernel];
  }
  bool run(size_t first, size_t end, const Frame& frame, Context& context) const;
  uint64_t value_of(Argument argument, const Frame& frame) const;
  bool is_allowed(const Step& step, const Frame& frame) const;
  int64_t fill(const Step& step, const Frame& frame, std::span<uint64_t> slots) const;
  bool try_to_replay(size_t first, const Frame& frame, Context& context) const;
  bool launch(const CompiledStep& step, const Frame& frame, bool may_stop) const;

  device::Device& device_;
  const int threads_;
  std::unique_ptr<Provenance> provenance_;
  schedule::Schedule schedule_;
  StepTables tables_;
  std::vector<CompiledStep> steps_;
  Stretches stretches_;
  std::vector<int> steady_inputs_;
  /// Other processes wait for the rest of a run that has come this far, so it is not stopped.
  size_t first_effect_ = SIZE_MAX;
  bool takes_donations_ = true;
  /// The distinct ones.
  std::vector<std::shared_ptr<const device::Kernel>> kernels_;
};

}  // namespace mind::exec
