// Timing the forms of one kernel, on memory of its own.
#pragma once

#include <map>

#include "codegen/codegen.h"
#include "jit/context.h"

namespace mind::exec {

/// Made-up arguments for a scheduled kernel. Any values are safe, since a kernel clamps or masks the indices that it
/// loads; they only have to be ordinary enough to take an ordinary time.
class Trial {
 public:
  /// Throws LimitError.
  Trial(const uop::UOp& kernel, device::Device& device, Context& context);

  /// The seconds for each of `launches` launches of one of the kernel's forms.
  double time(const codegen::Generated& code, const device::Kernel& loaded, int launches);

 private:
  device::Address address_of(const uop::UOp& buffer);

  device::Device& device_;
  Context& context_;
  // By slot.
  std::vector<int64_t> symbols_;
  std::map<int, StoragePtr> buffers_;
};

}  // namespace mind::exec
