// What each kernel of a plan is made of, in the user's terms. Only a watched runtime keeps this.
#pragma once

#include <string>
#include <vector>

#include "codegen/cost.h"
#include "schedule/schedule.h"

namespace mind::exec {

/// A part of a tensor graph.
struct Cone {
  /// Sources first.
  uop::UOps nodes;
  /// What it reads: Inputs, and the nodes at which it was cut off.
  uop::UOps reads;
};

/// All that the results' data comes from, as far as the nodes that are in memory.
Cone cone_of(std::span<const schedule::Result> results, const std::function<bool(const uop::UOp&)>& is_in_memory);

/// The sources whose elements reach the node's own.
std::span<const uop::UOp> value_sources(const uop::UOp& node);

bool uses_matrix_unit(const uop::UOp& node);

/// Gives each node of the request a label, from those of the nodes that the user's operations returned.
void complete_labels(schedule::Request& request);

class Provenance {
 public:
  struct Kernel : schedule::Kernel {
    std::string name = {};
    Cone cone = {};
    /// The same, but cut off only where an inspection knows all the elements.
    Cone checked = {};
    std::vector<std::string> modules = {}, operations = {};
    /// With each symbol at its greatest.
    codegen::Cost cost = {};
    bool on_matrix_unit = false, is_steady = false;
  };

  explicit Provenance(schedule::Request given) : request(std::move(given)) {}

  // One of these two makes the kernels.
  schedule::Schedule follow_schedule(const uop::Target& scheduled_for, const schedule::Observer& observe);
  /// Its results are the outputs, and their arrays are their positions.
  void take_as_one_kernel(const std::string& name);

  /// Of a node of a kernel, an Input or an output.
  const uop::Label& label_of(const uop::UOp& node) const;
  /// The node of the request that has its value, or else the node itself.
  uop::UOp origin_of(const uop::UOp& node) const;

  const schedule::Request request;
  uop::Target target;
  std::vector<Kernel> kernels;

 private:
  void describe_kernels();

  uop::UOpMap<uop::Label> labels_ = request.labels;
  uop::UOpMap<uop::UOp> origins_;
};

}  // namespace mind::exec
