#include "onnx/graph.h"

#include <algorithm>
#include <set>
#include <sstream>
#include <unordered_map>

#include "mind/grad.h"
#include "mind/memory.h"
#include "onnx/growth.h"
#include "onnx/operator.h"
#include "onnx/survey.h"
#include "support/public_types.h"
#include "support/source.h"

namespace mind::onnx {
namespace {

using support::quote;
using NodeList = google::protobuf::RepeatedPtrField<proto::Node>;
using Attributes = decltype(Node::attributes);

/// The names that a graph or a function defines.
struct Scope {
  const Scope* outer = nullptr;
  int opset = 0;
  /// Of the call, within a function.
  const Attributes* arguments = nullptr;
  std::unordered_map<std::string, Id> names = {};

  std::optional<Id> find(const std::string& name) const {
    for (const Scope* scope = this; scope != nullptr; scope = scope->outer) {
      if (const auto found = scope->names.find(name); found != scope->names.end()) return found->second;
    }
    return std::nullopt;
  }

  Id at(const std::string& name) const {
    const std::optional<Id> id = name.empty() ? absent : find(name);
    if (!id) support::fail<FormatError>("{} is used, and nothing defines it", quote(name));
    return *id;
  }

  void define(const std::string& name, Id id) {
    if (!names.emplace(name, id).second) support::fail<FormatError>("{} is defined twice", quote(name));
  }
};

/// Adds what the node reads, and what the nodes of its graphs do from outside them.
void collect_reads(const proto::Node& node, std::set<std::string>& reads) {
  reads.insert(node.input().begin(), node.input().end());
  for (const proto::Attribute& attribute : node.attribute()) {
    const proto::Graph& graph = attribute.g();
    std::set<std::string> inner;
    for (const proto::ValueInfo& output : graph.output()) inner.insert(output.name());
    for (const proto::Node& member : graph.node()) collect_reads(member, inner);
    for (const proto::ValueInfo& input : graph.input()) inner.erase(input.name());
    for (const proto::Tensor& tensor : graph.initializer()) inner.erase(tensor.name());
    for (const proto::Node& member : graph.node()) {
      for (const std::string& output : member.output()) inner.erase(output);
    }
    reads.merge(inner);
  }
}

/// Files ought to be in order, and some are not. Nodes that are keep their places, which random draws depend on.
std::vector<int> running_order(const NodeList& nodes) {
  std::unordered_map<std::string_view, int> producers;
  for (int node = 0; node < nodes.size(); ++node) {
    for (const std::string& output : nodes[node].output()) producers.emplace(output, node);
  }
  producers.erase("");
  std::vector<std::vector<int>> readers(nodes.size());
  std::vector<int> unmet(nodes.size()), order;
  std::set<int> ready;
  for (int node = 0; node < nodes.size(); ++node) {
    std::set<std::string> reads;
    collect_reads(nodes[node], reads);
    for (const std::string& name : reads) {
      if (!producers.contains(name)) continue;
      readers[producers[name]].push_back(node);
      ++unmet[node];
    }
    if (unmet[node] == 0) ready.insert(node);
  }
  while (!ready.empty()) {
    for (const int reader : readers[order.emplace_back(ready.extract(ready.begin()).value())]) {
      if (--unmet[reader] == 0) ready.insert(reader);
    }
  }
  if (const auto stuck = std::ranges::find_if(unmet, std::identity()); stuck != unmet.end()) {
    const proto::Node& node = nodes[static_cast<int>(stuck - unmet.begin())];
    support::fail<FormatError>("its graph has a cycle, which the {} node {} waits for", quote(node.op_type()),
                               quote(node.name().empty() && node.output_size() > 0 ? node.output(0) : node.name()));
  }
  return order;
}

Value value_of(Constant constant) {
  return constant.size() > most_host_elements ? Value(constant.tensor()) : Value(std::move(constant));
}

class Resolver {
 public:
  Resolver(proto::Model& file, std::filesystem::path origin, const LoadOnnxOptions& options)
      : file_(file), functions_(file), origin_(std::move(origin)), options_(options) {}

  Model resolve() && {
    proto::Graph& graph = *file_.mutable_graph();
    Scope scope{.opset = standard_opset(file_.opset_import())};
    for (proto::Tensor& tensor : *graph.mutable_initializer()) {
      scope.define(tensor.name(), add_value({.initializer = initializer(tensor.name(), decode(tensor, origin_))}));
      if (tensor.has_raw_data()) std::string().swap(*tensor.mutable_raw_data());
    }
    for (const proto::SparseTensor& tensor : graph.sparse_initializer()) {
      const std::string& name = tensor.values().name();
      scope.define(name, add_value({.initializer = initializer(name, decode(tensor, origin_))}));
    }
    for (const auto& [name, weight] : options_.weights) {
      if (!scope.find(name)) support::fail<FormatError>("it has no weight {} to replace", quote(name));
    }
    const auto initializers = static_cast<Id>(model_.origins.size());
    for (const proto::ValueInfo& input : graph.input()) {
      if (scope.find(input.name()).value_or(initializers) < initializers) continue;  // older files list them here too
      scope.define(input.name(), model_.main.inputs.emplace_back(add_value({})));
      model_.inputs.push_back(spec_of(input, true));
    }
    finish(graph, scope, model_.main);
    for (const proto::ValueInfo& output : graph.output()) model_.outputs.push_back(spec_of(output, false));
    return std::move(model_);
  }

 private:
  Id add_value(Model::Origin origin) {
    model_.origins.push_back(std::move(origin));
    return static_cast<Id>(model_.origins.size() - 1);
  }

  /// Scalars and short lists of integers are settings of operators, and all else is a weight.
  Value initializer(const std::string& name, Constant constant) {
    const bool is_small = constant.size() <= most_host_elements;
    Tensor weight;
    if (const auto given = options_.weights.find(name); given != options_.weights.end()) {
      if (given->second.shape() != Shape(constant.shape)) {
        std::ostringstream shape;
        shape << given->second.shape();
        support::fail<ShapeError>("the weight {} must have the shape [{}], not {}", quote(name),
                                  support::join(constant.shape), shape.str());
      }
      weight = given->second.detach().to(zeros({}).device()).cast(constant.dtype).realize();
      if (is_small) constant.bytes = to_bytes(weight);
    }
    if (is_small && (constant.shape.empty() || !support::is_floating(constant.dtype)))
      return Value(std::move(constant));
    if (!weight.defined()) weight = from_bytes(constant.bytes, constant.shape, constant.dtype);
    if (options_.trainable && support::is_floating(constant.dtype)) weight = param(weight);
    model_.weights.emplace(name, weight);
    return is_small ? Value(std::move(constant), weight) : Value(weight);
  }

  void finish(const proto::Graph& source, Scope& scope, Graph& graph) {
    add_nodes(source.node(), scope, graph);
    for (const proto::ValueInfo& output : source.output()) {
      if (output.name().empty()) throw FormatError("an output of a graph has no name");
      graph.outputs.push_back(scope.at(output.name()));
    }
  }

  std::shared_ptr<const Graph> inner_graph(const proto::Graph& source, const Scope& outer, Node& owner) {
    Scope scope{&outer, outer.opset, outer.arguments};
    const auto first_own = static_cast<Id>(model_.origins.size());
    const auto graph = std::make_shared<Graph>();
    for (const proto::Tensor& tensor : source.initializer()) {
      scope.define(tensor.name(), add_value({.initializer = value_of(decode(tensor, origin_))}));
    }
    for (const proto::ValueInfo& input : source.input()) {
      if (!scope.names.contains(input.name()))
        scope.define(input.name(), graph->inputs.emplace_back(add_value({&owner})));
    }
    finish(source, scope, *graph);
    const auto capture = [&](const std::vector<Id>& ids) {
      std::ranges::copy_if(ids, std::back_inserter(owner.captures),
                           [&](Id id) { return id != absent && id < first_own; });
    };
    capture(graph->outputs);
    for (const Node* node : graph->nodes) {
      capture(node->inputs);
      capture(node->captures);
    }
    return graph;
  }

  Attribute attribute(const proto::Attribute& source, const Scope& scope, Node& owner) {
    if (source.has_i()) return source.i();
    if (source.has_f()) return double{source.f()};
    if (source.has_s()) return source.s();
    if (source.has_t()) return value_of(decode(source.t(), origin_));
    if (source.has_sparse_tensor()) return value_of(decode(source.sparse_tensor(), origin_));
    if (source.has_g()) return inner_graph(source.g(), scope, owner);
    // A writer may leave out a value that is zero or empty, so there is only the type to go by.
    enum Type : uint8_t { real = 1, integer, text, reals = 6, integers, texts };
    const auto& floats = source.floats();
    if (!floats.empty() || source.type() == reals) return std::vector<double>(floats.begin(), floats.end());
    const auto& ints = source.ints();
    if (!ints.empty() || source.type() == integers) return std::vector<int64_t>(ints.begin(), ints.end());
    const auto& strings = source.strings();
    if (!strings.empty() || source.type() == texts) return std::vector<std::string>(strings.begin(), strings.end());
    if (source.type() == real) return 0.0;
    if (source.type() == integer) return int64_t{0};
    return source.type() == text ? Attribute(std::string()) : Attribute();
  }

  void add_attributes(const google::protobuf::RepeatedPtrField<proto::Attribute>& sources, const Scope& scope,
                      Node& owner) {
    for (const proto::Attribute& source : sources) {
      if (source.ref_attr_name().empty()) {
        owner.attributes.emplace(source.name(), attribute(source, scope, owner));
      } else if (scope.arguments != nullptr && scope.arguments->contains(source.ref_attr_name())) {
        owner.attributes.emplace(source.name(), scope.arguments->at(source.ref_attr_name()));
      }
    }
  }

  void add_nodes(const NodeList& sources, Scope& scope, Graph& graph) {
    for (const int position : running_order(sources)) add_node(sources[position], scope, graph);
  }

  void add_node(const proto::Node& source, Scope& scope, Graph& graph) {
    Node& node = *model_.nodes.emplace_back(std::make_unique<Node>());
    node.type = source.op_type();
    node.name = source.name().empty() && source.output_size() > 0 ? source.output(0) : source.name();
    node.opset = scope.opset;
    for (const std::string& input : source.input()) node.inputs.push_back(scope.at(input));
    add_attributes(source.attribute(), scope, node);
    if (const proto::Function* function = functions_.called_by(source)) {
      node.outputs = inline_call(*function, node, scope, graph);
    } else {
      if (node.opset == 0) throw FormatError("it doesn't say which opset it uses");
      node.definition = find_operator(node.type);
      for (const std::string& output : source.output()) {
        node.outputs.push_back(output.empty() ? absent : add_value({&node, true}));
      }
      graph.nodes.push_back(&node);
    }
    if (std::ssize(node.outputs) < source.output_size()) {
      support::fail<FormatError>("the function {} has too few outputs for its call", quote(node.type));
    }
    for (int i = 0; i < source.output_size(); ++i) {
      if (!source.output(i).empty()) scope.define(source.output(i), node.outputs[i]);
    }
  }

  std::vector<Id> inline_call(const proto::Function& function, Node& call, const Scope& caller, Graph& graph) {
    const int opset = standard_opset(function.opset_import());
    Scope scope{nullptr, opset != 0 ? opset : caller.opset};
    add_attributes(function.default_attribute(), scope, call);
    scope.arguments = &call.attributes;
    for (int i = 0; i < function.input_size(); ++i) {
      scope.define(function.input(i), i < std::ssize(call.inputs) ? call.inputs[i] : absent);
    }
    add_nodes(function.node(), scope, graph);
    std::vector<Id> outputs;
    for (const std::string& output : function.output()) outputs.push_back(scope.at(output));
    return outputs;
  }

  proto::Model& file_;
  Functions functions_;
  std::filesystem::path origin_;
  const LoadOnnxOptions& options_;
  Model model_;
};

}  // namespace

Model resolve(proto::Model& file, const std::filesystem::path& origin, const LoadOnnxOptions& options) {
  require_support(file);
  check_growth(file, origin);
  return Resolver(file, origin, options).resolve();
}

}  // namespace mind::onnx
