// Exporting a function, and looking at what was written.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "io/files.h"
#include "mind/onnx.h"
#include "schema.pb.h"

namespace exported {

using Tensors = std::vector<mind::Tensor>;
using Function = std::function<Tensors(const mind::Tensor&)>;
using Shape = std::vector<mind::AxisSpec>;

mind::TensorProgram program_of(const Function& function, const Shape& shape, mind::DType dtype = mind::f32);
mind::proto::Model model_of(const mind::TensorProgram& program);
/// In order, with spaces between them. Those of a node's bodies follow it in brackets.
std::string operators_of(const mind::proto::Graph& graph);
inline std::string operators_of(const mind::TensorProgram& program) { return operators_of(model_of(program).graph()); }

/// The file must give the program's results for each input, once it is loaded again. If MIND_TEST_EXPORT_DIR names a
/// folder, the model and those results are kept there, for scripts/check_export.py to run in ONNX Runtime.
void check_round_trip(const std::string& name, const mind::TensorProgram& program, const Tensors& inputs,
                      double tolerance = 2e-5);
/// For samples in which the dynamic axes have each of these extents.
void check_at(const std::string& name, const mind::TensorProgram& program,
              const std::vector<int64_t>& extents = {1, 2, 7}, double tolerance = 2e-5);

}  // namespace exported
