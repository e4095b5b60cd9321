// What a program's inputs and weights become, and the files.
#include <algorithm>

#include "mind/memory.h"
#include "mind/onnx.h"
#include "onnx/export/messages.h"
#include "onnx/export/translator.h"
#include "onnx/types.h"
#include "support/atomic_file.h"
#include "support/format.h"
#include "tensor/traced_program.h"
#include "uop/build.h"
#include "uop/rewrite.h"

namespace mind {
namespace onnx::exporting {
namespace {

using detail::Origin;
using detail::TracedProgram;

/// Protobuf counts a message's bytes in an int. The rest of that leaves room for the weights' tags and lengths.
constexpr uint64_t largest_message = (uint64_t{1} << 31) - (uint64_t{1} << 24);
/// Smaller weights stay in the model, where shape inference can read them.
constexpr size_t least_external = 1024;
/// So that a runtime can map each weight.
constexpr size_t page = 4096;

/// The graphs of the results. An index out of range is for the runtime to report, so the fault flag is dropped.
UOps results_of(const TracedProgram& traced, const TensorProgram& program) {
  UOps results;
  for (size_t i = 0; i < traced.recording.outputs.size(); ++i) {
    const std::optional<Origin>& target = traced.recording.outputs[i].target;
    if (!target) results.push_back(traced.recording.request.outputs[i]);
    if (!target || target->kind == Origin::fault_flag) continue;
    const std::string& name = target->kind == Origin::argument ? program.inputs()[target->position].name
                                                               : traced.tensor_names[target->position];
    support::fail<TraceError>(
        "save_onnx: the function assigns to '{}', but an ONNX model keeps no state; take it as an input and return its "
        "new value",
        name);
  }
  if (results.empty()) throw TraceError("save_onnx: the function returns no tensor");
  if (results.size() != program.outputs().size()) {
    support::fail<TraceError>("save_onnx: the function returns {} tensors, not {}", results.size(),
                              program.outputs().size());
  }
  return results;
}

Ports define_inputs(Translator& translator, const TracedProgram& traced, const TensorProgram& program) {
  Ports inputs;
  for (const TensorSpec& spec : program.inputs()) {
    const UOps& shape = traced.input_shapes[inputs.size()];
    const Value input = translator.add({Node::argument, spec.name}, spec.dtype, shape);
    inputs.emplace_back(spec.name, input);
    for (int64_t axis = 0; axis < input.rank(); ++axis) {
      if (!shape[axis].is(Op::Symbol)) continue;
      const Value extent =
          translator.apply("Shape", {input}, {uop::index(1)}, {{"start", axis}, {"end", axis + 1}}, i64);
      translator.define(shape[axis], translator.reshape(extent, {}));
    }
  }
  return inputs;
}

Value leaf_value(Translator& translator, const TracedProgram& traced, const Ports& inputs, const UOp& leaf) {
  const detail::Recording& recording = traced.recording;
  const auto [kind, position] = (leaf.is(Op::Input) ? recording.inputs : recording.numbers)[uop::slot_of(leaf)];
  if (kind == Origin::argument) return inputs[position].second;
  if (kind == Origin::capture || kind == Origin::constant) {
    const Tensor data = detail::Access::tensor(recording.tensors[position]);
    return translator.add({.kind = Node::weight, .name = traced.tensor_names[position], .data = data}, leaf.dtype(),
                          leaf.shape());
  }
  if (kind != Origin::seed) return translator.of(uop::constant(leaf.dtype(), 0));
  // The runtime draws a seed for each call, and the generator is ours.
  const Attributes attributes{{"dtype", int64_t{code_of(f64)}}, {"high", 0x1p53F}, {"shape", Integers{1}}};
  const Value seed = translator.add({Node::operation, "RandomUniform", {}, attributes}, f64, {uop::index(1)});
  return translator.reshape(translator.cast(seed, u64), {});
}

void add_entry(proto::Tensor& tensor, const char* key, const std::string& value) {
  proto::Tensor::Entry& entry = *tensor.add_external_data();
  entry.set_key(key);
  entry.set_value(value);
}

void store_weight(proto::Tensor& tensor, const Tensor& weight, support::AtomicFile* file, const std::string& location) {
  const std::vector<std::byte> bytes = to_bytes(weight);
  const std::string_view data(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  if (file == nullptr || data.size() < least_external) return tensor.set_raw_data(std::string(data));
  file->append(std::string((page - file->size() % page) % page, '\0'));
  tensor.set_data_location(1);
  add_entry(tensor, "location", location);
  add_entry(tensor, "offset", std::to_string(file->size()));
  add_entry(tensor, "length", std::to_string(data.size()));
  file->append(data);
}

void save(const std::filesystem::path& path, const TensorProgram& program, const SaveOnnxOptions& options) {
  const TracedProgram traced = detail::trace_for_export(program);
  const UOps results = results_of(traced, program);
  support::AtomicFile file(path);

  Translator translator(results);
  const Ports inputs = define_inputs(translator, traced, program);
  for (const Op op : {Op::Input, Op::Number}) {
    for (const UOp& leaf : uop::find_all(uop::tuple(results), op)) {
      translator.define(leaf, leaf_value(translator, traced, inputs, leaf));
    }
  }
  Ports outputs;
  for (const UOp& result : results) {
    const std::string& name = program.outputs()[outputs.size()].name;
    const Value& value = outputs.emplace_back(name, translator.whole(result)).second;
    const auto input = std::ranges::find(inputs, name, &Ports::value_type::first);
    if (input != inputs.end() && input->second.node != value.node) {
      support::fail<Error>("save_onnx: '{}' names both an input and an output, which ONNX doesn't allow", name);
    }
  }

  proto::Model model;
  model.set_ir_version(ir_version);
  model.set_producer_name("MIND");
  model.add_opset_import()->set_version(opset);
  model.mutable_graph()->set_name("main");
  const auto weights = describe(translator, inputs, outputs, *model.mutable_graph());
  uint64_t size = model.ByteSizeLong();
  for (const auto& [tensor, weight] : weights) size += weight.numel() * element_size(weight.dtype());

  const std::filesystem::path data_path = std::filesystem::path(path) += ".data";
  std::optional<support::AtomicFile> data;
  if (options.external_data || size > largest_message) data.emplace(data_path);
  for (const auto& [tensor, weight] : weights) {
    store_weight(*tensor, weight, data ? &*data : nullptr, data_path.filename());
  }
  if (model.ByteSizeLong() > INT32_MAX) throw LimitError("save_onnx: even without its weights, the model is over 2 GB");
  file.append(model.SerializeAsString());
  if (data) data->commit();
  file.commit();
}

}  // namespace
}  // namespace onnx::exporting

void save_onnx(const std::filesystem::path& path, const TensorProgram& program, const SaveOnnxOptions& options) {
  onnx::exporting::save(path, program, options);
}

}  // namespace mind
