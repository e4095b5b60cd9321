#include "tensor/replay.h"

#include <algorithm>

#include "tensor/faults.h"
#include "tensor/realize.h"
#include "uop/build.h"
#include "uop/evaluate.h"

namespace mind::detail {
namespace {

using namespace uop;

std::shared_ptr<Cell> computed_cell(const Recording& recording, exec::StoragePtr storage) {
  std::shared_ptr<Cell> cell = new_cell(*recording.device);
  cell->storage = std::move(storage);
  return cell;
}

void deliver(const Recording& recording, std::vector<exec::StoragePtr> storages, std::span<const int64_t> symbols,
             Flat& results) {
  results.tensors.clear();
  results.dims.clear();
  results.words = recording.result_words;
  for (const UOp& dim : recording.result_dims) results.dims.emplace_back(evaluate(dim, symbols));
  for (size_t i = 0; i < storages.size() && !recording.outputs[i].target; ++i) {
    UOps shape(1, recording.outputs[i].shape);
    if (shape[0].contains(Op::Symbol)) {
      UOps extents = shape[0].sources();
      for (UOp& extent : extents) extent = extent.is(Op::Const) ? extent : index(evaluate(extent, symbols));
      shape[0] = tuple(std::move(extents));
    }
    Identity cell{computed_cell(recording, std::move(storages[i]))};
    results.tensors.push_back(hold(make(Op::Value, recording.outputs[i].dtype, std::move(shape), std::move(cell))));
  }
}

class Replay {
 public:
  Replay(const Recording& recording, const std::vector<Tensor>& arguments)
      : recording_(recording), arguments_(arguments) {}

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

  void gather_numbers(exec::Context& context, std::vector<Bits>& numbers) const {
    numbers.clear();
    if (recording_.numbers.empty() && recording_.draws == 0) return;
    const exec::Draw draw = context.reserve_draws(recording_.draws);
    const auto lock = lock_cells();
    for (const Origin origin : recording_.numbers) {
      numbers.push_back(origin.kind == Origin::seed   ? draw.seed
                        : origin.kind == Origin::draw ? draw.number
                                                      : cell_of(state(origin).value).number.value_or(0));
    }
  }

  /// Takes the storages of the outputs that are assignments, which come last.
  void assign(std::vector<exec::StoragePtr>& storages, const exec::Arguments& given) const {
    if (storages.empty() || !recording_.outputs.back().target) return;
    const auto lock = lock_cells();
    for (size_t i = 0; i < storages.size(); ++i) {
      const Recording::Output& output = recording_.outputs[i];
      if (!output.target) continue;
      TensorState& target = state(*output.target);
      const bool is_disposed_of = output.old_input && given.inputs[*output.old_input].disposable;
      if (is_disposed_of && can_stand_for(cell_of(target.value), storages[i])) continue;
      replace_value(target, computed_cell(recording_, std::move(storages[i])));
    }
  }

  /// Each thread has a flag of its own.
  void find_fault_flag() {
    const bool checks = std::ranges::count(recording_.inputs, Origin::fault_flag, &Origin::kind) > 0;
    if (checks) flag_ = fault_flag(*recording_.device).flag;
  }

 private:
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

  /// Whether a cell that nothing else refers to is already what a new one for `storage` would be.
  static bool can_stand_for(const Cell& cell, const exec::StoragePtr& storage) {
    return cell.storage == storage && cell.memento.expired() && (cell.parameter || !cell.tracked) &&
           !cell.follows_parameter && !cell.number;
  }

  const Recording& recording_;
  const std::vector<Tensor>& arguments_;
  Tensor flag_;
  /// For each input that is live, what was computed in its place.
  UOps computed_;
};

}  // namespace

void replay(const Recording& recording, Flat& flat, exec::Arguments& given,
            const std::shared_ptr<exec::Context>& context) {
  if (!recording.plan) {
    context->reserve_draws(recording.draws);
    return deliver(recording, {}, given.symbols, flat);
  }
  Replay run(recording, flat.tensors);
  run.find_fault_flag();
  while (!run.gather(given)) {
    const Runtime::Scope scope = Access::enter(context);
    run.compute_inputs();
  }
  run.gather_numbers(*context, given.numbers);
  std::vector<exec::StoragePtr> outputs = recording.plan->run(*context, given);
  run.assign(outputs, given);
  deliver(recording, std::move(outputs), given.symbols, flat);
}

}  // namespace mind::detail
