// Whether the requests of several clients may be joined along their first axis.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "mind/program.h"

namespace mind::serve {

/// Nothing if the program's graph proves, for all extents within the bounds, that each row of each output is one and
/// the same function of that row of the inputs. Else the reason why it doesn't. Throws as `trace_program` does.
std::optional<std::string> find_batching_obstacle(const TensorProgram& program,
                                                  const std::map<std::string, int64_t>& bounds);

}  // namespace mind::serve
