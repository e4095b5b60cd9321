#include "onnx/survey.h"

#include <algorithm>
#include <set>

#include "onnx/operator.h"
#include "onnx/types.h"
#include "support/source.h"

namespace mind::onnx {
namespace {

constexpr int newest_opset = 26;

bool is_standard(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

std::string unquoted(const std::string& name) {
  const std::string quoted = support::quote(name);
  return quoted.ends_with('\'') ? quoted.substr(1, quoted.size() - 2) : quoted;
}

class Survey {
 public:
  explicit Survey(const proto::Model& file) : functions_(file) {
    visit(file.graph());
    for (const proto::ValueInfo& input : file.graph().input()) visit_interface(input);
    for (const proto::ValueInfo& output : file.graph().output()) visit_interface(output);
    while (!waiting_.empty()) {
      const proto::Function* function = waiting_.back();
      waiting_.pop_back();
      for (const proto::Node& node : function->node()) visit(node);
    }
  }

  /// Empty if nothing is lacking.
  std::string report() const {
    std::vector<std::string> parts;
    if (!operators_.empty()) parts.push_back("operators " + support::join(operators_));
    if (!types_.empty()) parts.push_back("element types " + support::join(types_));
    if (!interface_.empty()) parts.push_back("inputs and outputs that are no tensors: " + support::join(interface_));
    return support::join(parts, "; ");
  }

 private:
  void visit_type(int64_t code) {
    if (!dtype_of_code(code)) types_.insert(name_of_code(code));
  }

  void visit_interface(const proto::ValueInfo& value) {
    if (value.type().has_tensor_type()) return visit_type(value.type().tensor_type().elem_type());
    interface_.insert(support::quote(value.name()));
  }

  void visit(const proto::Graph& graph) {
    for (const proto::Tensor& tensor : graph.initializer()) visit_type(tensor.data_type());
    for (const proto::Node& node : graph.node()) visit(node);
  }

  void visit(const proto::Node& node) {
    if (const proto::Function* function = functions_.called_by(node)) {
      if (called_.insert(function).second) waiting_.push_back(function);
    } else if (!is_standard(node.domain())) {
      operators_.insert(unquoted(node.domain() + "." + node.op_type()));
    } else if (find_operator(node.op_type()) == nullptr) {
      operators_.insert(unquoted(node.op_type()));
    }
    for (const proto::Attribute& attribute : node.attribute()) {
      if (attribute.has_g()) visit(attribute.g());
      if (attribute.has_t()) visit_type(attribute.t().data_type());
      if (!is_standard(node.domain())) continue;
      const bool names_type = attribute.name() == "to" || attribute.name().ends_with("dtype");
      if (names_type && attribute.i() != 0) visit_type(attribute.i());
      if (attribute.name() == "broadcast" && attribute.i() != 0) {
        operators_.insert(unquoted(node.op_type()) + " as before opset 7");
      }
    }
  }

  Functions functions_;
  std::set<std::string> operators_, types_, interface_;
  std::set<const proto::Function*> called_;
  std::vector<const proto::Function*> waiting_;
};

}  // namespace

int standard_opset(const Opsets& opsets) {
  const auto found = std::ranges::find_if(opsets, is_standard, &proto::Opset::domain);
  if (found == opsets.end()) return 0;
  if (found->version() < 1 || found->version() > newest_opset) {
    support::fail<FormatError>("its opset is {}, and the newest that MIND knows is {}", found->version(), newest_opset);
  }
  return static_cast<int>(found->version());
}

Functions::Functions(const proto::Model& file) {
  for (const proto::Function& function : file.functions()) {
    all_.try_emplace({function.domain(), function.name(), function.overload()}, &function);
  }
}

const proto::Function* Functions::called_by(const proto::Node& node) const {
  if (is_standard(node.domain()) && find_operator(node.op_type()) != nullptr) return nullptr;
  const auto found = all_.find({node.domain(), node.op_type(), node.overload()});
  return found == all_.end() ? nullptr : found->second;
}

void require_support(const proto::Model& file) {
  const std::string lacking = Survey(file).report();
  if (!lacking.empty()) throw FormatError("it uses what MIND doesn't support: " + lacking);
}

TensorSpec spec_of(const proto::ValueInfo& value, bool is_input) {
  const proto::Type::OfTensor& type = value.type().tensor_type();
  TensorSpec spec{value.name(), checked_dtype(type.elem_type()), {}, type.has_shape()};
  for (const proto::Type::Dimension& axis : type.shape().dim()) {
    if (axis.has_dim_value() && axis.dim_value() >= 0) {
      spec.shape.emplace_back(axis.dim_value());
    } else if (!is_input || (!axis.dim_param().empty() && axis.dim_param() != "?")) {
      spec.shape.emplace_back(axis.dim_param());
    } else {
      spec.shape.emplace_back(support::text("{}_{}", value.name(), spec.shape.size()));
    }
  }
  return spec;
}

}  // namespace mind::onnx
