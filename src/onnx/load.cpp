#include <schema.pb.h>

#include <new>

#include "mind/memory.h"
#include "mind/model.h"
#include "mind/onnx.h"
#include "onnx/frame.h"
#include "onnx/wire.h"
#include "support/source.h"

namespace mind {
namespace {

/// Gives what `read` makes of the file's message, and puts the path before its errors.
template <class Message, class Read>
auto read_message(const std::filesystem::path& path, onnx::Message kind, Read read) try {
  Message message;
  onnx::parse_message(support::map_file(path), kind, message);
  try {
    return read(message);
  } catch (const FormatError& error) {
    support::fail<FormatError>("{}: {}", path.native(), error.what());
  }
} catch (const std::bad_alloc&) {
  support::fail<LimitError>("{}: there is not enough memory to load it", path.native());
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
  return read_message<proto::Model>(path, onnx::Message::model, [&](proto::Model& file) {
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
  return read_message<proto::Tensor>(path, onnx::Message::tensor, [&](const proto::Tensor& file) {
    const onnx::Constant constant = onnx::decode(file, path);
    return from_bytes(constant.bytes, constant.shape, constant.dtype);
  });
}

}  // namespace mind
