// From LLVM IR to machine code.
#pragma once

#include <string>

namespace mind::modules {

/// Returns a relocatable object file. Throws the log.
std::string compile_object(const std::string& source, const std::string& processor);

}  // namespace mind::modules
