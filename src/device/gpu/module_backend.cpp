#include "device/gpu/module_backend.h"

#include "support/format.h"

namespace mind::device::gpu {

uop::Target gpu_target(uop::Target::Language language, std::string architecture, int processors, int subgroup_size) {
  return {.language = language,
          .architecture = std::move(architecture),
          .processors = processors,
          .subgroup_size = subgroup_size,
          .workgroup_bytes = 48 << 10,
          .vector_bytes = 0};
}

ModuleBackend::ModuleBackend(const Context& context, uop::Target target)
    : context_(context), target_(std::move(target)) {
  context.driver().version(&driver_version_);
}

std::string ModuleBackend::identity() const {
  return support::text("{}, {}, driver {}", compiler(), target_.architecture, driver_version_);
}

std::string ModuleBackend::compile(const Source& source) const {
  const Code code = build(source);
  return code.entry + '\0' + code.image;
}

std::shared_ptr<const Kernel> ModuleBackend::load(const Source& source, const std::string& binary) const {
  const size_t end = binary.find('\0');
  return std::make_shared<ModuleKernel>(context_, Code{binary.substr(0, end), binary.substr(end + 1)}, source);
}

}  // namespace mind::device::gpu
