// Renderers only print: every decision has been made by then. device/device.h gives the entry points' signatures.
#pragma once

#include <string>
#include <string_view>

#include "codegen/program.h"
#include "uop/target.h"

namespace mind::codegen {

/// Opens each kernel in C.
inline constexpr std::string_view c_header = R"(#include <stdbool.h>
#include <stdint.h>

// Each operation rounds as written, so that every compiler and processor gives the same bits.
#if defined(__FAST_MATH__)
#error "this kernel must not be built with -ffast-math"
#elif defined(__GNUC__) && !defined(__clang__)
#pragma GCC optimize("fp-contract=off")
#else
#pragma STDC FP_CONTRACT OFF
#endif
)";

/// C11 with GNU vectors, which clang and gcc compile by itself with no flags.
std::string render_c(const Program& program);
std::string render_llvm(const Program& program);
std::string render_mlir(const Program& program);
/// CUDA C++ or HIP, as the target says, which NVRTC and nvcc, or hiprtc and hipcc, compile by itself.
std::string render_cuda(const Program& program, const uop::Target& target);
std::string render_ptx(const Program& program, const uop::Target& target);
std::string render_wgsl(const Program& program);

}  // namespace mind::codegen
