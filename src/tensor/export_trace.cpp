// A symbol needs a bound, and an exported model has none. So the bounds are raised until the program refuses them:
// because a table of positions ends there, or because a tensor would have more elements than can be counted.
#include <algorithm>
#include <cmath>

#include "tensor/composite.h"
#include "tensor/traced_program.h"
#include "uop/build.h"
#include "uop/rewrite.h"

namespace mind::detail {
namespace {

using namespace uop;
using AxisBounds = std::map<std::string, int64_t>;

/// An axis with a lower bound is no symbol.
constexpr int64_t least_bound = 2;
constexpr int64_t greatest_bound = int64_t{1} << 32;

bool& exporting() {
  thread_local bool flag = false;
  return flag;
}

class BoundSearch {
 public:
  explicit BoundSearch(const TensorProgram& program) : program_(program) {
    for (const TensorSpec& input : program.inputs()) {
      for (const AxisSpec& axis : input.shape) {
        if (!axis.is_dynamic()) continue;
        const auto given = program.bounds().find(axis.name);
        bounds_[axis.name] = std::max(least_bound, given != program.bounds().end() ? given->second : 0);
      }
    }
    exporting() = true;
  }
  BoundSearch(const BoundSearch&) = delete;
  BoundSearch& operator=(const BoundSearch&) = delete;
  ~BoundSearch() { exporting() = false; }

  /// All axes rise together. Those that can go no further stay behind, and the rest go on.
  TracedProgram widest() {
    traced_ = trace_program(program_, bounds_);
    std::vector<std::string> rising;
    for (const auto& [name, bound] : bounds_) rising.push_back(name);
    for (int64_t level = least_bound; !rising.empty() && !accepts(rising, greatest_bound);) {
      level = first_refused(rising, level);
      std::erase_if(rising, [&](const std::string& name) { return !accepts({name}, level); });
    }
    return std::move(traced_);
  }

 private:
  /// Keeps the bounds and their trace if it does.
  bool accepts(const std::vector<std::string>& axes, int64_t bound) {
    AxisBounds raised = bounds_;
    for (const std::string& name : axes) raised[name] = std::max(raised[name], bound);
    try {
      traced_ = trace_program(program_, raised);
    } catch (const Error&) {
      return false;
    }
    bounds_ = std::move(raised);
    return true;
  }

  int64_t first_refused(const std::vector<std::string>& axes, int64_t low) {
    int64_t high = greatest_bound;
    while (high - low > 1) {
      const auto middle = static_cast<int64_t>(std::sqrt(static_cast<double>(low) * static_cast<double>(high)));
      const int64_t bound = std::max(middle, low + 1);
      (accepts(axes, bound) ? low : high) = bound;
    }
    return high;
  }

  const TensorProgram& program_;
  AxisBounds bounds_;
  TracedProgram traced_;
};

/// Nothing if it depends on more than the weights.
std::optional<bool> settled(const UOp& predicate, const Recording& recording) {
  if (predicate.contains(Op::Symbol) || predicate.contains(Op::Foreign)) return std::nullopt;
  UOpMap<UOp> values;
  for (const UOp& node : topological_order(predicate)) {
    if (!node.is(Op::Input) && !node.is(Op::Number)) continue;
    const auto [kind, position] = (node.is(Op::Input) ? recording.inputs : recording.numbers)[slot_of(node)];
    if (kind != Origin::capture && kind != Origin::constant) return std::nullopt;
    values[node] = graph_of(Access::tensor(recording.tensors[position]));
  }
  return result("cond", substitute(predicate, values), recording.device).item<bool>();
}

/// An exported model's weights are fixed, so a branch that they rule out is left behind.
void take_settled_branches(Recording& recording) {
  UOps& outputs = recording.request.outputs;
  const auto visit = [&](const UOp& node, UOps sources) {
    const std::optional<bool> holds = node.is(Op::Cond) ? settled(sources[0], recording) : std::nullopt;
    return holds ? sources[*holds ? 1 : 2] : node.with(std::move(sources));
  };
  outputs = transform(tuple(outputs), visit, [](const UOp& node) { return node.contains(Op::Cond); }).sources();
}

}  // namespace

bool is_exporting() { return exporting(); }

TracedProgram trace_for_export(const TensorProgram& program) {
  TracedProgram traced = BoundSearch(program).widest();
  take_settled_branches(traced.recording);
  return traced;
}

}  // namespace mind::detail
