// Launches that are submitted as one. That costs the host far less, and lets independent kernels overlap.
#pragma once

#include "device/device.h"

namespace mind::device {

struct LaunchNode {
  /// One of the recording device's, which must outlive the graph.
  const Kernel* kernel;
  Launch launch;
  /// The earlier nodes that must end before this one touches memory.
  std::vector<size_t> after;
};

/// For one thread at a time. It may be changed, launched again or destroyed while it runs.
class LaunchGraph {
 public:
  virtual ~LaunchGraph() = default;
  /// For later launches. If it throws, or returns false because it takes a new graph, the node is as it was.
  virtual bool update(size_t node, const Launch& launch) = 0;
  /// As a whole, it takes effect in the order of the channel's launches and copies, or if that is null, the device's.
  virtual void launch(Channel* channel) = 0;
};

}  // namespace mind::device
