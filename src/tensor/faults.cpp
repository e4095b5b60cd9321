#include "tensor/faults.h"

#include <algorithm>
#include <map>

#include "support/hash.h"
#include "tensor/check.h"
#include "tensor/operations/reduction.h"
#include "tensor/realize.h"
#include "uop/build.h"

namespace mind::detail {
namespace {

using namespace uop;

/// The flag holds a hash of the operation's name in this many low bits, and above them the extent that was exceeded.
constexpr int operation_bits = 20;

/// Guarded by `lock_cells`.
std::map<int64_t, std::string>& operation_names() {
  static auto& names = *new std::map<int64_t, std::string>;
  return names;
}

/// The same in every process, as kernels hold it; and never 0.
int64_t code_of(const char* operation) {
  const auto code = static_cast<int64_t>(support::digest(operation).low % (1 << operation_bits)) | 1;
  const auto lock = lock_cells();
  operation_names().try_emplace(code, operation);
  return code;
}

/// Null if it is known to be clear.
UOp current_flag(device::Device& device) {
  const auto& faults = thread_state().faults;
  if (current_trace_id() == 0 && std::ranges::count(faults, &device, &FaultFlag::device) == 0) return {};
  const FaultFlag fault = fault_flag(device);
  UOp flag = graph_of(fault.flag);
  return flag == fault.clear ? UOp() : flag;
}

}  // namespace

void throw_fault(int64_t code) {
  const auto lock = lock_cells();
  const std::string& operation = operation_names()[code % (1 << operation_bits)];
  if (operation == "multinomial" || operation == "sample") {
    fail<IndexError>("{}: a row has {}; assignments since then were not applied", operation,
                     operation == "sample" ? "no finite greatest logit"
                                           : "a weight that is negative or not finite, or too few that are positive");
  }
  const bool has_labels = operation == "cross_entropy" || operation == "one_hot" || operation.ends_with("loss");
  fail<IndexError>("{}: {} is out of range for an axis of extent {}; assignments since then were not applied",
                   operation, has_labels ? "a label" : "an index", code >> operation_bits);
}

UOp lasting_word(device::Device& device) {
  const int64_t zero = 0;
  auto cell = new_cell(device);
  cell->storage = std::make_shared<exec::Storage>(device, sizeof zero, nullptr);
  device.upload(cell->storage->address(), &zero, sizeof zero);
  return value_of(cell, i64, {});
}

FaultFlag fault_flag(device::Device& device) {
  std::vector<FaultFlag>& faults = thread_state().faults;
  const auto found = std::ranges::find(faults, &device, &FaultFlag::device);
  if (found != faults.end()) return *found;
  const UOp clear = lasting_word(device);
  return faults.emplace_back(
      FaultFlag{&device, Access::tensor(std::make_shared<TensorState>(TensorState{clear})), clear});
}

bool is_fault_flag(const TensorState& state) {
  const auto is_this = [&](const FaultFlag& fault) { return Access::state(fault.flag).get() == &state; };
  return std::ranges::any_of(thread_state().faults, is_this);
}

UOp as_indices(const UOp& integers) {
  return cast(integers.dtype() == u64 ? minimum(integers, uint64_t{1} << 62) : integers, i64);
}

void report_unless_in_range(const char* operation, const UOp& out_of_range, const UOp& extent, device::Device& device) {
  const UOp code = cast(minimum(extent, INT64_MAX >> operation_bits) * (1 << operation_bits) + code_of(operation), i64);
  const UOp raised = where(reduce_all(Op::Or, out_of_range), code, 0);
  const UOp earlier = current_flag(device);
  rebind(fault_flag(device).flag, earlier ? where(equal(earlier, 0), raised, earlier) : raised);
}

UOp unless_faulted(const UOp& wanted, const UOp& old) {
  const UOp flag = current_flag(device_of(old));
  if (!flag) return wanted;
  auto lock = lock_cells();
  const UOp change = cell_of(wanted).definition;
  lock.unlock();
  // Withholding the updates costs less than choosing each element, and lets them be made in place.
  if (!change || !change.is(Op::Scatter) || change[0] != old) return where(equal(flag, 0), wanted, old);
  return change.with({old, where(equal(flag, 0), change[1], -1), change[2]});
}

void throw_faults(const device::Device* only) {
  if (current_trace_id() != 0) return;
  for (const FaultFlag& fault : std::vector(thread_state().faults)) {
    UOp& flag = Access::state(fault.flag)->value;  // only this thread has it
    if (flag == fault.clear || (only != nullptr && fault.device != only)) continue;
    const UOp pending = std::exchange(flag, fault.clear);
    compute({pending});
    int64_t code = 0;
    cell_of(pending).storage->download(&code, sizeof code);
    if (code != 0) throw_fault(code);
  }
}

}  // namespace mind::detail
