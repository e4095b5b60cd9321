#include "codegen/matrix/script.h"

#include "uop/loops.h"
#include "uop/simplify.h"

namespace mind::codegen {

using namespace uop;

Script::Script(int first_axis, const UOp& blocks, int64_t threads)
    : next_axis_(first_axis + 2),
      block_(range({first_axis, Role::parallel, Mode::shard}, simplify(blocks))),
      thread_(range({first_axis + 1, Role::parallel, Mode::thread_x}, index(threads))),
      team_(make(Op::Shuffle, {floor_div(thread_, team_threads), index(0)})),
      steps_{team_} {}

UOp Script::scratch(DType dtype, Space space, int64_t elements, int alignment) {
  if (space == Space::workgroup) {
    workgroup_bytes_ = (workgroup_bytes_ + alignment - 1) / alignment * alignment + elements * size_of(dtype);
  }
  return make(Op::Scratch, dtype, {}, Allocation{next_site_++, space, elements, 1, alignment});
}

/// The counters hold an access inside its loops, and the number keeps it from being taken for an earlier one.
UOp Script::now(const UOp& memory) {
  UOps sources{memory};
  sources.insert(sources.end(), counters_.begin(), counters_.end());
  return make(Op::After, sources, Serial{static_cast<uint64_t>(next_site_++)});
}

UOp Script::read(const UOp& memory, const Term& address, int lanes) {
  return add(load(now(memory), address.as(index_type), boolean(true), lanes));
}

void Script::write(const UOp& memory, const Term& address, const UOp& value) {
  add(store(now(memory), address.as(index_type), value, boolean(true)));
}

void Script::run(Intrinsic intrinsic, UOps operands) {
  intrinsic.site = next_site_++;
  add(make(Op::Machine, std::move(operands), intrinsic));
}

UOp Script::gathered(const Steps& steps) {
  UOps outer = std::exchange(steps_, {});
  if (steps) steps();
  return group(std::exchange(steps_, std::move(outer)));
}

void Script::repeat(const Term& count, const std::function<void(const UOp& counter)>& steps) {
  const UOp counter = counters_.emplace_back(range({next_axis_++, Role::ordered}, simplify(count.as(index_type))));
  add(loop(counter, {}, {}, gathered([&] { steps(counter); }).sources()));
  counters_.pop_back();
}

void Script::when(const UOp& condition, const Steps& then, const Steps& otherwise) {
  const UOp test = simplify(condition);
  if (test.is(Op::Const)) {
    add(gathered(equals(test, 1) ? then : otherwise));
  } else {
    add(make(Op::If, {test, gathered(then), gathered(otherwise)}));
  }
}

UOp Script::finish() { return simplify(group({nest({block_, thread_}, std::move(steps_))})); }

}  // namespace mind::codegen
