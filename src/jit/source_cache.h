// From a scheduled kernel to its source, generating only what neither this process nor the disk has seen.
#pragma once

#include <memory>

#include "codegen/codegen.h"
#include "device/device.h"
#include "support/disk_cache.h"

namespace mind::exec {

/// What the recipe and `generate` give with these answers. Thread-safe.
/// On disk an entry holds for one build of the program or library that MIND is part of, since any change to the
/// compiler may change the source. A build that has no id keeps nothing there.
std::shared_ptr<const codegen::Generated> find_or_generate(const uop::UOp& kernel, const uop::Target& target,
                                                           const codegen::Answers& answers,
                                                           const support::DiskCache& cache);

/// Empties the part in memory.
void forget_sources();

inline device::Source source_of(const codegen::Generated& code) {
  return {code.name,      code.text,         static_cast<size_t>(code.scratch_bytes),
          code.workgroup, code.shared_bytes, code.tile_maps};
}

}  // namespace mind::exec
