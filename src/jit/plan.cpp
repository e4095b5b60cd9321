#include "jit/plan.h"

#include <algorithm>
#include <array>

#include "jit/executable.h"
#include "jit/interpreter.h"
#include "jit/kept.h"
#include "jit/observer.h"
#include "jit/runner.h"
#include "jit/watch/explain.h"
#include "jit/watch/watch.h"

namespace mind::exec {
namespace {

class CompiledPlan final : public Plan {
 public:
  CompiledPlan(const Request& request, device::Device& device, const device::Backend& backend, Context& context,
               const Optimizer& optimize)
      : executable_(request, device, backend, context, optimize) {
    // What looks at every kernel needs the steady ones to run too.
    const bool keeps = executable_.schedule().steady > 0 && !context.inspects_values() && !context.explains();
    if (keeps) kept_ = std::make_unique<Kept>(executable_.steady_inputs());
  }

  std::vector<StoragePtr> run_until(const support::Stop& stop, Context& context,
                                    const Arguments& arguments) const override {
    const Provenance* provenance = executable_.provenance();
    if (provenance == nullptr) return run_once(stop, context, arguments, nullptr);
    const auto run_watched = [&](Watch& watch) { return run_once(stop, context, arguments, &watch); };
    if (context.explains()) explain_plan(*provenance, executable_.device(), context, arguments, run_watched);
    Watch watch(*provenance, executable_.device(), context, arguments);
    return run_watched(watch);
  }

  std::unique_ptr<Runner> make_runner(Context& context, device::Device& device,
                                      device::Channel& channel) const override {
    if (context.is_watched()) return Plan::make_runner(context, device, channel);
    return make_direct_runner({shared_from_this(), &executable_}, context, channel);
  }

 private:
  /// All the memory is taken before the first kernel runs.
  std::vector<StoragePtr> run_once(const support::Stop& stop, Context& context, const Arguments& arguments,
                                   Watch* watch) const {
    const schedule::Schedule& schedule = executable_.schedule();
    device::Device& device = executable_.device();
    bool overwrites = false;
    std::vector<StoragePtr> outputs = allocate_outputs(context, arguments, overwrites);
    std::optional<Storage> arena;
    if (schedule.arena_bytes > 0) arena.emplace(device, schedule.arena_bytes, context.account());
    StoragePtr kept = kept_ ? kept_->find(arguments) : nullptr;
    const bool refills = schedule.steady > 0 && !kept;
    if (refills) kept = context.allocate(device, schedule.kept_bytes);

    std::array<uint64_t, 1024> on_stack;  // enough for most plans
    std::vector<uint64_t> on_heap(executable_.word_count() > on_stack.size() ? executable_.word_count() : 0);
    const Frame frame{.arguments = arguments,
                      .outputs = outputs,
                      .arena = arena ? arena->address() : 0,
                      .kept = kept ? kept->address() : 0,
                      .stop = stop,
                      .overwrites = overwrites,
                      .words = on_heap.empty() ? std::span<uint64_t>(on_stack) : on_heap,
                      .stretches = executable_.stretches(),
                      .watch = watch};
    if (refills) executable_.run_steady(frame, context);
    if (refills && kept_) kept_->keep(arguments, kept);
    if (executable_.run_rest(frame, context)) {  // beside a single launch, a fence is too dear
      const device::Fence fence = device.fence();
      for (const StoragePtr& output : outputs) output->finish_at(fence);
    }
    if (watch != nullptr) watch->finish(outputs);
    return outputs;
  }

  std::vector<StoragePtr> allocate_outputs(const Context& context, const Arguments& arguments, bool& overwrites) const {
    const size_t count = executable_.schedule().outputs.size();
    std::vector<StoragePtr> outputs;
    outputs.reserve(count);
    for (size_t output = 0; output < count; ++output) {
      const auto [kind, position] = executable_.place_of_output(output);
      if (kind == Argument::input) {
        outputs.push_back(context.settled(arguments.inputs[position].storage));
      } else if (position < output) {
        outputs.push_back(outputs[position]);
      } else if (const auto donor = executable_.donor(output); donor && arguments.inputs[*donor].disposable) {
        outputs.emplace_back(arguments.inputs[*donor].storage)->overwrite();
        overwrites = true;
      } else {
        outputs.push_back(context.allocate(executable_.device(), executable_.output_bytes(output, arguments.symbols)));
      }
    }
    return outputs;
  }

  const Executable executable_;
  std::unique_ptr<Kept> kept_;
};

/// To a trace and to the search for a NaN, the whole graph is one kernel.
class WatchedInterpreter final : public Plan {
 public:
  WatchedInterpreter(const Request& request, device::Device& host)
      : host_(host), interpreter_(make_interpreter(request, host)), provenance_(request) {
    provenance_.take_as_one_kernel("interpreter");
  }

  std::vector<StoragePtr> run_until(const support::Stop& stop, Context& context,
                                    const Arguments& arguments) const override {
    Inspection inspection(provenance_, host_, context, arguments);
    std::vector<StoragePtr> outputs = interpreter_->run_until(stop, context, arguments);
    inspection.inspect(0, [&](int output) { return outputs[output]->address(); });
    inspection.finish(outputs);
    return outputs;
  }

 private:
  device::Device& host_;
  std::shared_ptr<const Plan> interpreter_;
  Provenance provenance_;
};

std::atomic<RequestObserver> request_observer = nullptr;

}  // namespace

std::unique_ptr<Runner> Plan::make_runner(Context& context, device::Device& device, device::Channel& channel) const {
  return make_copying_runner(shared_from_this(), context, device, channel);
}

void observe_requests(RequestObserver observer) { request_observer = observer; }

std::shared_ptr<const Plan> make_plan(const Request& request, device::Device& device, Context& context,
                                      const Optimizer& optimize) {
  if (const RequestObserver observe = request_observer) observe(request);
  const support::Stop cancelled = context.stop().without_deadline();
  const double start = context.records().now();
  const device::Backend* backend = context.backend(device);
  if (backend == nullptr && context.inspects_values()) return std::make_shared<WatchedInterpreter>(request, device);
  if (backend == nullptr) return make_interpreter(request, device);
  auto plan = std::make_shared<CompiledPlan>(request, device, *backend, context, optimize);
  if (context.config().profile) context.records().add_plan(start, context.stats().bytes_in_use);
  cancelled.check("a compilation");
  return plan;
}

}  // namespace mind::exec
