#include "schedule/emit.h"

#include <algorithm>

#include "mind/error.h"
#include "schedule/summation.h"
#include "uop/attend.h"
#include "uop/build.h"
#include "uop/loops.h"
#include "uop/rewrite.h"
#include "uop/simplify.h"
#include "uop/tensors.h"

namespace mind::schedule {
namespace {

using namespace uop;

int slot_for(std::vector<int>& slots, int item) {
  const auto found = std::ranges::find(slots, item);
  if (found != slots.end()) return static_cast<int>(found - slots.begin());
  slots.push_back(item);
  return static_cast<int>(slots.size()) - 1;
}

UOps loops_of(const Element& element, const AxisSet& wanted) {
  UOps loops = element.indices;
  std::erase_if(loops, [&](const UOp& index) { return !index.is(Op::Range) || !wanted[id_of(index)]; });
  return loops;
}

/// Builds one kernel. It recurses, but no deeper than `fuse` lets a kernel grow.
class KernelBuilder {
 public:
  /// `arrays` holds what earlier kernels have stored.
  KernelBuilder(const UOpMap<int>& arrays, const Layouts& layouts, size_t rank)
      : arrays_(arrays), layouts_(layouts), next_axis_(static_cast<int>(rank)) {}

  UOp value(const UOp& node, const Element& element) {
    if (arrays_.contains(node)) {
      const UOp address = layouts_.address(node, element.indices);
      return load_if_needed(buffer(node, arrays_.at(node), false), address, element.needed);
    }
    return results(node, element)[0];
  }

  UOp write(const UOp& node, int array, const Element& element, const UOp& value) {
    return store(buffer(node, array, true), layouts_.address(node, element.indices), value, boolean(true));
  }

  /// The counter runs in sequence, and what it carries is written at each step.
  UOp scan_loop(const UOp& scan, const std::vector<Result>& stored, const Element& row) {
    const UOps& identities = identities_of(scan[0]);
    const UOp step = new_range(Role::ordered, scan.shape().back());
    const Element element = appended(row, step);
    const UOps next = combine(scan[0], carried(step, identities), values(data_sources(scan), element));
    UOps stores;
    for (const Result& result : stored) {
      stores.push_back(write(result.node, result.array, element, next[slot_of(result.node)]));
    }
    return loop(step, identities, next, stores);
  }

  /// Only the scattered axis is sequential: along the others, no two updates can meet.
  UOp scatter_loops(const UOp& scatter, int array) {
    const auto [axis, kind] = scatter.as<Update>();
    const Element all = loop_element(scatter[1].shape());
    const UOp step = new_range(kind == Update::place ? Role::parallel : Role::ordered, scatter[1].shape()[axis]);
    const Element update = moved(all, axis, step);
    const UOp wanted = value(scatter[1], update), target = clamped(wanted, scatter.shape()[axis]);
    const UOp address = flatten(moved(all, axis, target).indices, scatter.shape());
    const UOp memory = buffer(scatter, array, true), in_range = equal(cast(target, i64), wanted);
    const UOp version = make(Op::After, {memory, step}), fresh = value(scatter[2], update);
    if (kind == Update::place) {
      return nest(loops_of(update, ~AxisSet()), {store(memory, address, fresh, in_range)});
    }
    const UOp old = load(version, address, boolean(true));
    const UOp write = store(memory, address, kind == Update::add ? old + fresh : where(in_range, fresh, old), in_range);
    return nest(loops_of(all, ~AxisSet().set(axis)), {loop(step, {}, {}, {write})});
  }

  UOp attention(const UOp& node, const std::vector<Result>& results) {
    UOps views;
    for (const UOp& source : node.sources()) {
      views.push_back(each_element(source, [&](const Element& element) { return value(source, element); }));
    }
    for (const Result& result : results) {
      const UOp given = cast(operand(f32, 0), result.node.dtype());
      const auto written = [&](const Element& element) { return write(result.node, result.array, element, given); };
      views.push_back(each_element(result.node, written));
    }
    return make(Op::Attention, views, node->payload);
  }

  /// `arrays` has one for each argument that is not passed by value.
  Kernel call(const UOp& foreign, std::span<const int> arrays) {
    UOps sources{foreign[0]};
    for (const Routine::Passing passing : foreign.as<Routine>().passing) {
      const UOp& argument = foreign[sources.size()];
      const bool by_value = passing == Routine::Passing::value, written = passing == Routine::Passing::written;
      sources.push_back(!by_value                 ? buffer(argument, arrays.front(), written)
                        : argument.is(Op::Number) ? compute(argument, {})
                                                  : argument);
      if (!by_value) arrays = arrays.subspan(1);
    }
    kernel_.body = foreign.with(sources);
    return std::move(kernel_);
  }

  Kernel finish(const UOp& effect) {
    const UOp body = simplify(group({effect}));
    kernel_.symbols = find_all(body, Op::Symbol);
    UOpMap<UOp> own;
    for (const UOp& symbol : kernel_.symbols) {
      const int slot = static_cast<int>(own.size());
      own[symbol] =
          make(Op::Symbol, {}, Variable{"n" + std::to_string(slot), slot, symbol.bounds().min, symbol.bounds().max});
    }
    kernel_.body = simplify(substitute(body, own));
    return std::move(kernel_);
  }

 private:
  UOp buffer(const UOp& node, int array, bool written) {
    return make(Op::Buffer, node.dtype(), {layouts_.elements(node)}, Binding{slot_for(kernel_.arrays, array), written});
  }

  UOp new_range(Role role, const UOp& extent) {
    if (next_axis_ >= static_cast<int>(AxisSet().size()) / 2) throw LimitError("a kernel has too many axes");
    return range({next_axis_++, role}, simplify(extent));
  }

  UOp each_element(const UOp& node, const std::function<UOp(const Element&)>& body) {
    UOps axes;
    Element element{{}, boolean(true)};
    for (const UOp& extent : node.shape()) {
      axes.push_back(new_range(Role::parallel, extent));
      element.indices.push_back(equals(extent, 1) ? index(0) : axes.back());
    }
    return axes.empty() ? body(element) : make(Op::Each, {tuple(axes), body(element)});
  }

  static UOp clamped(const UOp& wanted, const UOp& extent) {
    return cast(maximum(minimum(wanted, cast(extent - 1, i64)), 0), index_type);
  }

  UOps values(std::span<const UOp> nodes, const Element& element) {
    UOps all;
    for (const UOp& node : nodes) all.push_back(value(node, element));
    return all;
  }

  UOps results(const UOp& node, const Element& element) {
    const UOp key = tuple({node, tuple(element.indices), element.needed});
    if (const auto found = computed_.find(key); found != computed_.end()) return found->second;
    const UOps result = node.is(Op::Reduce) ? reduction(node, element) : UOps{compute(node, element)};
    return computed_[key] = result;
  }

  NewRange ranges() {
    return [this](Role role, const UOp& extent) { return new_range(role, extent); };
  }

  UOps reduction(const UOp& node, const Element& element) {
    const Terms terms = [&](const UOp& position, const UOp& needed) {
      return values(data_sources(node), appended({element.indices, element.needed & needed}, position));
    };
    const auto in_order = node.as<Order>().kind == Order::blocked ? reduce_in_blocks : reduce_in_sequence;
    return in_order(node[0], node[1].shape().back(), terms, ranges());
  }

  UOp contraction(const UOp& node, const Element& element) {
    const Terms factors = [&](const UOp& k, const UOp&) {
      const auto [a, b] = operand_elements(element, k);
      return UOps{value(node[0], a), value(node[1], b)};
    };
    if (node.as<Precision>().on_matrix_unit) return accumulate(node[0].shape().back(), factors, ranges());
    return contract_in_chunks(node.dtype(), node[0].shape().back(), factors, ranges());
  }

  UOp compute(const UOp& node, const Element& element) {
    const auto source = [&](size_t i) { return value(node[i], source_element(node, element, i)); };
    switch (node.op()) {
      case Op::Const:
      case Op::Symbol: return node;
      case Op::Number: return make(Op::Number, node.type(), {}, Slot{slot_for(kernel_.numbers, slot_of(node))});
      case Op::Await: return source(0);
      case Op::Cond: return where(source(0), source(1), source(2));
      case Op::Iota: return element.indices[0];
      case Op::Get: return results(node[0], element)[slot_of(node)];
      case Op::Contract: return contraction(node, element);
      case Op::Gather: return gathered(node, element);
      default: break;
    }
    UOps sources;
    for (size_t i = 0; i < data_sources(node).size(); ++i) sources.push_back(source(i));
    if (is_elementwise(node.op())) return node.with(std::move(sources));
    // A view is its one source. Pad and Concat choose, and their last source is what remains.
    UOp chosen = sources.back();
    for (size_t i = sources.size() - 1; i-- > 0;) chosen = where(is_inside(node, element, i), sources[i], chosen);
    return chosen;
  }

  /// A dynamic axis that turns out empty has no element to clamp to. A fault is then on its way.
  UOp gathered(const UOp& node, const Element& element) {
    const int axis = node.as<Along>().axis;
    const UOp& extent = node[0].shape()[axis];
    Element place = moved(element, axis, clamped(value(node[1], element), extent));
    if (extent.bounds().min > 0) return value(node[0], place);
    place.needed = simplify(place.needed & (extent > 0));
    return where(extent > 0, value(node[0], place), constant(node.dtype(), 0));
  }

  const UOpMap<int>& arrays_;
  const Layouts& layouts_;
  int next_axis_;
  Kernel kernel_;
  UOpMap<UOps> computed_;
};

class Emitter {
 public:
  Emitter(const UOps& inputs, const UOps& outputs, const Layouts& layouts) : layouts_(layouts) {
    for (const UOp& input : inputs) arrays_[input] = add_array(input);
    for (const UOp& node : data_order(outputs)) {
      if (node.is(Op::Get)) used_results_[node[0]].push_back(node);
    }
  }

  void emit(const Cluster& cluster) {
    const size_t first_kernel = schedule_.kernels.size();
    const auto& [first, element, reason] = cluster.stored[0];
    if (first.is(Op::Foreign)) {
      emit_foreign(first, reason);
    } else if (first.is(Op::Attend)) {
      emit_attention(first, reason);
    } else if (first.is(Op::Scatter)) {
      const int array = emit_copy(first[0], first);
      KernelBuilder builder(arrays_, layouts_, cluster.shape.size());
      add_kernel(builder.finish(builder.scatter_loops(first, array)), {result_in(array, first, reason)});
    } else {
      emit_loops(cluster);
    }
    for (Kernel& kernel : std::span(schedule_.kernels).subspan(first_kernel)) {
      for (const auto& [predicate, holds] : cluster.guard) {
        kernel.guard.emplace_back(array_of(predicate), holds);
        slot_for(kernel.arrays, array_of(predicate));
      }
    }
  }

  Schedule finish(const UOps& outputs) {
    for (const UOp& output : outputs) schedule_.outputs.push_back(array_of(output));
    return std::move(schedule_);
  }

 private:
  /// A new array that holds the node, for the next kernel to change into `result`.
  int emit_copy(const UOp& node, const UOp& result) {
    const int array = add_array(result);
    if (equals(elements_of(node), 0)) return array;
    KernelBuilder builder(arrays_, layouts_, node.rank());
    const Element own = loop_element(node.shape());
    const UOp value = builder.value(node, own);
    Kernel kernel = builder.finish(nest(loops_of(own, ~AxisSet()), {builder.write(result, array, own, value)}));
    kernel.copies = arrays_.contains(holder_of(node)) && layouts_.is_dense(holder_of(node));
    kernel.results = {{node, array, layouts_.strides(result), "the next kernel changes a copy of it", true, true}};
    schedule_.kernels.push_back(std::move(kernel));
    return array;
  }

  void emit_foreign(const UOp& node, const char* reason) {
    std::vector<int> arrays;
    std::vector<Result> results;
    const std::vector<Routine::Passing>& passing = node.as<Routine>().passing;
    for (size_t i = 0; i < passing.size(); ++i) {
      if (passing[i] == Routine::Passing::read) arrays.push_back(array_of(node[i + 1]));
      if (passing[i] != Routine::Passing::written) continue;
      arrays.push_back(emit_copy(node[i + 1], get(node, i)));
      results.push_back(result_in(arrays.back(), get(node, i), reason));
    }
    add_kernel(KernelBuilder(arrays_, layouts_, 0).call(node, arrays), std::move(results));
  }

  void emit_attention(const UOp& node, const char* reason) {
    std::vector<Result> results;
    while (results.size() < attend::result_count(node.as<Attending>().pass)) {
      const UOp result = get(node, results.size());
      results.push_back(result_in(add_array(result), result, reason));
    }
    KernelBuilder builder(arrays_, layouts_, 0);
    add_kernel(builder.finish(builder.attention(node, results)), results);
  }

  void emit_loops(const Cluster& cluster) {
    const UOp& first = cluster.stored[0].node;
    std::vector<Result> stored;
    KernelBuilder builder(arrays_, layouts_, cluster.shape.size());
    const Element own = loop_element(cluster.shape);
    UOps by_row, by_element;
    for (const auto& [node, element, reason] : cluster.stored) {
      for (const UOp& result : node.dtype() == void_type ? used_results_.at(node) : UOps{node}) {
        const int array = stored.emplace_back(result_in(add_array(result), result, reason)).array;
        if (node.is(Op::Scan)) continue;
        const UOp value = builder.value(result, element);
        const bool every_loop = tuple(element.indices).axes() == tuple(own.indices).axes();
        (every_loop ? by_element : by_row).push_back(builder.write(result, array, element, value));
      }
    }
    if (first.is(Op::Scan)) {
      const Element row{{own.indices.begin(), own.indices.end() - 1}, own.needed};
      add_kernel(builder.finish(nest(loops_of(row, ~AxisSet()), {builder.scan_loop(first, stored, row)})), stored);
    } else {
      const Element loops{layouts_.in_memory_order(first, own.indices), own.needed};
      by_row.push_back(nest(loops_of(loops, ~cluster.rows), by_element));
      add_kernel(builder.finish(nest(loops_of(loops, cluster.rows), by_row)), stored);
    }
  }

  Result result_in(int array, const UOp& node, const char* reason) const {
    return {node, array, layouts_.strides(node), reason};
  }

  void add_kernel(Kernel kernel, std::vector<Result> results) {
    for (const Result& result : results) arrays_.emplace(result.node, result.array);
    kernel.results = std::move(results);
    schedule_.kernels.push_back(std::move(kernel));
  }

  /// Of a node that has been stored, or else is empty.
  int array_of(const UOp& node) {
    const auto found = arrays_.find(holder_of(node));
    return found != arrays_.end() ? found->second : add_array(node);
  }

  int add_array(const UOp& node) {
    schedule_.arrays.push_back(
        {.dtype = node.dtype(), .elements = layouts_.elements(node), .kept = layouts_.is_packed(node)});
    return static_cast<int>(schedule_.arrays.size()) - 1;
  }

  const Layouts& layouts_;
  Schedule schedule_;
  UOpMap<int> arrays_;
  UOpMap<UOps> used_results_;
};

}  // namespace

Schedule emit_kernels(const UOps& inputs, const UOps& outputs, const std::vector<Cluster>& clusters,
                      const Layouts& layouts) {
  Emitter emitter(inputs, outputs, layouts);
  for (const Cluster& cluster : clusters) emitter.emit(cluster);
  return emitter.finish(outputs);
}

}  // namespace mind::schedule
