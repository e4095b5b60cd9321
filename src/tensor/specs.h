// Checking a program's inputs against what it declares.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "mind/program.h"

namespace mind::detail {

/// Throws Error for a name that is empty or repeated, or a bound that is of no axis or less than 1.
void check_definition(const ProgramDefinition& definition);

/// The extent of each dynamic axis. Throws for inputs that don't fit.
std::map<std::string, Dim> bind_axes(const std::vector<TensorSpec>& specs, const std::vector<Tensor>& inputs);

/// In the order of `specs`. Throws Error for a name that is unknown or missing.
std::vector<Tensor> in_order(const std::vector<TensorSpec>& specs, const std::map<std::string, Tensor>& inputs);

}  // namespace mind::detail
