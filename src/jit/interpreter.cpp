#include "jit/interpreter.h"

#include <algorithm>
#include <cmath>

#include "jit/foreign.h"
#include "jit/host_array.h"
#include "support/float_scope.h"
#include "uop/build.h"
#include "uop/guards.h"
#include "uop/loops.h"
#include "uop/order.h"
#include "uop/tensors.h"
#include "uop/verify.h"

namespace mind::exec {
namespace {

using namespace uop;
using Array = std::shared_ptr<const HostArray>;
using Arrays = std::vector<Array>;

constexpr int deepest_view = 32;

/// A Reduce's combiner, over tuples that lie end to end in flat lists.
class Folder {
 public:
  explicit Folder(const UOp& combiner) : step_(combiner[1].sources()), width_(combiner[1].sources().size()) {
    for (const UOp& identity : identities_of(combiner)) identity_.push_back(identity.as<Literal>().bits);
  }

  const std::vector<Bits>& identity() const { return identity_; }

  /// left = combine(left, right)
  void fold(Bits* left, const Bits* right) {
    operands_.assign(left, left + width_);
    operands_.insert(operands_.end(), right, right + width_);
    std::ranges::copy(step_(operands_), left);
  }

  std::vector<Bits> in_sequence(const std::vector<Bits>& items) {
    std::vector<Bits> total = identity_;
    for (size_t i = 0; i < items.size(); i += width_) fold(total.data(), &items[i]);
    return total;
  }

  std::vector<Bits> in_blocks(std::span<const Bits> items) {
    const size_t block = reduce_block * width_;
    if (items.size() <= block) return one_block(items);
    std::vector<Bits> partials;
    for (size_t start = 0; start < items.size(); start += block) {
      std::ranges::copy(one_block(items.subspan(start, std::min(block, items.size() - start))),
                        back_inserter(partials));
    }
    return in_blocks(partials);
  }

 private:
  std::vector<Bits> one_block(std::span<const Bits> items) {
    std::vector<Bits> lanes;
    for (int lane = 0; lane < reduce_lanes; ++lane) lanes.insert(lanes.end(), identity_.begin(), identity_.end());
    for (size_t i = 0; i < items.size(); i += width_) fold(&lanes[i % lanes.size()], &items[i]);
    for (size_t stride = lanes.size() / 2; stride >= width_; stride /= 2) {
      for (size_t i = 0; i < stride; i += width_) fold(&lanes[i], &lanes[i + stride]);
    }
    lanes.resize(width_);
    return lanes;
  }

  Evaluator step_;
  size_t width_;
  std::vector<Bits> identity_, operands_;
};

/// Integers wrap, so they go through uint64_t.
template <class T>
void multiply(const HostArray& a, const HostArray& b, const HostArray& result, const support::Stop& stop) {
  const auto read = [](const HostArray& array) {
    std::vector<T> values(array.size());
    for (int64_t i = 0; i < array.size(); ++i) write_element(values.data(), dtype_of<T>, i, array.at(i));
    return values;
  };
  const std::vector<T> left = read(a), right = read(b);
  const int64_t rows = a.shape.end()[-2], depth = a.shape.back(), columns = b.shape.back();
  for (int64_t position = 0; position < result.size(); ++position) {
    const int64_t row = position / columns, first = row / rows * depth * columns + position % columns;
    if (position % 64 == 0) stop.check();
    T total = 0;
    for (int64_t start = 0; start < depth; start += contract_chunk) {
      T chain = 0;
      for (int64_t k = start; k < std::min(depth, start + contract_chunk); ++k) {
        const T x = left[row * depth + k], y = right[first + k * columns];
        if constexpr (std::is_floating_point_v<T>) {
          chain = std::fma(x, y, chain);
        } else {
          chain += x * y;
        }
      }
      total += chain;
    }
    result.set(position, read_element(&total, dtype_of<T>, 0));
  }
}

/// One run. Each node becomes one array, or one for each slot of a Reduce or a Scan.
class Run {
 public:
  Run(device::Device& host, Context& context, const Arguments& arguments, const support::Stop& stop)
      : host_(host), context_(context), arguments_(arguments), stop_(stop) {}

  Arrays compute(const UOp& node, const std::vector<Arrays>& sources) {
    if (node.is(Op::Get)) return {sources[0][slot_of(node)]};
    if (node.is(Op::Cond)) return sources[sources[0][0]->at(0) != 0 ? 1 : 2];
    Arrays operands;
    for (const Arrays& source : sources) operands.push_back(source[0]);
    const bool annotates = node.is(Op::Composite) || node.is(Op::Either) || node.is(Op::Mark) || node.is(Op::Detach);
    if (annotates || node.is(Op::Await)) return {operands[0]};
    if (node.is(Op::Foreign)) return call(node, operands);
    if (is_view(node.op())) return {view(node, operands)};
    if (operands.empty()) return {leaf(node)};
    context_.count_launches(1);
    if (node.is(Op::Reduce) || node.is(Op::Scan)) return fold(node, operands);
    const Array result = allocate(node.dtype(), shape_of(node));
    switch (node.op()) {
      case Op::Concat: concat(node.as<Along>().axis, operands, *result); break;
      case Op::Gather: gather(node.as<Along>().axis, *operands[0], *operands[1], *result); break;
      case Op::Scatter: scatter(node.as<Update>(), operands, *result); break;
      case Op::Contract:
        (node.dtype() == f32   ? multiply<float>
         : node.dtype() == f64 ? multiply<double>
                               : multiply<uint64_t>)(*operands[0], *operands[1], *result, stop_);
        break;
      default: map(node, operands, *result);
    }
    return {result};
  }

  Array dense(const Array& array) const { return array->view ? copy_of(array) : array; }

 private:
  Array copy_of(const Array& array) const {
    Array copy = allocate(array->dtype, array->shape);
    for (int64_t i = 0, size = copy->size(); i < size; ++i) copy->set(i, array->at(i));
    return copy;
  }

  Arrays call(const UOp& node, Arrays operands) const {
    std::vector<uint64_t> slots;
    for (const Routine::Passing passing : node.as<Routine>().passing) {
      Array& array = operands[slots.size()];
      array = passing == Routine::Passing::written ? copy_of(array) : dense(array);
      slots.push_back(passing == Routine::Passing::value ? array->at(0) : array->storage->address());
    }
    if (ForeignCall(node, host_, context_).launch(slots, arguments_.symbols)) context_.count_launches(1);
    return operands;
  }

  int64_t number(const UOp& extent) const { return evaluate(extent, arguments_.symbols); }

  Extents shape_of(const UOp& node) const {
    Extents shape;
    for (const UOp& extent : node.shape()) shape.push_back(number(extent));
    return shape;
  }

  Array allocate(DType dtype, const Extents& shape) const {
    HostArray array{dtype, shape};
    array.storage = context_.allocate(host_, bytes_of(array.size(), dtype));
    return std::make_shared<HostArray>(std::move(array));
  }

  Array leaf(const UOp& node) const {
    if (node.is(Op::Input)) {
      return std::make_shared<HostArray>(
          HostArray{node.dtype(), shape_of(node), arguments_.inputs[slot_of(node)].storage});
    }
    Array array = allocate(node.dtype(), shape_of(node));
    for (int64_t i = 0, size = array->size(); i < size; ++i) {
      array->set(i, node.is(Op::Iota)     ? i
                    : node.is(Op::Const)  ? node.as<Literal>().bits
                    : node.is(Op::Number) ? arguments_.numbers[slot_of(node)]
                                          : number(node));
    }
    return array;
  }

  Array view(const UOp& node, const Arrays& operands) const {
    const Array source = operands[0]->view_depth < deepest_view ? operands[0] : dense(operands[0]);
    HostArray result{node.dtype(), shape_of(node), nullptr, std::nullopt, source->view_depth + 1};
    const Extents old = source->strides();
    HostArray::View through{source, 0, old};
    if (node.is(Op::Reshape)) {
      through.strides = result.strides();
    } else if (node.is(Op::Expand)) {
      for (size_t axis = 0; axis < old.size(); ++axis) through.strides[axis] *= source->shape[axis] == 1 ? 0 : 1;
    } else if (node.is(Op::Permute)) {
      for (size_t axis = 0; axis < old.size(); ++axis) through.strides[axis] = old[node.as<Permutation>().axes[axis]];
    } else if (node.is(Op::Slice)) {
      const auto [axis, step] = node.as<Stride>();
      through.offset = number(node[1]) * old[axis];
      through.strides[axis] *= step;
    } else if (node.is(Op::Window)) {
      const auto [axis, size, stride, dilation] = node.as<Sliding>();
      through.strides.push_back(old[axis] * dilation);
      through.strides[axis] *= stride;
    } else {
      const int axis = node.as<Along>().axis;
      const int64_t before = number(node[2]);
      through = {source, -before * old[axis], old, axis, before, before + source->shape[axis], operands[1]->at(0)};
    }
    result.view = std::move(through);
    return std::make_shared<HostArray>(std::move(result));
  }

  void map(const UOp& node, const Arrays& operands, const HostArray& result) {
    UOps formals;
    for (const Array& array : operands) formals.push_back(operand(array->dtype, static_cast<int>(formals.size())));
    const UOp function = node.with(formals);
    Evaluator& evaluator = evaluators_.try_emplace(function, UOps{function}).first->second;
    std::array<Bits, 3> inputs{};
    for (int64_t i = 0, size = result.size(); i < size; ++i) {
      for (size_t k = 0; k < operands.size(); ++k) inputs.at(k) = operands[k]->at(operands[k]->shape.empty() ? 0 : i);
      result.set(i, evaluator(inputs)[0]);
    }
  }

  Arrays fold(const UOp& node, const Arrays& operands) const {
    Folder folder(node[0]);
    Arrays results;
    for (const Array& array : operands) results.push_back(allocate(array->dtype, shape_of(node)));
    const auto write = [&](int64_t position, const std::vector<Bits>& values) {
      for (size_t slot = 0; slot < values.size(); ++slot) results[slot]->set(position, values[slot]);
    };
    const int64_t length = operands[0]->shape.back(), rows = operands[0]->product(0, operands[0]->shape.size() - 1);
    for (int64_t row = 0; row < rows; ++row) {
      std::vector<Bits> items, running = folder.identity();
      for (int64_t i = row * length; i < (row + 1) * length; ++i) {
        for (const Array& array : operands) items.push_back(array->at(i));
        if (!node.is(Op::Scan)) continue;
        folder.fold(running.data(), &items[items.size() - operands.size()]);
        write(i, running);
      }
      if (node.is(Op::Reduce)) {
        write(row, node.as<Order>().kind == Order::blocked ? folder.in_blocks(items) : folder.in_sequence(items));
      }
    }
    return results;
  }

  static void concat(int axis, const Arrays& parts, const HostArray& result) {
    int64_t position = 0;
    for (int64_t outer = 0; outer < result.product(0, axis); ++outer) {
      for (const Array& part : parts) {
        const int64_t run = part->product(axis, part->shape.size());
        for (int64_t i = 0; i < run; ++i) result.set(position++, part->at(outer * run + i));
      }
    }
  }

  /// The position in `table` of the element that differs from `position` in `indices` only by having `index` on `axis`.
  static int64_t redirected(int axis, const HostArray& indices, int64_t position, const HostArray& table,
                            int64_t index) {
    const int64_t inner = indices.product(axis + 1, indices.shape.size());
    return (position / inner / indices.shape[axis] * table.shape[axis] + index) * inner + position % inner;
  }

  static void gather(int axis, const HostArray& table, const HostArray& indices, const HostArray& result) {
    for (int64_t i = 0, size = result.size(); i < size; ++i) {
      if (table.shape[axis] == 0) {  // a dynamic extent, for which a fault is on its way
        result.set(i, 0);
        continue;
      }
      const int64_t index = std::clamp<int64_t>(static_cast<int64_t>(indices.at(i)), 0, table.shape[axis] - 1);
      result.set(i, table.at(redirected(axis, indices, i, table, index)));
    }
  }

  static void scatter(Update update, const Arrays& operands, const HostArray& result) {
    const HostArray &base = *operands[0], &indices = *operands[1], &updates = *operands[2];
    Evaluator add({operand(base.dtype, 0) + operand(base.dtype, 1)});
    for (int64_t i = 0, size = result.size(); i < size; ++i) result.set(i, base.at(i));
    for (int64_t i = 0, size = indices.size(); i < size; ++i) {
      const auto index = static_cast<int64_t>(indices.at(i));
      if (index < 0 || index >= base.shape[update.axis]) continue;
      const int64_t target = redirected(update.axis, indices, i, result, index);
      result.set(target,
                 update.kind == Update::add ? add(std::array{result.at(target), updates.at(i)})[0] : updates.at(i));
    }
  }

  device::Device& host_;
  Context& context_;
  const Arguments& arguments_;
  const support::Stop& stop_;
  UOpMap<Evaluator> evaluators_;
};

class Interpreter final : public Plan {
 public:
  Interpreter(const Request& request, device::Device& host)
      : host_(host), outputs_(request.outputs), order_(data_order(outputs_)), guards_(order_, outputs_) {
    verify(tuple(outputs_), Level::tensor, "tracing");
    for (const UOp& node : order_) {
      for (const UOp& source : data_sources(node)) last_reader_[source] = node;
    }
    for (const UOp& output : outputs_) last_reader_[output] = {};
  }

  std::vector<StoragePtr> run_until(const support::Stop& stop, Context& context,
                                    const Arguments& arguments) const override {
    const support::StrictFloatScope strict;
    const MemoryAccount& memory = *context.account();
    if (memory.limit != 0) memory.require_room(largest_array(arguments), memory.in_use);
    Run run(host_, context, arguments, stop);
    UOpMap<Arrays> values;
    for (const UOp& node : order_) {
      stop.check();
      std::vector<Arrays> sources;
      for (const UOp& source : data_sources(node)) sources.push_back(values.at(source));
      const auto is_met = [&](const uop::Condition& condition) {
        return (values.at(condition.predicate)[0]->at(0) != 0) == condition.holds;
      };
      values[node] = std::ranges::all_of(guards_.of(node), is_met) ? run.compute(node, sources) : Arrays();
      for (const UOp& source : data_sources(node)) {
        if (last_reader_.at(source) == node) values.erase(source);
      }
    }
    std::vector<StoragePtr> results;
    for (const UOp& output : outputs_) results.push_back(context.settled(run.dense(values.at(output)[0])->storage));
    return results;
  }

 private:
  /// Of those that every run allocates, in bytes.
  size_t largest_array(const Arguments& arguments) const {
    size_t largest = 0;
    for (const UOp& node : order_) {
      const bool is_dense = is_elementwise(node.op()) || (node.op() >= Op::Iota && node.op() <= Op::Contract);
      const bool is_new_output = !last_reader_.at(node) && is_view(node.op());
      if (!(is_dense || is_new_output) || !guards_.of(node).empty()) continue;
      largest = std::max(largest, bytes_of(evaluate(elements_of(node), arguments.symbols), node.dtype()));
    }
    return largest;
  }

  device::Device& host_;
  UOps outputs_, order_;
  Guards guards_;
  UOpMap<UOp> last_reader_;
};

}  // namespace

std::shared_ptr<const Plan> make_interpreter(const Request& request, device::Device& host) {
  return std::make_shared<Interpreter>(request, host);
}

}  // namespace mind::exec
