// Renderers only print: every decision has been made by then. device/device.h gives the entry points' signatures.
#pragma once

#include <string>

#include "codegen/program.h"
#include "uop/target.h"

namespace mind::codegen {

/// C11 with GNU vectors, which clang and gcc compile by itself with no flags.
std::string render_c(const Program& program);
std::string render_llvm(const Program& program);
std::string render_mlir(const Program& program);
/// CUDA C++ or HIP, as the target says, which NVRTC and nvcc, or hiprtc and hipcc, compile by itself.
std::string render_cuda(const Program& program, const uop::Target& target);
std::string render_ptx(const Program& program, const uop::Target& target);
std::string render_wgsl(const Program& program);

}  // namespace mind::codegen
