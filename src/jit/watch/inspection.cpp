#include "jit/watch/inspection.h"

#include <algorithm>
#include <cstring>

#include "jit/interpreter.h"
#include "jit/watch/comparison.h"
#include "jit/watch/reference.h"
#include "mind/error.h"
#include "support/float_scope.h"
#include "support/format.h"
#include "uop/build.h"
#include "uop/print.h"
#include "uop/rewrite.h"

namespace mind::exec {
namespace {

using namespace uop;
using support::text;

bool calls_users_code(const Cone& cone) { return std::ranges::count(cone.nodes, Op::Foreign, &UOp::op) > 0; }

Leeway leeway_of(const Provenance::Kernel& kernel, const Target& target) {
  if (std::ranges::any_of(kernel.checked.nodes, uses_matrix_unit)) return Leeway::matrix_unit;
  return target.exact_floats && !target.only_words ? Leeway::none : Leeway::inexact_floats;
}

}  // namespace

Inspection::Inspection(const Provenance& provenance, device::Device& device, Context& context,
                       const Arguments& arguments)
    : provenance_(provenance),
      device_(device),
      context_(context),
      arguments_(arguments),
      computation_{device.name(), context.backend_name(device),
                   text("{:016x}", tuple(provenance.request.outputs)->hash)} {
  if (context.config().trace) trace_inputs();
  if (!*context.config().check_kernels && !*context.config().check_nan) return;
  for (size_t position = 0; position < provenance.kernels.size(); ++position) {
    for (const UOp& read : provenance.kernels[position].checked.reads) last_reader_[read] = position;
  }
}

void Inspection::inspect(size_t position, const Locate& locate) {
  const support::StrictFloatScope strict;
  const RuntimeConfig& config = context_.config();
  const Kernel& kernel = provenance_.kernels[position];
  UOps nodes;
  std::vector<HostArray> results;
  for (const schedule::Result& result : kernel.results) {
    if (!result.is_whole) continue;  // it is checked through its readers
    results.push_back(fetch(nodes.emplace_back(result.node), locate(result.array), result.strides));
  }
  if (config.trace) {
    auto& entry =
        computation_.kernels.emplace_back(ExecutionTrace::Kernel{kernel.name, kernel.modules, kernel.operations});
    for (size_t i = 0; i < nodes.size(); ++i)
      entry.results.push_back(traced(nodes[i], results[i], provenance_.label_of(nodes[i]).operation));
    if (calls_users_code(kernel.cone)) context_.records().add_capability("native");
  }
  if (*config.check_kernels && kernel.body && !calls_users_code(kernel.checked)) check(kernel, nodes, results);
  if (*config.check_nan) look_for_nan(kernel, nodes, results);
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (last_reader_.contains(nodes[i])) known_.try_emplace(nodes[i], std::move(results[i]));
  }
  std::erase_if(known_, [&](const auto& entry) { return last_reader_.at(entry.first) <= position; });
}

void Inspection::finish(std::span<const StoragePtr> outputs) {
  if (!context_.config().trace) return;
  const support::StrictFloatScope strict;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const UOp& node = provenance_.request.outputs[i];
    computation_.outputs.push_back(traced(node, fetch(node, outputs[i]->address()), text("output{}", i)));
  }
  context_.records().add_computation(std::move(computation_));
}

HostArray Inspection::array_for(const UOp& node) const {
  HostArray array{node.dtype() == index_type ? i64 : node.dtype(), {}};
  for (const UOp& extent : node.shape()) array.shape.push_back(evaluate(extent, arguments_.symbols));
  return array;
}

HostArray Inspection::fetch(const UOp& node, device::Address address, const UOps& strides) {
  const auto allocate = [&](int64_t elements) {
    return aside_.allocate(aside_.default_device(), bytes_of(elements, node.dtype()));
  };
  HostArray dense = array_for(node), strided = dense;
  dense.storage = allocate(dense.size());
  Extents steps;
  for (const UOp& stride : strides) steps.push_back(evaluate(stride, arguments_.symbols));
  if (dense.size() == 0) return dense;
  if (strides.empty() || steps == dense.strides()) {
    device_.download(dense.data(), address, dense.storage->bytes());
    return dense;
  }
  int64_t span = 1;
  for (size_t axis = 0; axis < steps.size(); ++axis) span += steps[axis] * (dense.shape[axis] - 1);
  const auto flat = std::make_shared<HostArray>(HostArray{dense.dtype, {span}, allocate(span)});
  device_.download(flat->data(), address, flat->storage->bytes());
  strided.view = HostArray::View{flat, 0, steps};
  for (int64_t i = 0, size = dense.size(); i < size; ++i) dense.set(i, strided.at(i));
  return dense;
}

/// What a branch that was not taken would have written is zeros.
HostArray Inspection::value_of(const UOp& read) {
  if (const auto found = known_.find(read); found != known_.end()) return found->second;
  if (read.is(Op::Input)) return known_[read] = fetch(read, arguments_.inputs[slot_of(read)].storage->address());
  HostArray zeros = array_for(read);
  zeros.storage = aside_.allocate(aside_.default_device(), bytes_of(zeros.size(), zeros.dtype));
  if (zeros.size() > 0) std::memset(zeros.data(), 0, zeros.storage->bytes());
  return zeros;
}

std::vector<HostArray> Inspection::interpret(const Cone& cone, const UOps& wanted) {
  Arguments arguments{{}, arguments_.numbers, arguments_.symbols};
  for (const UOp& read : cone.reads) arguments.inputs.push_back({value_of(read).storage});
  const auto plan = make_interpreter(reference_request(cone, wanted), aside_.default_device());
  std::vector<HostArray> arrays;
  for (StoragePtr& storage : plan->run_until(context_.stop(), aside_, arguments)) {
    arrays.emplace_back(array_for(wanted[arrays.size()])).storage = std::move(storage);
  }
  return arrays;
}

void Inspection::check(const Kernel& kernel, const UOps& nodes, const std::vector<HostArray>& results) {
  const std::vector<HostArray> expected = interpret(kernel.checked, nodes);
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (const auto mismatch = describe_mismatch(results[i], expected[i], leeway_of(kernel, provenance_.target))) {
      support::fail<CheckError>("kernel {} disagrees with the interpreter on {}: {}", kernel.name, describe(nodes[i]),
                                *mismatch);
    }
  }
}

void Inspection::look_for_nan(const Kernel& kernel, const UOps& nodes, const std::vector<HostArray>& results) {
  for (size_t i = 0; i < nodes.size(); ++i) {
    const std::optional<int64_t> position = find_nan(results[i]);
    if (!position) continue;
    if (std::ranges::any_of(kernel.checked.reads,
                            [&](const UOp& read) { return find_nan(value_of(read)).has_value(); }))
      return;
    const UOp maker = calls_users_code(kernel.checked) ? nodes[i] : maker_of_nan(kernel, nodes[i]);
    support::fail<CheckError>("kernel {} is the first to make a NaN, in {}; its result has one at {}", kernel.name,
                              describe(maker), indices_text(results[i], *position));
  }
}

/// Follows the NaN back from the result, to a node whose sources have none.
UOp Inspection::maker_of_nan(const Kernel& kernel, UOp result) {
  UOps floats = kernel.checked.nodes;
  std::erase_if(floats, [](const UOp& node) { return !is_float(node.dtype()) || is_view(node.op()); });
  const std::vector<HostArray> values = interpret(kernel.checked, floats);
  UOpSet tainted;
  for (size_t i = 0; i < floats.size(); ++i) {
    if (find_nan(values[i])) tainted.insert(floats[i]);
  }
  const auto is_tainted = [&](const UOp& node) { return tainted.contains(node); };
  for (const UOp& node : kernel.checked.nodes) {
    const bool passes_on = is_view(node.op()) || node.dtype() == void_type;
    if (passes_on && std::ranges::any_of(value_sources(node), is_tainted)) tainted.insert(node);
  }
  while (true) {
    const std::span<const UOp> sources = value_sources(result);
    const auto earlier = std::ranges::find_if(sources, is_tainted);
    if (earlier == sources.end()) return result;
    result = UOp(*earlier);
  }
}

/// `'log' (f32[2, 3]) of encoder.layer1`
std::string Inspection::describe(const UOp& node) const {
  const Label& label = provenance_.label_of(node);
  return text("'{}' ({}[{}]){}{}", label.operation.empty() ? name_of(node.op()) : label.operation,
              name_of(node.dtype()), support::join(array_for(node).shape), label.module.empty() ? "" : " of ",
              label.module);
}

void Inspection::trace_inputs() {
  const support::StrictFloatScope strict;
  std::vector<ExecutionTrace::Value>& inputs = computation_.inputs;
  for (const UOp& input : provenance_.request.inputs) {
    const HostArray array = fetch(input, arguments_.inputs[slot_of(input)].storage->address());
    inputs.push_back(traced(input, array, text("input{}", slot_of(input))));
  }
  const auto add_scalar = [&](const UOp& node, Bits bits, const std::string& name) {
    HostArray scalar = array_for(node);
    scalar.storage = aside_.allocate(aside_.default_device(), sizeof bits);
    scalar.set(0, bits);
    inputs.push_back(traced(node, scalar, name));
  };
  const UOp graph = tuple(provenance_.request.outputs);
  for (const UOp& number : find_all(graph, Op::Number))
    add_scalar(number, arguments_.numbers[slot_of(number)], text("number{}", slot_of(number)));
  for (const UOp& symbol : find_all(graph, Op::Symbol))
    add_scalar(symbol, evaluate(symbol, arguments_.symbols), symbol.as<Variable>().name);
}

ExecutionTrace::Value Inspection::traced(const UOp& node, const HostArray& array,
                                         const std::string& fallback_name) const {
  const std::string& name = provenance_.label_of(node).name;
  ExecutionTrace::Value value{name.empty() ? fallback_name : name, text("{:016x}", provenance_.origin_of(node)->hash),
                              array.dtype, array.shape, hash_elements(array)};
  for (int64_t i = 0, size = context_.config().trace_values ? array.size() : 0; i < size; ++i)
    value.elements.push_back(to_scalar(array.at(i), array.dtype));
  return value;
}

}  // namespace mind::exec
