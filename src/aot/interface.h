// What a build's header and tables say of the program's axes, inputs and outputs.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "aot/c_text.h"
#include "tensor/traced_program.h"

namespace mind::aot {

struct Interface {
  /// Of the inputs, and then of the outputs.
  std::vector<uop::UOps> shapes;
  /// For the templates interface.h.in and plan.c.in.
  std::map<std::string, std::string> values;
};

Interface describe_interface(const TensorProgram& program, const detail::TracedProgram& traced, const Naming& naming);

}  // namespace mind::aot
