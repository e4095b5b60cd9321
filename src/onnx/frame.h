// One evaluation of a model. It describes lazy tensors, and computes only what a shape or a branch depends on.
#pragma once

#include <set>
#include <vector>

#include "onnx/operator.h"

namespace mind::onnx {

class Frame {
 public:
  explicit Frame(const Model& model) : model_(model), values_(model.origins.size()) {}

  /// An error names the node that it comes from. `foreseen` counts the runs that this one stands for: all the steps of
  /// a loop at its first, and none at the others.
  std::vector<Value> run(const Graph& graph, const std::vector<Value>& inputs, double foreseen = 1);

  const Value& value(Id id) const;
  bool is_initializer(Id id) const { return id != absent && model_.origins[id].initializer.is_tensor(); }
  /// Null for an input or an initializer.
  const Node* producer(Id id) const;

  /// The elements of `tensor`, which is the value of `id`. In a trace it throws ValuesNeeded if they depend on inputs.
  template <class T>
  std::vector<T> read(const Tensor& tensor, Id id) const {
    try {
      check_setting(tensor);
      return tensor.to_vector<T>();
    } catch (const TraceError&) {
      throw_values_needed(id);
    }
  }
  /// For a branch or a loop. Floats are data, by which no plan is specialised.
  bool read_condition(const Value& condition, const Node& reader) const;

  /// So that what follows a read doesn't compute again what led up to it.
  void compute_with_live_values(const Tensor& tensor) const;

  /// Counts nodes as run, since loops make a few bytes of a file into any number of them. Throws TraceError as soon as
  /// a trace is bound to grow too long, and the model then runs untraced.
  void add_work(int64_t nodes);

  /// The If nodes whose branches turned out not to be alike.
  std::set<const Node*> unlike_branches;

 private:
  /// A graph that is being run, and the node in hand.
  struct Place {
    const Graph* graph;
    size_t node;
    /// With those of the places around it multiplied in.
    double foreseen;
  };

  void run(const Node& node);
  static void check_setting(const Tensor& tensor);
  /// The inputs of the model whose elements these depend on.
  std::vector<size_t> inputs_behind(std::vector<Id> ids) const;
  [[noreturn]] void throw_values_needed(Id id) const;
  [[noreturn]] void throw_values_needed(std::vector<size_t> inputs) const;

  const Model& model_;
  std::vector<Value> values_;
  std::vector<Place> places_;
  double work_done_ = 0, work_foreseen_ = 0;
};

}  // namespace mind::onnx
