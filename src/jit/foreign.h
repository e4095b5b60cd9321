// Running a user's kernel, for compiled plans and the interpreter alike.
#pragma once

#include <memory>
#include <span>

#include "jit/context.h"
#include "uop/uop.h"

namespace mind::exec {

class ForeignCall {
 public:
  /// Compiles the Foreign node's source, if it has one.
  ForeignCall(const uop::UOp& node, device::Device& device, Context& context);

  /// A slot for each argument. False if the grid is empty.
  bool launch(std::span<const uint64_t> slots, std::span<const int64_t> symbols,
              device::Channel* channel = nullptr) const;
  const device::Kernel& kernel() const { return *kernel_; }

 private:
  uop::UOps grid_;
  std::shared_ptr<const device::Kernel> kernel_;
};

}  // namespace mind::exec
