// Reads what each kernel of one run leaves in memory: to trace it, to check it, and to look for a NaN in it.
#pragma once

#include "jit/host_array.h"
#include "jit/plan.h"
#include "jit/watch/provenance.h"

namespace mind::exec {

class Inspection {
 public:
  /// Where an array of the schedule is.
  using Locate = std::function<device::Address(int array)>;

  /// All must outlive it, and the run must write over no input.
  Inspection(const Provenance& provenance, device::Device& device, Context& context, const Arguments& arguments);

  /// Right after the kernel. Throws CheckError.
  void inspect(size_t position, const Locate& locate);
  void finish(std::span<const StoragePtr> outputs);

 private:
  using Kernel = Provenance::Kernel;

  /// Not yet with any memory.
  HostArray array_for(const uop::UOp& node) const;
  /// A dense copy on the host. Without strides the array is dense already.
  HostArray fetch(const uop::UOp& node, device::Address address, const uop::UOps& strides = {});
  HostArray value_of(const uop::UOp& read);
  std::vector<HostArray> interpret(const Cone& cone, const uop::UOps& wanted);

  void check(const Kernel& kernel, const uop::UOps& nodes, const std::vector<HostArray>& results);
  void look_for_nan(const Kernel& kernel, const uop::UOps& nodes, const std::vector<HostArray>& results);
  uop::UOp maker_of_nan(const Kernel& kernel, uop::UOp result);
  std::string describe(const uop::UOp& node) const;

  void trace_inputs();
  ExecutionTrace::Value traced(const uop::UOp& node, const HostArray& array, const std::string& fallback_name) const;

  const Provenance& provenance_;
  device::Device& device_;
  Context& context_;
  const Arguments& arguments_;
  /// For the copies and the interpreter, which no limit or counter of the user's is to see.
  Context aside_{{.device = "cpu", .cpu_backend = "interp"}};
  /// What later kernels read, and for each the last that does.
  uop::UOpMap<HostArray> known_;
  uop::UOpMap<size_t> last_reader_;
  ExecutionTrace::Computation computation_;
};

}  // namespace mind::exec
