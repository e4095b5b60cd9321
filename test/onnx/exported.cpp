#include "onnx/exported.h"

#include "support/environment.h"
#include "support/format.h"

namespace exported {

using namespace mind;

TensorProgram program_of(const Function& function, const Shape& shape, DType dtype) {
  return TensorProgram(function, {{"x", dtype, shape}});
}

proto::Model model_of(const TensorProgram& program) {
  const files::Scratch scratch;
  save_onnx(scratch / "model.onnx", program);
  proto::Model model;
  REQUIRE(model.ParseFromString(files::contents(scratch / "model.onnx")));
  return model;
}

std::string operators_of(const proto::Graph& graph) {
  return support::join(graph.node(), " ", [](const proto::Node& node) {
    std::string text = node.op_type();
    for (const proto::Attribute& attribute : node.attribute()) {
      if (attribute.has_g()) text += "[" + operators_of(attribute.g()) + "]";
    }
    return text;
  });
}

void check_round_trip(const std::string& name, const TensorProgram& program, const Tensors& inputs, double tolerance) {
  INFO(name);
  const files::Scratch scratch;
  const std::filesystem::path folder = support::environment("MIND_TEST_EXPORT_DIR").value_or(scratch.path());
  save_onnx(folder / (name + ".onnx"), program);
  std::vector<Tensors> results;
  for (const Tensor& input : inputs) {
    files::Named record{{program.inputs()[0].name, input}, {"tolerance", checks::precise({tolerance}, {})}};
    for (size_t i = 0; const Tensor& result : results.emplace_back(program({input}))) {
      record[program.outputs()[i++].name] = result;
    }
    if (folder == scratch.path()) continue;
    save_safetensors(folder / support::text("{}.{}.safetensors", name, results.size()), record);
  }
  for (size_t call = 0; call < inputs.size(); ++call) {
    CAPTURE(inputs[call].shape());
    Tensors actual;
    CHECK_NOTHROW(actual = load_onnx(folder / (name + ".onnx"))({inputs[call]}));
    for (size_t output = 0; output < actual.size(); ++output) {
      CAPTURE(output);
      const Tensor& expected = results[call].at(output);
      REQUIRE(actual[output].dtype() == expected.dtype());
      REQUIRE(actual[output].shape() == expected.shape());
      if (expected.dtype() < f8e4m3) {
        CHECK(actual[output].to_vector<int64_t>() == expected.to_vector<int64_t>());
      } else {
        CHECK(checks::values(actual[output]) == checks::near(expected.to_vector<double>(), tolerance));
      }
    }
  }
}

void check_at(const std::string& name, const TensorProgram& program, const std::vector<int64_t>& extents,
              double tolerance) {
  const TensorSpec& spec = program.inputs()[0];
  Tensors inputs;
  for (const int64_t extent : extents) {
    // Axes of different names get different extents.
    std::map<std::string, int64_t> chosen;
    std::vector<int64_t> shape;
    for (const AxisSpec& axis : spec.shape) {
      shape.push_back(axis.is_dynamic() ? chosen.try_emplace(axis.name, extent + std::ssize(chosen)).first->second
                                        : axis.extent);
    }
    const bool real = spec.dtype >= f8e4m3;
    const Tensor x = checks::sample(shape, inputs.size(), real ? -3 : 0, real ? 3 : 10);
    inputs.push_back(x.cast(spec.dtype));
  }
  check_round_trip(name, program, inputs, tolerance);
}

}  // namespace exported
