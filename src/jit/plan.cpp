#include "jit/plan.h"

#include <algorithm>
#include <map>

#include "jit/foreign.h"
#include "jit/interpreter.h"
#include "jit/kernel_cache.h"
#include "jit/observer.h"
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

/// Where a kernel's argument comes from: an array or a Number by its position in the run, or else the node itself.
struct Argument {
  UOp node;
  int position = 0;
};

struct Step {
  std::vector<Argument> arguments;
  std::vector<std::pair<int, bool>> guard;
  bool copies;
  size_t kernel = 0;
  UOp shards = {};  // in the request's Symbols
  std::optional<ForeignCall> foreign = {};
};

/// Reads the predicates of one run, each once, as that waits for the device.
class Predicates {
 public:
  Predicates(device::Device& device, std::span<const uint64_t> addresses) : device_(device), addresses_(addresses) {}

  bool allow(const Step& step) {
    return std::ranges::all_of(step.guard, [&](const std::pair<int, bool>& condition) {
      const auto [entry, fresh] = known_.try_emplace(condition.first);
      if (fresh) device_.download(&entry->second, addresses_[condition.first], 1);
      return (entry->second != 0) == condition.second;
    });
  }

 private:
  device::Device& device_;
  std::span<const uint64_t> addresses_;
  std::map<int, uint8_t> known_;
};

const UOp& requested(const UOp& symbol, const schedule::Kernel& kernel) {
  return kernel.symbols[symbol.as<Variable>().slot];
}

UOp shards_of(const schedule::Kernel& kernel, const codegen::Generated& code) {
  return transform(code.shards, [&](const UOp& node, UOps sources) {
    return node.is(Op::Symbol) ? requested(node, kernel) : node.with(std::move(sources));
  });
}

class CompiledPlan final : public Plan {
 public:
  CompiledPlan(const Request& request, device::Device& device, const device::Backend& backend, Context& context,
               const Optimizer& optimize)
      : device_(device) {
    const support::StrictFloatScope strict;  // or a subnormal constant could be printed as zero
    const auto show = [](std::string_view pass, const UOp& graph) {
      print_debug(support::text("mind: after {}\n{}\n", pass, to_string(graph)));
    };
    const codegen::Observer observe = context.debug() >= 3 ? codegen::Observer(show) : nullptr;
    schedule_ = schedule::schedule(request, backend.target(), observe);

    first_output_.resize(schedule_.arrays.size());
    for (size_t i = schedule_.outputs.size(); i-- > 0;) first_output_[schedule_.outputs[i]] = i;

    UOpMap<size_t> distinct;
    std::vector<device::Source> sources;
    for (const schedule::Kernel& kernel : std::exchange(schedule_.kernels, {})) {
      Step& step = steps_.emplace_back(Step{{}, kernel.guard, kernel.copies});
      if (kernel.body.is(Op::Foreign)) {
        step.arguments = arguments_of(kernel, data_sources(kernel.body));
        step.foreign.emplace(kernel.body, device, context);
        continue;
      }
      const auto [entry, fresh] = distinct.try_emplace(kernel.body, generated_.size());
      if (fresh) {
        const Target& target = backend.target();
        auto& code = generated_.emplace_back(generate(kernel.body, optimize(kernel.body, target), target, observe));
        if (context.debug() >= 2) print_debug(code.text + "\n");
        sources.push_back({code.name, std::move(code.text), static_cast<size_t>(code.scratch_bytes), code.workgroup});
      }
      const codegen::Generated& code = generated_[entry->second];
      step.kernel = entry->second;
      step.arguments = arguments_of(kernel, code.parameters);
      step.shards = shards_of(kernel, code);
    }
    const auto start = std::chrono::steady_clock::now();
    Built built = build_kernels(backend, sources, cache_options(context.config()));
    if (context.debug() >= 1 && built.compiled > 0) {
      const std::chrono::duration<double, std::milli> taken = std::chrono::steady_clock::now() - start;
      print_debug(support::text("mind: compiled {} kernels in {:.1f} ms\n", built.compiled, taken.count()));
    }
    kernels_ = std::move(built.kernels);
    context.count_compilations(built.compiled);
  }

  std::vector<StoragePtr> run(Context& context, const Arguments& arguments) const override {
    const Deadline deadline(context);
    std::vector<StoragePtr> outputs = allocate_outputs(context, arguments);
    const StoragePtr arena = schedule_.arena_bytes > 0 ? context.allocate(device_, schedule_.arena_bytes) : nullptr;

    // One allocation holds the address of each array, and then the slots of the kernel in hand.
    const size_t array_count = schedule_.arrays.size();
    std::vector<uint64_t> words(array_count + most_slots_);
    for (size_t id = 0; id < array_count; ++id) {
      if (const auto offset = schedule_.arrays[id].offset) words[id] = arena->address() + *offset;
    }
    for (size_t id = 0; id < arguments.inputs.size(); ++id) words[id] = arguments.inputs[id].storage->address();
    for (size_t i = 0; i < outputs.size(); ++i) words[schedule_.outputs[i]] = outputs[i]->address();

    Predicates predicates(device_, words);
    for (size_t i = 0; i < steps_.size(); ++i) {
      if (i <= schedule_.commit) deadline.check();
      if (!predicates.allow(steps_[i])) continue;
      const std::span<uint64_t> slots = std::span(words).subspan(array_count, steps_[i].arguments.size());
      for (size_t slot = 0; slot < slots.size(); ++slot) {
        const auto& [node, position] = steps_[i].arguments[slot];
        slots[slot] = node.is(Op::Buffer)   ? words[position]
                      : node.is(Op::Number) ? arguments.numbers[position]
                      : node.is(Op::Const)  ? node.as<Literal>().bits
                                            : static_cast<uint64_t>(evaluate(node, arguments.symbols));
      }
      launch(steps_[i], slots, arguments.symbols, context);
    }
    return outputs;
  }

 private:
  std::vector<Argument> arguments_of(const schedule::Kernel& kernel, std::span<const UOp> parameters) {
    std::vector<Argument> arguments;
    for (const UOp& parameter : parameters) {
      const bool is_local = parameter.is(Op::Symbol) && !kernel.body.is(Op::Foreign);
      Argument& argument = arguments.emplace_back(Argument{is_local ? requested(parameter, kernel) : parameter});
      if (parameter.is(Op::Buffer)) argument.position = kernel.arrays[parameter.as<Binding>().slot];
      if (parameter.is(Op::Number)) argument.position = kernel.numbers[slot_of(parameter)];
    }
    most_slots_ = std::max(most_slots_, arguments.size());
    return arguments;
  }

  std::vector<StoragePtr> allocate_outputs(const Context& context, const Arguments& arguments) const {
    std::vector<StoragePtr> outputs;
    outputs.reserve(schedule_.outputs.size());
    for (const int id : schedule_.outputs) {
      const schedule::Array& array = schedule_.arrays[id];
      if (const size_t first = first_output_[id]; first < outputs.size()) {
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

  void launch(const Step& step, std::span<const uint64_t> slots, std::span<const int64_t> symbols,
              Context& context) const {
    if (step.foreign) return step.foreign->launch(slots, symbols, context);
    const device::Launch launch{slots, evaluate(step.shards, symbols), context.config().max_threads};
    if (launch.shards <= 0 || (step.copies && slots.size() > 1 && slots[0] == slots[1])) return;
    const codegen::Generated& code = generated_[step.kernel];
    context.launch(*kernels_[step.kernel], launch, device_, code.name, code.flops, code.bytes);
  }

  device::Device& device_;
  schedule::Schedule schedule_;
  std::vector<Step> steps_;
  size_t most_slots_ = 0;
  /// For each array that is an output, since one may be several.
  std::vector<size_t> first_output_;
  // For each distinct kernel.
  std::vector<codegen::Generated> generated_;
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
  return std::make_shared<CompiledPlan>(request, device, *backend, context, optimize ? optimize : codegen::optimize);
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
