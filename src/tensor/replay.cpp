#include "tensor/replay.h"

#include <algorithm>

#include "tensor/faults.h"
#include "tensor/realize.h"
#include "uop/build.h"
#include "uop/evaluate.h"

namespace mind::detail {
namespace {

using namespace uop;

class Replay {
 public:
  Replay(const Recording& recording, const std::vector<Tensor>& arguments)
      : recording_(recording), arguments_(arguments) {}

  /// False if an input has yet to be computed.
  bool gather(exec::Arguments& given) const {
    const auto lock = lock_cells();
    given.inputs.clear();
    given.inputs.reserve(recording_.inputs.size());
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

  std::vector<Bits> numbers(exec::Context& context) const {
    if (recording_.numbers.empty() && recording_.draws == 0) return {};
    const exec::Draw draw = context.reserve_draws(recording_.draws);
    const auto lock = lock_cells();
    std::vector<Bits> all;
    for (const Origin origin : recording_.numbers) {
      all.push_back(origin.kind == Origin::seed   ? draw.seed
                    : origin.kind == Origin::draw ? draw.number
                                                  : cell_of(state(origin).value).number.value_or(0));
    }
    return all;
  }

  Flat deliver(std::vector<exec::StoragePtr> storages, std::span<const int64_t> symbols) const {
    Flat results{{}, recording_.result_words};
    for (const UOp& dim : recording_.result_dims) results.dims.emplace_back(evaluate(dim, symbols));
    for (size_t i = 0; i < storages.size(); ++i) {
      const Recording::Output& output = recording_.outputs[i];
      auto cell = new_cell(*recording_.device);
      cell->storage = std::move(storages[i]);
      if (output.target) {
        const auto lock = lock_cells();
        replace_value(state(*output.target), std::move(cell));
        continue;
      }
      UOps shape = output.shape;
      for (UOp& extent : shape) extent = extent.is(Op::Const) ? extent : index(evaluate(extent, symbols));
      results.tensors.push_back(hold(value_of(std::move(cell), output.dtype, shape)));
    }
    return results;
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

  const Recording& recording_;
  const std::vector<Tensor>& arguments_;
  Tensor flag_;
  /// For each input that is live, what was computed in its place.
  UOps computed_;
};

}  // namespace

Flat replay(const Recording& recording, const std::vector<Tensor>& arguments, std::vector<int64_t> symbols,
            const std::shared_ptr<exec::Context>& context) {
  Replay run(recording, arguments);
  if (!recording.plan) {
    context->reserve_draws(recording.draws);
    return run.deliver({}, symbols);
  }
  run.find_fault_flag();
  exec::Arguments given{{}, {}, std::move(symbols)};
  while (!run.gather(given)) {
    const Runtime::Scope scope = Access::enter(context);
    run.compute_inputs();
  }
  given.numbers = run.numbers(*context);
  return run.deliver(recording.plan->run(*context, given), given.symbols);
}

}  // namespace mind::detail
