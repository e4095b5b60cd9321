#include "tensor/faults.h"

#include <algorithm>
#include <array>

#include "tensor/check.h"
#include "tensor/realize.h"
#include "tensor/reduction.h"
#include "uop/build.h"

namespace mind::detail {
namespace {

using namespace uop;

/// The flag holds the operation in this many low bits, and above them the extent that was exceeded.
constexpr int operation_bits = 8;

/// Null if it is known to be clear.
UOp current_flag(device::Device& device) {
  const auto& faults = thread_state().faults;
  if (current_trace_id() == 0 && std::ranges::count(faults, &device, &FaultFlag::device) == 0) return {};
  const FaultFlag fault = fault_flag(device);
  UOp flag = graph_of(fault.flag);
  return flag == fault.clear ? UOp() : flag;
}

[[noreturn]] void throw_fault(int64_t code) {
  constexpr std::array names{"", "take", "gather", "cross_entropy", "assign_slice", "one_hot", "multinomial"};
  const auto operation = static_cast<Indexing>(code % (1 << operation_bits));
  if (operation == Indexing::multinomial) {
    throw IndexError(
        "multinomial: a row has a weight that is negative or not finite, or too few that are positive; assignments "
        "since then were not applied");
  }
  const bool label = operation == Indexing::cross_entropy || operation == Indexing::one_hot;
  fail<IndexError>("{}: {} is out of range for an axis of extent {}; assignments since then were not applied",
                   names.at(static_cast<size_t>(operation)), label ? "a label" : "an index", code >> operation_bits);
}

}  // namespace

FaultFlag fault_flag(device::Device& device) {
  std::vector<FaultFlag>& faults = thread_state().faults;
  const auto found = std::ranges::find(faults, &device, &FaultFlag::device);
  if (found != faults.end()) return *found;
  const int64_t zero = 0;
  auto cell = new_cell(device);
  cell->storage = std::make_shared<exec::Storage>(device, sizeof zero, nullptr);  // it outlives any runtime
  device.upload(cell->storage->address(), &zero, sizeof zero);
  const UOp clear = value_of(cell, i64, {});
  return faults.emplace_back(
      FaultFlag{&device, Access::tensor(std::make_shared<TensorState>(TensorState{clear})), clear});
}

UOp as_indices(const UOp& integers) {
  return cast(integers.dtype() == u64 ? minimum(integers, uint64_t{1} << 62) : integers, i64);
}

void report_unless_in_range(Indexing operation, const UOp& out_of_range, const UOp& extent, device::Device& device) {
  const UOp code = cast(extent * (1 << operation_bits) + static_cast<int>(operation), i64);
  const UOp raised = where(reduce_all(Op::Or, out_of_range), code, 0);
  const UOp earlier = current_flag(device);
  rebind(fault_flag(device).flag, earlier ? where(equal(earlier, 0), raised, earlier) : raised);
}

UOp unless_faulted(const UOp& wanted, const UOp& old) {
  const UOp flag = current_flag(device_of(old));
  return flag ? where(equal(flag, 0), wanted, old) : wanted;
}

void throw_faults() {
  if (current_trace_id() != 0) return;
  for (const FaultFlag& fault : std::vector(thread_state().faults)) {
    UOp& flag = Access::state(fault.flag)->value;  // only this thread has it
    if (flag == fault.clear) continue;
    const UOp pending = std::exchange(flag, fault.clear);
    compute({pending});
    int64_t code = 0;
    fault.device->download(&code, cell_of(pending).storage->address(), sizeof code);
    if (code != 0) throw_fault(code);
  }
}

}  // namespace mind::detail
