// A plan, written out as the tables of templates/plan.h.in.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "aot/memory.h"
#include "codegen/codegen.h"
#include "support/disk_cache.h"

namespace mind::aot {

struct Listing {
  struct Kernel {
    /// Of a user's kernel, only the name and the text.
    std::shared_ptr<const codegen::Generated> code;
    bool is_users = false;
  };
  std::vector<Kernel> kernels;
  /// Defines `steps`, `arguments`, `conditions` and `find_extents`. The first arguments are the tensors' shapes.
  std::string tables;
  std::array<size_t, 4> phases = {};
  size_t extents = 0, predicates = 0, most_slots = 0;
  int64_t scratch_bytes = 0, scratch_bytes_on_load = 0;
  /// Whether a kernel is beyond some adapters of WebGPU.
  bool has_long_loops = false;
};

struct ListingOptions {
  uop::Target target;
  /// Whether C kernels may use GNU vectors.
  bool has_vectors = true;
  /// Whether the source of a user's kernel is C, for a CPU.
  bool takes_users_kernels = false;
  support::DiskCache cache;
};

/// `shapes` are those of the call's tensors. Throws TraceError for a user's kernel that a build cannot hold.
Listing list_plan(const schedule::Schedule& schedule, size_t input_count, const Memory& memory,
                  const std::vector<uop::UOps>& shapes, const ListingOptions& options);

}  // namespace mind::aot
