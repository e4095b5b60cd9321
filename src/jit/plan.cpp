#include "jit/plan.h"

#include <algorithm>

#include "codegen/chain.h"
#include "jit/foreign.h"
#include "jit/interpreter.h"
#include "jit/kept.h"
#include "jit/kernel_cache.h"
#include "jit/observer.h"
#include "jit/source_cache.h"
#include "jit/steps.h"
#include "jit/stretch.h"
#include "jit/tuner.h"
#include "mind/error.h"
#include "support/float_scope.h"
#include "support/format.h"
#include "uop/build.h"
#include "uop/evaluate.h"
#include "uop/print.h"
#include "uop/rewrite.h"
#include "uop/tensors.h"

namespace mind::exec {
namespace {

using namespace uop;

using codegen::Generated;

struct CompiledStep : Step {
  size_t kernel = 0;
  std::unique_ptr<ForeignCall> foreign = {};
  /// Of the step that begins one.
  std::unique_ptr<Stretch> stretch = {};
};

/// What one run has in hand.
struct Frame {
  const Arguments& arguments;
  const std::vector<StoragePtr>& outputs;
  device::Address arena, kept;
};

void show_pass(std::string_view pass, const UOp& graph) {
  print_debug(support::text("mind: after {}\n{}\n", pass, to_string(graph)));
}

schedule::Schedule schedule_for(const Request& request, const device::Backend& backend, const Context& context) {
  const support::StrictFloatScope strict;
  return schedule::schedule(request, context.target(backend), context.debug() >= 3 ? show_pass : schedule::Observer());
}

std::shared_ptr<const Generated> code_of(const UOp& kernel, device::Device& device, const device::Backend& backend,
                                         Context& context, const Optimizer& optimize) {
  const Target target = context.target(backend);
  const codegen::Answers answers = optimize ? codegen::Answers() : tuned_answers(kernel, device, backend, context);
  if (!optimize && context.debug() < 3) return find_or_generate(kernel, target, answers, context.config().cache_dir);
  const codegen::Transformer optimized =
      optimize ? codegen::optimize_members(kernel, target, optimize) : codegen::optimize_with(kernel, target, answers);
  const codegen::Observer observe = context.debug() >= 3 ? codegen::Observer(show_pass) : nullptr;
  return std::make_shared<Generated>(generate(kernel, optimized, target, observe));
}

class CompiledPlan final : public Plan {
 public:
  CompiledPlan(const Request& request, device::Device& device, const device::Backend& backend, Context& context,
               const Optimizer& optimize)
      : device_(device), schedule_(schedule_for(request, backend, context)), tables_(schedule_, request.inputs.size()) {
    const support::StrictFloatScope strict;  // or a subnormal constant could be printed as zero
    if (schedule_.steady > 0) kept_ = std::make_unique<Kept>(schedule_, request.inputs.size());

    const auto start = std::chrono::steady_clock::now();
    KernelBuild build(backend, cache_options(context.config()));
    UOpMap<size_t> distinct;
    std::vector<Footprint> footprints(device.properties().records_launches ? schedule_.kernels.size() : 0);
    for (const schedule::Kernel& kernel : std::exchange(schedule_.kernels, {})) {
      if (kernel.body.is(Op::Foreign)) {
        steps_.push_back({tables_.add(kernel, data_sources(kernel.body), index(1)), 0,
                          std::make_unique<ForeignCall>(kernel.body, device, context)});
        continue;
      }
      const auto [entry, fresh] = distinct.try_emplace(kernel.body, generated_.size());
      if (fresh) {
        const Generated& code = *generated_.emplace_back(code_of(kernel.body, device, backend, context, optimize));
        if (context.debug() >= 2) print_debug(code.text + "\n");
        build.add(source_of(code));
      }
      const Generated& code = *generated_[entry->second];
      if (!footprints.empty()) footprints[steps_.size()] = footprint_of(schedule_, kernel, code.parameters);
      steps_.push_back({tables_.add(kernel, code.parameters, code.shards), entry->second});
    }
    Built built = build.finish();
    if (context.debug() >= 1 && built.compiled > 0) {
      const std::chrono::duration<double, std::milli> taken = std::chrono::steady_clock::now() - start;
      print_debug(support::text("mind: compiled {} kernels in {:.1f} ms\n", built.compiled, taken.count()));
    }
    kernels_ = std::move(built.kernels);
    context.count_compilations(built.compiled);
    form_stretches(std::move(footprints));
  }

  std::vector<StoragePtr> run(Context& context, const Arguments& arguments) const override {
    const Deadline deadline(context);
    std::vector<StoragePtr> outputs = allocate_outputs(context, arguments);
    std::optional<Storage> arena;
    if (schedule_.arena_bytes > 0) arena.emplace(device_, schedule_.arena_bytes, context.account());
    StoragePtr kept = kept_ ? kept_->find(arguments) : nullptr;
    const size_t first_step = kept ? schedule_.steady : 0;
    if (kept_ && !kept) kept = context.allocate(device_, schedule_.kept_bytes);
    const Frame frame{arguments, outputs, arena ? arena->address() : 0, kept ? kept->address() : 0};

    // What is known of each predicate, and then the slots of the kernel in hand. Few plans need the heap for them.
    std::array<uint64_t, 1024> on_stack;
    const size_t word_count = tables_.predicates.size() + tables_.most_slots;
    std::vector<uint64_t> on_heap(word_count > on_stack.size() ? word_count : 0);
    const std::span<uint64_t> words(on_heap.empty() ? on_stack.data() : on_heap.data(), word_count);
    std::fill_n(words.begin(), tables_.predicates.size(), unread);

    bool has_replayed = false;
    for (size_t i = first_step; i < steps_.size(); ++i) {
      if (i <= schedule_.commit) deadline.check();
      if (is_allowed(steps_[i], frame, words)) {
        if (try_to_replay(i, frame, context)) {
          i += steps_[i].stretch->size() - 1;
          has_replayed = true;
        } else {
          launch(steps_[i], frame, words.subspan(tables_.predicates.size()), context);
        }
      }
      if (i + 1 == schedule_.steady) kept_->keep(arguments, kept);
    }
    if (has_replayed) finish(outputs);  // beside a single launch, a fence is too dear
    return outputs;
  }

 private:
  static constexpr uint64_t unread = 2;

  /// A user's kernel may have effects that no footprint shows, so it is in none. A long plan starts with a short
  /// stretch, which the device runs while the host updates the next.
  void form_stretches(std::vector<Footprint> footprints) {
    constexpr size_t head = 24;
    for (size_t first = 0, end = 0; first < footprints.size(); first = std::max(end, first + 1)) {
      std::vector<Stretch::Member> members;
      const size_t most = first == schedule_.steady && steps_.size() - first > 3 * head ? head : Stretch::most_members;
      for (end = first; end < steps_.size() && members.size() < most; ++end) {
        const CompiledStep& step = steps_[end];
        if (step.foreign || step.guard != steps_[first].guard || (end > first && end == schedule_.steady)) break;
        members.push_back({kernels_[step.kernel].get(), step.argument_count, std::move(footprints[end])});
      }
      if (members.size() > 1) steps_[first].stretch = std::make_unique<Stretch>(device_, std::move(members));
    }
  }

  uint64_t value_of(Argument argument, const Frame& frame) const {
    switch (argument.kind) {
      case Argument::arena: return frame.arena + argument.value;
      case Argument::kept: return frame.kept + argument.value;
      case Argument::input: return frame.arguments.inputs[argument.value].storage->address();
      case Argument::output: return frame.outputs[argument.value]->address();
      case Argument::number: return frame.arguments.numbers[argument.value];
      case Argument::constant: return argument.value;
      default: return static_cast<uint64_t>(evaluate(tables_.extents[argument.value], frame.arguments.symbols));
    }
  }

  std::vector<StoragePtr> allocate_outputs(const Context& context, const Arguments& arguments) const {
    std::vector<StoragePtr> outputs;
    outputs.reserve(schedule_.outputs.size());
    for (const int id : schedule_.outputs) {
      const schedule::Array& array = schedule_.arrays[id];
      if (const size_t first = tables_.first_output(id); first < outputs.size()) {
        outputs.push_back(outputs[first]);
      } else if (id < std::ssize(arguments.inputs)) {
        outputs.push_back(context.settled(arguments.inputs[id].storage));
      } else if (array.donor && arguments.inputs[*array.donor].disposable) {
        outputs.emplace_back(arguments.inputs[*array.donor].storage)->overwrite();
      } else {
        outputs.push_back(
            context.allocate(device_, bytes_of(evaluate(array.elements, arguments.symbols), array.dtype)));
      }
    }
    return outputs;
  }

  /// Reads each predicate once in a run, as that waits for the device.
  bool is_allowed(const Step& step, const Frame& frame, std::span<uint64_t> known) const {
    return std::ranges::all_of(step.guard, [&](const Condition& condition) {
      if (known[condition.predicate] == unread) {
        uint8_t holds = 0;
        device_.download(&holds, value_of(tables_.predicates[condition.predicate], frame), 1);
        known[condition.predicate] = holds != 0 ? 1 : 0;
      }
      return (known[condition.predicate] != 0) == condition.holds;
    });
  }

  /// Returns the shards: 0 if the step has nothing to do.
  int64_t fill(const Step& step, const Frame& frame, std::span<uint64_t> slots) const {
    for (size_t slot = 0; slot < slots.size(); ++slot)
      slots[slot] = value_of(tables_.arguments[step.first_argument + slot], frame);
    if (step.copies && slots.size() > 1 && slots[0] == slots[1]) return 0;
    return std::max<int64_t>(static_cast<int64_t>(value_of(step.shards, frame)), 0);
  }

  /// A graph has no place between its kernels for a clock or a deadline.
  bool try_to_replay(size_t first, const Frame& frame, Context& context) const {
    if (!steps_[first].stretch || context.times_launches() || context.config().timeout_ms > 0) return false;
    const auto fill_member = [&](size_t member, std::span<uint64_t> slots) {
      return fill(steps_[first + member], frame, slots);
    };
    const std::optional<size_t> launched = steps_[first].stretch->launch(std::cref(fill_member));
    context.count_launches(launched.value_or(0));
    return launched.has_value();
  }

  void finish(const std::vector<StoragePtr>& outputs) const {
    const device::Fence fence = device_.fence();
    for (const StoragePtr& output : outputs) output->finish_at(fence);
  }

  void launch(const CompiledStep& step, const Frame& frame, std::span<uint64_t> room, Context& context) const {
    const std::span<uint64_t> slots = room.first(step.argument_count);
    const device::Launch launch{slots, fill(step, frame, slots), context.config().max_threads};
    if (step.foreign) return step.foreign->launch(slots, frame.arguments.symbols, context);
    if (launch.shards == 0) return;
    const Generated& code = *generated_[step.kernel];
    context.launch(*kernels_[step.kernel], launch, device_, code.name, code.flops, code.bytes);
  }

  device::Device& device_;
  schedule::Schedule schedule_;
  StepTables tables_;
  std::unique_ptr<Kept> kept_;
  std::vector<CompiledStep> steps_;
  // For each distinct kernel.
  std::vector<std::shared_ptr<const Generated>> generated_;
  std::vector<std::shared_ptr<const device::Kernel>> kernels_;
};

std::atomic<RequestObserver> request_observer = nullptr;

}  // namespace

void observe_requests(RequestObserver observer) { request_observer = observer; }

std::shared_ptr<const Plan> make_plan(const Request& request, device::Device& device, Context& context,
                                      const Optimizer& optimize) {
  if (const RequestObserver observe = request_observer) observe(request);
  const device::Backend* backend = context.backend(device);
  if (backend == nullptr) return make_interpreter(request, device);
  return std::make_shared<CompiledPlan>(request, device, *backend, context, optimize);
}

size_t bytes_of(int64_t elements, DType dtype) {
  size_t bytes = 0;
  if (__builtin_mul_overflow(elements, size_of(dtype), &bytes)) throw LimitError("a tensor is too large to allocate");
  return bytes;
}

Deadline::Deadline(const Context& context) : limit_ms_(context.config().timeout_ms) {
  if (limit_ms_ > 0) start_ = std::chrono::steady_clock::now();
}

void Deadline::check() const {
  if (limit_ms_ > 0 && (std::chrono::steady_clock::now() - start_) / std::chrono::milliseconds(1) >= limit_ms_) {
    support::fail<LimitError>("a computation took longer than timeout_ms = {}", limit_ms_);
  }
}

}  // namespace mind::exec
