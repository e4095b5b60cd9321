#include "jit/executable.h"

#include <algorithm>
#include <chrono>

#include "codegen/chain.h"
#include "device/channel.h"
#include "jit/source_cache.h"
#include "jit/tuner.h"
#include "jit/watch/watch.h"
#include "support/float_scope.h"
#include "support/format.h"
#include "uop/build.h"
#include "uop/evaluate.h"
#include "uop/print.h"
#include "uop/tensors.h"

namespace mind::exec {
namespace {

using namespace uop;

using codegen::Generated;

constexpr uint64_t unread = 2;
/// The work that a core does between two looks at a deadline, some milliseconds; and without one, at cancellations.
constexpr double timed_piece = 0x1p30, untimed_piece = 0x1p35;
/// Under a deadline, the work that a GPU may have waiting, and that may be done in place, where it can't be stopped.
constexpr double most_unchecked_work = 0x1p33;

void show_pass(std::string_view pass, const UOp& graph) {
  print_debug(support::text("mind: after {}\n{}\n", pass, to_string(graph)));
}

schedule::Schedule schedule_for(const Request& request, const Target& target, const Context& context,
                                Provenance* provenance) {
  const support::StrictFloatScope strict;
  const schedule::Observer observe = context.debug() >= 3 ? show_pass : schedule::Observer();
  return provenance != nullptr ? provenance->follow_schedule(target, observe)
                               : schedule::schedule(request, target, observe);
}

std::shared_ptr<const Generated> code_of(const UOp& kernel, device::Device& device, const device::Backend& backend,
                                         Context& context, const Optimizer& optimize) {
  const Target target = context.target(backend);
  const codegen::Answers answers = optimize ? codegen::Answers() : tuned_answers(kernel, device, backend, context);
  if (!optimize && context.debug() < 3) return find_or_generate(kernel, target, answers, context.disk_cache());
  const codegen::Transformer optimized =
      optimize ? codegen::optimize_members(kernel, target, optimize) : codegen::optimize_with(kernel, target, answers);
  const codegen::Observer observe = context.debug() >= 3 ? codegen::Observer(show_pass) : nullptr;
  return std::make_shared<Generated>(generate(kernel, optimized, target, observe));
}

std::vector<int> inputs_of_steady_kernels(const schedule::Schedule& schedule, int input_count) {
  std::vector<int> inputs;
  for (const schedule::Kernel& kernel : std::span(schedule.kernels).first(schedule.steady)) {
    std::ranges::copy_if(kernel.arrays, std::back_inserter(inputs), [&](int array) { return array < input_count; });
  }
  return inputs;
}

}  // namespace

Executable::Executable(const Request& request, device::Device& device, const device::Backend& backend, Context& context,
                       const Optimizer& optimize)
    : device_(device),
      threads_(context.config().max_threads),
      provenance_(context.is_watched() ? std::make_unique<Provenance>(request) : nullptr),
      schedule_(schedule_for(request, context.target(backend), context, provenance_.get())),
      tables_(schedule_, request.inputs.size()),
      steady_inputs_(inputs_of_steady_kernels(schedule_, static_cast<int>(request.inputs.size()))) {
  compile(backend, context, optimize);
  double work_in_place = 0;
  for (size_t i = schedule_.commit; i < steps_.size(); ++i) work_in_place += steps_[i].work;
  const bool could_overrun = context.config().timeout_ms > 0 && work_in_place > most_unchecked_work;
  takes_donations_ = !could_overrun && !context.inspects_values() && !context.explains();
}

void Executable::compile(const device::Backend& backend, Context& context, const Optimizer& optimize) {
  const support::StrictFloatScope strict;  // or a subnormal constant could be printed as zero
  const auto start = std::chrono::steady_clock::now();
  const support::Stop cancelled = context.stop().without_deadline();
  KernelBuild build(backend, context.build_options());
  UOpMap<size_t> distinct;
  std::vector<std::shared_ptr<const Generated>> generated;
  std::vector<Footprint> footprints(device_.properties().records_launches ? schedule_.kernels.size() : 0);
  for (const schedule::Kernel& kernel : std::exchange(schedule_.kernels, {})) {
    cancelled.check("a compilation");
    if (kernel.body.is(Op::Foreign)) {
      const Step step = tables_.add(kernel, data_sources(kernel.body), index(1));
      if (kernel.body.as<Routine>().effect != 0) {
        first_effect_ = std::min(first_effect_, steps_.size());
        if (!footprints.empty() && can_record_effect(step))
          footprints[steps_.size()] = footprint_of(schedule_, kernel, data_sources(kernel.body));
      }
      steps_.push_back({step, 0, 0, std::make_unique<ForeignCall>(kernel.body, device_, context)});
      continue;
    }
    const auto [entry, fresh] = distinct.try_emplace(kernel.body, generated.size());
    if (fresh) {
      const Generated& code = *generated.emplace_back(code_of(kernel.body, device_, backend, context, optimize));
      if (context.debug() >= 2) print_debug(code.text + "\n");
      build.add(source_of(code));
    }
    const Generated& code = *generated[entry->second];
    if (provenance_) provenance_->kernels[steps_.size()].name = code.name;
    if (!footprints.empty()) footprints[steps_.size()] = footprint_of(schedule_, kernel, code.parameters);
    steps_.push_back({tables_.add(kernel, code.parameters, code.shards), entry->second, code.work});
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

/// A graph can't update another library's work, so arguments that are new in each run would cost the whole graph.
bool Executable::can_record_effect(const Step& step) const {
  const auto arguments = std::span(tables_.arguments).subspan(step.first_argument, step.argument_count);
  return std::ranges::all_of(arguments.subspan(1), [](Argument argument) {
    return argument.kind == Argument::arena || argument.kind == Argument::kept || argument.kind == Argument::constant;
  });
}

/// A user's kernel may have effects that no footprint shows, so it is in none. A long plan starts with a short stretch,
/// which the device runs while the host updates the next.
void Executable::form_stretches(std::vector<Footprint> footprints) {
  stretches_.resize(steps_.size());
  constexpr size_t head = 24;
  for (size_t first = 0, end = 0; first < footprints.size(); first = std::max(end, first + 1)) {
    std::vector<Stretch::Member> members;
    const size_t most = first == schedule_.steady && steps_.size() - first > 3 * head ? head : Stretch::most_members;
    for (end = first; end < steps_.size() && members.size() < most; ++end) {
      const CompiledStep& step = steps_[end];
      if ((step.foreign && footprints[end].empty()) || step.guard != steps_[first].guard ||
          (end > first && end == schedule_.steady))
        break;
      members.push_back({&kernel_of(step), step.argument_count, std::move(footprints[end])});
    }
    if (members.size() > 1) stretches_[first] = std::make_unique<Stretch>(device_, std::move(members));
  }
}

size_t Executable::output_bytes(size_t output, std::span<const int64_t> symbols) const {
  const schedule::Array& array = schedule_.arrays[schedule_.outputs[output]];
  return bytes_of(evaluate(array.elements, symbols), array.dtype);
}

std::optional<int> Executable::donor(size_t output) const {
  return takes_donations_ ? schedule_.arrays[schedule_.outputs[output]].donor : std::nullopt;
}

void Executable::reserve(device::Channel& channel) const {
  for (const CompiledStep& step : steps_) {
    const bool is_alone = step.shards.kind == Argument::constant && step.shards.value <= 1;
    kernel_of(step).reserve(channel, step.argument_count, is_alone ? 1 : threads_);
  }
}

bool Executable::run(size_t first, size_t end, const Frame& frame, Context& context) const {
  const size_t commit = std::min(frame.overwrites ? schedule_.commit : steps_.size(), first_effect_);
  const bool is_paced = frame.stop.has_deadline() && !device_.is_host();
  std::fill_n(frame.words.begin(), tables_.predicates.size(), unread);
  bool has_replayed = false;
  double waiting_work = 0;
  frame.stop.check();
  for (size_t i = first; i < end; ++i) {
    if (!is_allowed(steps_[i], frame)) continue;
    if (try_to_replay(i, frame, context)) {
      i += frame.stretches[i]->size() - 1;
      has_replayed = true;
    } else {
      const auto launch_it = [&] { return launch(steps_[i], frame, i < commit); };
      context.count_launches((frame.watch != nullptr ? frame.watch->launch(i, launch_it) : launch_it()) ? 1 : 0);
    }
    if (i >= commit) continue;
    waiting_work += steps_[i].work;
    if (is_paced && waiting_work > most_unchecked_work) {
      frame.channel != nullptr ? frame.channel->synchronize() : device_.synchronize();
      waiting_work = 0;
    }
    frame.stop.check();  // before anything reads what a kernel may have left unfinished
    if (frame.watch != nullptr) frame.watch->inspect(i, [&](int array) { return address_of(array, frame); });
  }
  return has_replayed;
}

uint64_t Executable::value_of(Argument argument, const Frame& frame) const {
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

/// Reads each predicate once in a run, as that waits for the device.
bool Executable::is_allowed(const Step& step, const Frame& frame) const {
  return std::ranges::all_of(step.guard, [&](const Condition& condition) {
    uint64_t& known = frame.words[condition.predicate];
    if (known == unread) {
      const device::Address address = value_of(tables_.predicates[condition.predicate], frame);
      uint8_t holds = frame.channel != nullptr ? frame.channel->read(address, 1) : 0;
      if (frame.channel == nullptr) device_.download(&holds, address, 1);
      known = holds != 0 ? 1 : 0;
    }
    return (known != 0) == condition.holds;
  });
}

/// Returns the shards: 0 if the step has nothing to do.
int64_t Executable::fill(const Step& step, const Frame& frame, std::span<uint64_t> slots) const {
  for (size_t slot = 0; slot < slots.size(); ++slot)
    slots[slot] = value_of(tables_.arguments[step.first_argument + slot], frame);
  if (step.copies && slots.size() > 1 && slots[0] == slots[1]) return 0;
  return std::max<int64_t>(static_cast<int64_t>(value_of(step.shards, frame)), 0);
}

/// A graph has no place between its kernels for a clock or a deadline.
bool Executable::try_to_replay(size_t first, const Frame& frame, Context& context) const {
  if (!frame.stretches[first] || frame.watch != nullptr || frame.stop.has_deadline()) return false;
  const auto fill_member = [&](size_t member, std::span<uint64_t> slots) {
    return fill(steps_[first + member], frame, slots);
  };
  const std::optional<size_t> launched = frame.stretches[first]->launch(std::cref(fill_member), frame.channel);
  context.count_launches(launched.value_or(0));
  return launched.has_value();
}

/// False if the step has nothing to do.
bool Executable::launch(const CompiledStep& step, const Frame& frame, bool may_stop) const {
  const std::span<uint64_t> slots = frame.words.subspan(tables_.predicates.size(), step.argument_count);
  const int64_t shards = fill(step, frame, slots);
  if (step.foreign) return step.foreign->launch(slots, frame.arguments.symbols, frame.channel);
  if (shards == 0) return false;
  const double pieces = may_stop ? step.work / (frame.stop.has_deadline() ? timed_piece : untimed_piece) : 1;
  kernels_[step.kernel]->launch({.slots = slots,
                                 .shards = shards,
                                 .threads = threads_,
                                 .stop = may_stop ? &frame.stop : nullptr,
                                 .pieces = static_cast<int64_t>(std::clamp(pieces, 1.0, 0x1p30)),
                                 .channel = frame.channel});
  return true;
}

}  // namespace mind::exec
