// Changes to a model as a message. Most changes to its bytes break a length, and reach no operator.
#pragma once

#include "target.h"

namespace fuzz {

bool mutate_model(std::string& input, uint32_t seed);

/// The names of attributes, and the texts that they may hold.
Strings onnx_words();

}  // namespace fuzz
