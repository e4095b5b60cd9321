// A finished Graph as ONNX's message.
#pragma once

#include "onnx/export/graph.h"
#include "schema.pb.h"

namespace mind::onnx::exporting {

using Ports = std::vector<std::pair<std::string, Value>>;

/// Writes the nodes that `outputs` need, each in the innermost body that has all its readers. Returns the initializers
/// that still lack their data, and the tensors that hold it.
std::vector<std::pair<proto::Tensor*, Tensor>> describe(const Graph& graph, const Ports& inputs, const Ports& outputs,
                                                        proto::Graph& message);

}  // namespace mind::onnx::exporting
