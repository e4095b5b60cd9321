// A program as a folder of C, which runs without MIND.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>

#include "mind/program.h"

namespace mind {

struct AheadOfTimeOptions {
  /// `cpu`, `cuda`, `hip`, `webgpu`, or `metal` through WebGPU. This machine need not have it.
  std::string target = "cpu";
  /// Such as `x86-64-v4`, `aarch64`, `sm_90` or `gfx1100`, or `native` for this machine's. Empty is a portable one.
  std::string architecture = {};
  /// Starts the name of each file and each C symbol, so that several builds link into one program.
  std::string name = "model";
  /// The greatest extent of each dynamic axis. These come before the program's own.
  std::map<std::string, int64_t> bounds = {};
  /// Dynamic axes that are to have one extent, and so need no bound.
  std::map<std::string, int64_t> fixed_extents = {};
  /// The cores or multiprocessors to shape the kernels for; 0 is the architecture's usual number. Any number runs them.
  int processors = 0;
  /// Also writes the weights as a C array, for a program that reads no file.
  bool embed_weights = false;
};

/// Writes a header, C sources, a weights file, an example and a CMake file, all or none, and makes the folder if need
/// be. It replaces an earlier build of the same name, and throws Error rather than replace any other file.
/// Throws TraceError for an axis without a bound, and for a program that one plan cannot follow.
void build_ahead_of_time(const std::filesystem::path& folder, const TensorProgram& program,
                         const AheadOfTimeOptions& options = {});

}  // namespace mind
