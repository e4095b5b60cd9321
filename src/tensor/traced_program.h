// The door through which export and ahead-of-time builds see a program's graph.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "mind/program.h"
#include "tensor/trace.h"

namespace mind::detail {

/// A program for inference, with each dynamic axis a Symbol. Nothing has been scheduled or compiled.
struct TracedProgram {
  /// Its `request` has the graph, with Composite nodes, and its Origins say what each Input and Number is.
  Recording recording;
  /// By slot.
  std::vector<uop::Variable> symbols;
  /// Of the program's inputs, used or not.
  std::vector<UOps> input_shapes;
  /// For each of `recording.tensors`: its name among the program's weights, or else one that is made up and unique.
  std::vector<std::string> tensor_names;
};

/// `bounds` come before the program's own. Throws TraceError if an axis has none, or the program depends on values or
/// extents in a way that one graph can't follow. With a target, the graph is for that and not for the tensors' device.
TracedProgram trace_program(const TensorProgram& program, const std::map<std::string, int64_t>& bounds,
                            const uop::Target* target = nullptr);

/// With a Composite for each operation that has a name (composite.h), and with the greatest bounds that the program
/// takes: what the simplifier concludes from those holds for any input that fits into memory. A Cond that the
/// weights decide is gone.
TracedProgram trace_for_export(const TensorProgram& program);

}  // namespace mind::detail
