// What the double of ROCm's runtime has done so far, on all its GPUs. It exports `hip_counts`, which gives them.
#pragma once

#include <cstdint>

struct HipCounts {
  /// Kernels that were launched singly, and all that have run.
  uint64_t launches = 0, kernels_run = 0;
  uint64_t graphs = 0, graph_launches = 0, updates = 0;
  /// Of the latest graph: its nodes, and those on its longest path.
  uint64_t nodes = 0, depth = 0;
  /// Uploads to streams that have never had a kernel.
  uint64_t uploads_beside_kernels = 0;
  uint64_t allocations = 0;
  /// For a test to set: graphs then take no kernel from a module, as in early releases.
  bool refuses_graphs = false;
};
