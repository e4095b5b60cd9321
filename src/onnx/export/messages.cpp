#include "onnx/export/messages.h"

#include <algorithm>
#include <set>

#include "onnx/types.h"
#include "support/format.h"
#include "uop/evaluate.h"
#include "uop/print.h"

namespace mind::onnx::exporting {
namespace {

/// The values of Attribute.type.
enum AttributeType : uint8_t { one_float = 1, one_integer = 2, one_string = 3, one_graph = 5, many_integers = 7 };

void describe_value(const std::string& name, const Value& value, proto::ValueInfo& info) {
  info.set_name(name);
  proto::Type::OfTensor& type = *info.mutable_type()->mutable_tensor_type();
  type.set_elem_type(code_of(value.dtype));
  proto::Type::Shape& shape = *type.mutable_shape();
  for (const UOp& extent : value.shape) {
    if (extent.is(Op::Const)) {
      shape.add_dim()->set_dim_value(extent.bounds().min);
    } else {
      shape.add_dim()->set_dim_param(uop::to_string(extent));
    }
  }
}

proto::Attribute& add_attribute(proto::Node& node, const std::string& name, AttributeType type) {
  proto::Attribute& attribute = *node.add_attribute();
  attribute.set_name(name);
  attribute.set_type(type);
  return attribute;
}

void describe_attributes(const Attributes& attributes, proto::Node& node) {
  for (const auto& [name, value] : attributes) {
    if (const auto* real = std::get_if<float>(&value)) add_attribute(node, name, one_float).set_f(*real);
    if (const auto* integer = std::get_if<int64_t>(&value)) add_attribute(node, name, one_integer).set_i(*integer);
    if (const auto* text = std::get_if<std::string>(&value)) add_attribute(node, name, one_string).set_s(*text);
    if (const auto* list = std::get_if<Integers>(&value)) {
      add_attribute(node, name, many_integers).mutable_ints()->Add(list->begin(), list->end());
    }
  }
}

class Writer {
 public:
  Writer(const Graph& graph, proto::Graph& message) : nodes_(graph.nodes()), message_(message) {}

  std::vector<std::pair<proto::Tensor*, Tensor>> write(const Ports& inputs, const Ports& outputs) {
    place_nodes(outputs);
    for (const auto& [name, value] : outputs) taken_.insert(name);
    for (const auto& [name, value] : inputs) {
      taken_.insert(names_[{value.node, 0}] = name);
      describe_value(name, value, *message_.add_input());
    }
    // Weights choose before the names that are made up.
    for (int node = 0; node < std::ssize(nodes_); ++node) {
      if (nodes_[node].kind == Node::weight && scope_of_[node] >= 0) names_[{node, 0}] = unique(nodes_[node].name);
    }
    write_scope(0, outputs, message_);
    return std::move(weights_);
  }

 private:
  /// The model's graph, or a body.
  struct Scope {
    int parent;
    /// The last first.
    std::vector<int> nodes = {};
  };

  /// Moves the value's node out to where `scope` sees it too. A scope is made after the one around it.
  void show(const Value& value, int scope) {
    if (!value) return;
    int& common = scope_of_[value.node];
    if (common < 0) common = scope;
    while (common != scope) {
      int& inner = common > scope ? common : scope;
      inner = scopes_[inner].parent;
    }
  }

  void place_nodes(const Ports& outputs) {
    scope_of_.assign(nodes_.size(), -1);
    for (const auto& [name, value] : outputs) show(value, 0);
    for (int node = static_cast<int>(nodes_.size()); node-- > 0;) {
      const int scope = scope_of_[node];
      if (scope < 0 || nodes_[node].kind != Node::operation) continue;
      scopes_[scope].nodes.push_back(node);
      for (const Value& input : nodes_[node].inputs) show(input, scope);
      for (const Body& body : nodes_[node].bodies) {
        first_body_.try_emplace(node, scopes_.size());
        scopes_.push_back({scope});
        for (const Value& output : body.outputs) show(output, static_cast<int>(scopes_.size()) - 1);
      }
    }
  }

  std::string numbered(const std::string& stem) {
    for (;;) {
      std::string name = support::text("{}_{}", stem, counts_[stem]++);
      if (taken_.insert(name).second) return name;
    }
  }

  std::string unique(const std::string& name) {
    return !name.empty() && taken_.insert(name).second ? name : numbered(name);
  }

  /// An initializer is written when it is first read.
  std::string read(const Value& value) {
    if (!value) return "";
    const Node& node = nodes_[value.node];
    std::string& name = names_[{value.node, value.slot}];
    if ((node.kind != Node::weight && node.kind != Node::constant) || !written_.insert(value.node).second) return name;
    if (node.kind == Node::constant) name = numbered("Constant");
    proto::Tensor& tensor = *message_.add_initializer();
    tensor.set_name(name);
    tensor.set_data_type(code_of(value.dtype));
    for (const UOp& extent : value.shape) tensor.add_dims(extent.bounds().min);
    if (node.kind == Node::weight) {
      weights_.emplace_back(&tensor, node.data);
      return name;
    }
    std::string& bytes = *tensor.mutable_raw_data();
    bytes.resize(node.elements.size() * uop::size_of(value.dtype));
    for (int64_t i = 0; const uop::Bits bits : node.elements) uop::write_element(bytes.data(), value.dtype, i++, bits);
    return name;
  }

  void write_node(int position, proto::Node& message) {
    const Node& node = nodes_[position];
    message.set_op_type(node.name);
    message.set_name(numbered(node.name));
    for (const Value& input : node.inputs) message.add_input(read(input));
    const size_t count = !node.bodies.empty() ? node.bodies[0].outputs.size() : node.name == "TopK" ? 2 : 1;
    for (size_t slot = 0; slot < count; ++slot) {
      std::string& name = names_[{position, slot}];
      if (name.empty()) name = slot == 0 ? message.name() : numbered(message.name());
      message.add_output(name);
    }
    describe_attributes(node.attributes, message);
    for (int body = 0; body < std::ssize(node.bodies); ++body) {
      const Body& inner = node.bodies[body];
      write_body(first_body_.at(position) + body, inner,
                 *add_attribute(message, inner.attribute, one_graph).mutable_g());
    }
  }

  void write_body(int scope, const Body& body, proto::Graph& message) {
    message.set_name(body.attribute);
    for (const Value& input : body.inputs) {
      describe_value(names_[{input.node, 0}] = numbered("Operand"), input, *message.add_input());
    }
    Ports outputs;
    for (const Value& output : body.outputs) outputs.emplace_back(numbered("Result"), output);
    write_scope(scope, outputs, message);
  }

  /// An output gives its name to a node of the scope, or else is a copy.
  void write_scope(int scope, const Ports& outputs, proto::Graph& message) {
    for (const auto& [name, value] : outputs) {
      if (nodes_[value.node].kind == Node::operation && scope_of_[value.node] == scope) {
        names_.try_emplace({value.node, value.slot}, name);
      }
    }
    const std::vector<int>& nodes = scopes_[scope].nodes;
    std::for_each(nodes.rbegin(), nodes.rend(), [&](int node) { write_node(node, *message.add_node()); });
    for (const auto& [name, value] : outputs) {
      describe_value(name, value, *message.add_output());
      if (read(value) == name) continue;
      proto::Node& copy = *message.add_node();
      copy.set_op_type("Identity");
      copy.add_input(read(value));
      copy.add_output(name);
    }
  }

  const std::deque<Node>& nodes_;
  proto::Graph& message_;
  std::vector<Scope> scopes_ = {{-1}};
  /// By node. It is -1 for one that is not needed.
  std::vector<int> scope_of_;
  std::map<int, int> first_body_;
  std::map<std::pair<int, int>, std::string> names_;
  std::set<std::string> taken_;
  std::map<std::string, int> counts_;
  std::set<int> written_;
  std::vector<std::pair<proto::Tensor*, Tensor>> weights_;
};

}  // namespace

std::vector<std::pair<proto::Tensor*, Tensor>> describe(const Graph& graph, const Ports& inputs, const Ports& outputs,
                                                        proto::Graph& message) {
  return Writer(graph, message).write(inputs, outputs);
}

}  // namespace mind::onnx::exporting
