// The commands, and parts of them, that are only for `.mind` files.
#pragma once

#include "arguments.h"

namespace mindc {

void check_source_file(const Arguments& arguments);
void train(const Arguments& arguments);

}  // namespace mindc
