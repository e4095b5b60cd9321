// Looks on during one run of a plan, for profiles, traces and checks.
#pragma once

#include "jit/watch/inspection.h"

namespace mind::exec {

class Watch {
 public:
  /// All must outlive it.
  Watch(const Provenance& provenance, device::Device& device, Context& context, const Arguments& arguments);

  /// Calls `launch_kernel`, and returns whether that launched anything, as it does.
  bool launch(size_t kernel, const std::function<bool()>& launch_kernel);
  void inspect(size_t kernel, const Inspection::Locate& locate) {
    if (inspection_) inspection_->inspect(kernel, locate);
  }
  void finish(std::span<const StoragePtr> outputs) {
    if (inspection_) inspection_->finish(outputs);
  }

  /// For each kernel, in a context that explains.
  std::vector<ProfileReport::Kernel> timings;

 private:
  ProfileReport::Kernel describe(const Provenance::Kernel& kernel, double seconds) const;

  const Provenance& provenance_;
  device::Device& device_;
  Context& context_;
  const Arguments& arguments_;
  std::optional<Inspection> inspection_;
};

}  // namespace mind::exec
