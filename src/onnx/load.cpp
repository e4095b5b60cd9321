#include <schema.pb.h>

#include <algorithm>
#include <limits>

#include "mind/memory.h"
#include "mind/model.h"
#include "mind/onnx.h"
#include "onnx/frame.h"
#include "support/source.h"

namespace mind {
namespace {

void parse_message(const support::Source& source, google::protobuf::MessageLite& message) {
  source.reject_other_formats();
  if (source.bytes.size() > std::numeric_limits<int>::max()) {
    source.fail("it is larger than the 2 GB that an ONNX file can hold; larger models have external data");
  }
  if (!message.ParseFromArray(source.bytes.data(), static_cast<int>(source.bytes.size()))) {
    source.fail("it is truncated or damaged, or is no ONNX file");
  }
}

/// Gives what `read` makes of the file's message, and puts the path before its errors.
template <class Message, class Read>
auto read_message(const std::filesystem::path& path, Read read) {
  Message message;
  parse_message(support::map_file(path), message);
  try {
    return read(message);
  } catch (const FormatError& error) {
    support::fail<FormatError>("{}: {}", path.native(), error.what());
  }
}

std::vector<Tensor> evaluate_model(const onnx::Model& model, const std::vector<Tensor>& inputs) {
  const std::vector<onnx::Value> values = onnx::Frame(model).run(model.main, {inputs.begin(), inputs.end()});
  std::vector<Tensor> outputs;
  for (const TensorSpec& spec : model.outputs) {
    const onnx::Value& value = values[outputs.size()];
    if (!value.is_tensor() || outputs.emplace_back(value.tensor().clone()).dtype() != spec.dtype) {
      support::fail<FormatError>("the output {} is not of the type that the model declares", support::quote(spec.name));
    }
  }
  return outputs;
}

}  // namespace

TensorProgram load_onnx(const std::filesystem::path& path, const LoadOnnxOptions& options) {
  detail::require_outside_jit("load_onnx");
  return read_message<proto::Model>(path, [&](proto::Model& file) {
    if (!file.has_graph() || file.graph().output_size() == 0) throw FormatError("it holds no graph with an output");
    const auto model = std::make_shared<const onnx::Model>(onnx::resolve(file, path, options));
    return TensorProgram({.function = [model](const auto& inputs) { return evaluate_model(*model, inputs); },
                          .inputs = model->inputs,
                          .outputs = model->outputs,
                          .weights = model->weights,
                          .bounds = options.bounds});
  });
}

Tensor load_onnx_tensor(const std::filesystem::path& path) {
  return read_message<proto::Tensor>(path, [&](const proto::Tensor& file) {
    const onnx::Constant constant = onnx::decode(file, path);
    return from_bytes(constant.bytes, constant.shape, constant.dtype);
  });
}

}  // namespace mind
