// A random program as the compiler receives it, for tests that schedule it or generate its code in their own way.
#pragma once

#include "jit/plan.h"
#include "property/program.h"

namespace mind::property {

struct Case {
  exec::Request request;
  /// On the host.
  exec::Arguments arguments;
  std::string listing;

  /// Every third seed has a symbolic extent.
  static Case random(uint64_t seed, int64_t most_elements = 150'000);
  /// The tensors' data must be on the host.
  static Case of(const Tensors& outputs);

  /// The outputs, as a runtime with these settings computes them on the host.
  std::vector<Elements> run(const RuntimeConfig& config, const exec::Optimizer& optimize = codegen::optimize) const;
  Elements read(const uop::UOp& node, const exec::Storage& storage) const;
  void check_against_interpreter(const std::vector<Elements>& outputs) const;
};

/// An H100, or for HIP a gfx90a; or a smaller GPU of that kind.
uop::Target gpu_target(int processors = 132, uop::Target::Language language = uop::Target::Language::ptx);
/// With all that this generation has: 80, 89 or 90 for an A100, an L40 or an H100.
uop::Target nvidia_target(int capability, int processors = 132,
                          uop::Target::Language language = uop::Target::Language::ptx);

}  // namespace mind::property
