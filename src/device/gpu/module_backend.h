// Loading and launching, for any backend that builds a GPU's machine code.
#pragma once

#include "device/gpu/module_kernel.h"

namespace mind::device::gpu {

/// What every such GPU offers a kernel.
uop::Target gpu_target(uop::Target::Language language, std::string architecture, int processors, int subgroup_size);

/// The context must outlive the backend and its kernels.
class ModuleBackend : public Backend {
 public:
  const uop::Target& target() const final { return target_; }
  std::string identity() const final;
  std::string compile(const Source& source) const final;
  std::shared_ptr<const Kernel> load(const Source& source, const std::string& binary) const final;

 protected:
  ModuleBackend(const Context& context, uop::Target target);

  /// Its name, version and flags. The driver's version and the architecture join it in the identity.
  virtual std::string compiler() const = 0;
  virtual Code build(const Source& source) const = 0;

  const Context& context() const { return context_; }

 private:
  const Context& context_;
  const uop::Target target_;
  int driver_version_ = 0;
};

}  // namespace mind::device::gpu
