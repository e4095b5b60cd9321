#include "aot/interface.h"

#include <sstream>

#include "codegen/render/c_prelude.h"
#include "support/format.h"
#include "uop/build.h"
#include "uop/loops.h"
#include "uop/tensors.h"

namespace mind::aot {
namespace {

using namespace uop;
using support::join;
using support::text;

template <class Named>
std::vector<std::string> identifiers_of(const std::vector<Named>& items) {
  std::vector<std::string> names;
  for (const Named& item : items) names.push_back(item.name);
  return c_identifiers(names);
}

/// A formula in the names of axes is quoted, as those are.
std::string extent_text(const UOp& extent) {
  std::ostringstream stream;
  stream << detail::Access::dim(extent);
  return extent.is(Op::Const) ? std::to_string(extent.bounds().max) : c_literal(stream.str());
}

class Describer {
 public:
  explicit Describer(const Naming& naming) : prefix_(uppercase(naming.name())) {
    for (const char* key : {"POSITIONS", "LIMITS", "PARAMETERS", "AXIS_TABLE", "INPUT_TABLE", "OUTPUT_TABLE"})
      values()[key];
  }

  void add_axes(const std::vector<Variable>& axes) {
    const std::vector<std::string> identifiers = identifiers_of(axes);
    for (const auto& [name, slot, least, bound] : axes) {
      const std::string constant = uppercase(identifiers[slot]);
      values()["POSITIONS"] += text("#define {}_AXIS_{} {}  // {}\n", prefix_, constant, slot, c_literal(name));
      values()["LIMITS"] += text("#define {}_BOUND_OF_{} {}\n", prefix_, constant, bound);
      values()["AXIS_TABLE"] += text("    {{{}, {}}},\n", c_literal(name), bound);
      values()["PARAMETERS"] += text(",\n    int64_t extent_{}", identifiers[slot]);
    }
    add_to_call("extent_", identifiers);
    values()["AXES"] = std::to_string(axes.size());
  }

  /// `kind` is INPUT or OUTPUT.
  void add_tensors(const std::string& kind, const std::vector<TensorSpec>& specs, const std::vector<UOps>& shapes) {
    const std::vector<std::string> identifiers = identifiers_of(specs);
    const std::string stem = kind == "INPUT" ? "input_" : "output_";
    for (size_t i = 0; i < specs.size(); ++i) {
      const std::string constant = text("{}_{}", kind, uppercase(identifiers[i])), name = c_literal(specs[i].name);
      const DType dtype = specs[i].dtype;
      const int64_t elements = product_of(shapes[i]).bounds().max;
      values()["POSITIONS"] += text("#define {}_{} {}  // {}: {}[{}]\n", prefix_, constant, i, name, name_of(dtype),
                                    join(shapes[i], ", ", extent_text));
      values()["LIMITS"] += text("#define {}_ELEMENTS_OF_{} {}\n", prefix_, constant, elements);
      values()[kind + "_TABLE"] += text("    {{{}, \"{}\", {}, {}, {}, {}}},\n", name, name_of(dtype), shapes[i].size(),
                                        size_of(dtype), exec::bytes_of(elements, dtype), extent_count_);
      values()["PARAMETERS"] += text(",\n    {}{}* {}{}", kind == "INPUT" ? "const " : "",
                                     codegen::CPrelude(i64).type(dtype == bool_ ? u8 : dtype), stem, identifiers[i]);
      extent_count_ += shapes[i].size();
      most_rank_ = std::max(most_rank_, shapes[i].size());
      interface_.shapes.push_back(shapes[i]);
    }
    add_to_call(stem, identifiers);
    values()[kind + "S"] = std::to_string(specs.size());
  }

  Interface finish() {
    values()["CALL"] = join(call_);
    values()["MOST_RANK"] = std::to_string(most_rank_);
    return std::move(interface_);
  }

 private:
  std::map<std::string, std::string>& values() { return interface_.values; }

  void add_to_call(const std::string& stem, const std::vector<std::string>& identifiers) {
    const auto parameter = [&](const std::string& identifier) { return stem + identifier; };
    call_.push_back(text("{{{}}}", identifiers.empty() ? "0" : join(identifiers, ", ", parameter)));
  }

  const std::string prefix_;
  Interface interface_;
  std::vector<std::string> call_;
  size_t extent_count_ = 0, most_rank_ = 0;
};

}  // namespace

Interface describe_interface(const TensorProgram& program, const detail::TracedProgram& traced, const Naming& naming) {
  std::vector<TensorSpec> outputs;
  std::vector<UOps> shapes;
  for (const detail::Recording::Output& output : traced.recording.outputs) {
    if (output.target) break;
    outputs.push_back({program.outputs().at(outputs.size()).name, output.dtype});
    shapes.push_back(output.shape.sources());
  }
  Describer describer(naming);
  describer.add_axes(traced.symbols);
  describer.add_tensors("INPUT", program.inputs(), traced.input_shapes);
  describer.add_tensors("OUTPUT", outputs, shapes);
  return describer.finish();
}

}  // namespace mind::aot
