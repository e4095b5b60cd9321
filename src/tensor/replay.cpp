#include "tensor/replay.h"

#include <algorithm>

#include "tensor/faults.h"
#include "tensor/realize.h"
#include "uop/build.h"
#include "uop/evaluate.h"

namespace mind::detail {
namespace {

using namespace uop;

/// Puts the results behind the arguments, as yet without their memory.
void append_results(const Recording& recording, std::span<const int64_t> symbols, Flat& flat) {
  flat.dims.clear();
  flat.words = recording.result_words;
  for (const UOp& dim : recording.result_dims) flat.dims.emplace_back(evaluate(dim, symbols));
  for (const Recording::Output& output : recording.outputs) {
    if (output.target) break;
    UOps shape(1, output.shape);
    if (shape[0].contains(Op::Symbol)) {
      UOps extents = shape[0].sources();
      for (UOp& extent : extents) extent = extent.is(Op::Const) ? extent : index(evaluate(extent, symbols));
      shape[0] = tuple(std::move(extents));
    }
    flat.tensors.push_back(
        hold(make(Op::Value, output.dtype, std::move(shape), Identity{new_cell(*recording.device)})));
  }
}

class Replay {
 public:
  Replay(const Recording& recording, const std::vector<Tensor>& arguments)
      : recording_(recording), arguments_(arguments) {
    // Each thread has a flag of its own.
    const bool checks = std::ranges::count(recording_.inputs, Origin::fault_flag, &Origin::kind) > 0;
    if (checks) flag_ = fault_flag(*recording_.device).flag;
  }

  void provide(exec::Arguments& given, const std::shared_ptr<exec::Context>& context, uint64_t draws) {
    while (!gather(given)) {
      const Runtime::Scope scope = Access::enter(context);
      compute_inputs();
    }
    gather_numbers(context->reserve_draws(draws), given.numbers);
  }

  /// Makes the values that `assign` will need.
  void make_successors(const exec::Arguments& given) {
    if (!recording_.outputs.back().target) return;
    const auto lock = lock_cells();
    for (size_t i = 0; i < recording_.outputs.size(); ++i) {
      const Recording::Output& output = recording_.outputs[i];
      if (!output.target) continue;
      const TensorState& target = state(*output.target);
      const bool is_disposed_of = output.old_input && given.inputs[*output.old_input].disposable;
      if (is_disposed_of && can_serve_again(cell_of(target.value))) continue;
      successors_.resize(recording_.outputs.size());
      successors_[i] = successor_of(target, new_cell(*recording_.device));
    }
  }

  /// Takes the storages of the outputs that are assignments, which come last.
  // NOLINTNEXTLINE(bugprone-exception-escape): every target has been found to be defined
  void assign(std::vector<exec::StoragePtr>& storages) noexcept {
    if (!recording_.outputs.back().target) return;
    const auto lock = lock_cells();
    for (size_t i = 0; i < storages.size(); ++i) {
      if (!recording_.outputs[i].target) continue;
      TensorState& target = state(*recording_.outputs[i].target);
      if (!successors_.empty() && successors_[i]) replace_value(target, std::move(successors_[i]));
      cell_of(target.value).storage = std::move(storages[i]);
    }
  }

 private:
  /// False if an input has yet to be computed.
  bool gather(exec::Arguments& given) const {
    const auto lock = lock_cells();
    given.inputs.clear();
    for (const Origin origin : recording_.inputs) {
      const UOp& value = state(origin).value;
      const Cell& cell = cell_of(cell_of(value).live && !computed_.empty() ? computed_[given.inputs.size()] : value);
      if (!cell.storage) return false;
      given.inputs.push_back({cell.storage});
    }
    for (const Recording::Output& output : recording_.outputs) {
      if (!output.old_input) continue;
      exec::Arguments::Input& input = given.inputs[*output.old_input];
      input.disposable =
          is_sole_owner(state(*output.target)) && input.storage.use_count() == 2 && !input.storage->is_borrowed();
    }
    return true;
  }

  void compute_inputs() {
    auto lock = lock_cells();
    UOps values;
    computed_.clear();
    for (const Origin origin : recording_.inputs) {
      values.push_back(present(state(origin).value));
      computed_.push_back(cell_of(state(origin).value).live ? values.back() : UOp());
    }
    lock.unlock();
    compute(std::move(values));
  }

  void gather_numbers(exec::Draw draw, std::vector<Bits>& numbers) const {
    numbers.clear();
    if (recording_.numbers.empty()) return;
    const auto lock = lock_cells();
    for (const Origin origin : recording_.numbers) {
      numbers.push_back(origin.kind == Origin::seed   ? draw.seed
                        : origin.kind == Origin::draw ? draw.number
                                                      : cell_of(state(origin).value).number.value_or(0));
    }
  }

  TensorState& state(Origin origin) const {
    if (origin.kind == Origin::fault_flag) return *Access::state(flag_);
    return *(origin.kind == Origin::argument ? Access::state(arguments_[origin.position])
                                             : recording_.tensors[origin.position]);
  }

  /// Whether no lazy tensor still needs the value. Histories don't count: the assignment is about to end theirs.
  static bool is_sole_owner(const TensorState& tensor) {
    const auto memento = cell_of(tensor.value).memento.lock();
    return tensor.value->references == (memento && memento->recalled ? 2 : 1);
  }

  /// Whether a cell that nothing else refers to is, but for its storage, what a new one would be.
  static bool can_serve_again(const Cell& cell) {
    return cell.memento.expired() && (cell.parameter || !cell.tracked) && !cell.follows_parameter && !cell.number &&
           !cell.live;
  }

  const Recording& recording_;
  const std::vector<Tensor>& arguments_;
  Tensor flag_;
  /// For each input that is live, what was computed in its place.
  UOps computed_;
  /// By output; null, or all absent, where the target keeps its cell.
  UOps successors_;
};

}  // namespace

void replay(const Recording& recording, Flat& flat, exec::Arguments& given,
            const std::shared_ptr<exec::Context>& context) {
  const auto argument_count = std::ssize(flat.tensors);
  append_results(recording, given.symbols, flat);
  if (recording.plan) {
    Replay run(recording, flat.tensors);
    run.provide(given, context, recording.draws);
    run.make_successors(given);
    // The plan may write over tensors, so nothing after it may fail.
    std::vector<exec::StoragePtr> outputs = recording.plan->run(*context, given);
    run.assign(outputs);
    for (size_t i = 0; i + argument_count < flat.tensors.size(); ++i) {
      cell_of(Access::state(flat.tensors[argument_count + i])->value).storage = std::move(outputs[i]);
    }
  } else {
    context->reserve_draws(recording.draws);
  }
  flat.tensors.erase(flat.tensors.begin(), flat.tensors.begin() + argument_count);
}

bool has_same_captures(const Recording& recording) {
  if (recording.captures.empty()) return true;
  const auto lock = lock_cells();
  return std::ranges::all_of(recording.captures, [&](const Recording::Capture& capture) {
    const UOp& value = recording.tensors[capture.position]->value;
    const Cell& cell = cell_of(value);
    return value.dtype() == capture.dtype && cell.device == capture.device && cell.is_trainable() == capture.trainable;
  });
}

void gather_inputs(const Recording& recording, const std::vector<Tensor>& arguments, exec::Arguments& given,
                   const std::shared_ptr<exec::Context>& context) {
  Replay(recording, arguments).provide(given, context, 0);
  for (exec::Arguments::Input& input : given.inputs) input.disposable = false;
}

void replay_without_effect(const Recording& recording, const std::vector<Tensor>& arguments, exec::Arguments& given,
                           const std::shared_ptr<exec::Context>& context) {
  if (!recording.plan) return;
  gather_inputs(recording, arguments, given, context);
  for (int run = 0; run < runs_to_warm_up(*recording.device); ++run) recording.plan->run(*context, given);
  recording.device->synchronize();
}

}  // namespace mind::detail
