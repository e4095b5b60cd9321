// Runs a grid on one thread of the host. Threads that cooperate are coroutines, and each runs until it has to wait.
#include <ucontext.h>

#include <array>
#include <memory>
#include <vector>

#include "hip_module.h"

namespace {

constexpr size_t stack_bytes = 128 << 10;

struct Coroutine {
  ucontext_t context = {};
  std::unique_ptr<char[]> stack{new char[stack_bytes]};
  bool finished = false;
  unsigned shuffles = 0;
  /// A thread is at most one shuffle ahead of another.
  std::array<unsigned long long, 2> offered = {};
};

struct Workgroup {
  const HipKernel* kernel;
  const void* arguments;
  HipThread seen;
  ucontext_t scheduler;
  size_t running;
  std::vector<Coroutine> coroutines;
};
Workgroup& workgroup = *new Workgroup{};

HipIndex position(size_t number, const HipIndex& extents) {
  return {unsigned(number % extents.x), unsigned(number / extents.x % extents.y),
          unsigned(number / extents.x / extents.y)};
}

size_t volume(const HipIndex& extents) { return size_t{extents.x} * extents.y * extents.z; }

void yield() { swapcontext(&workgroup.coroutines[workgroup.running].context, &workgroup.scheduler); }

unsigned long long shuffle(unsigned long long bits, int lane, int width) {
  const size_t self = workgroup.running, turn = workgroup.coroutines[self].shuffles++ % 2;
  workgroup.coroutines[self].offered.at(turn) = bits;
  yield();
  const size_t reach = std::min(width, workgroup.seen.grid.wavefront_size);
  return workgroup.coroutines.at(self - self % reach + lane % reach).offered.at(turn);
}

void run_thread() { workgroup.kernel->run(&workgroup.seen, workgroup.arguments); }

void start(Coroutine& coroutine) {
  getcontext(&coroutine.context);
  coroutine.context.uc_stack = {.ss_sp = coroutine.stack.get(), .ss_flags = 0, .ss_size = stack_bytes};
  coroutine.context.uc_link = &workgroup.scheduler;
  coroutine.finished = false;
  coroutine.shuffles = 0;
  const auto body = [] {
    run_thread();
    workgroup.coroutines[workgroup.running].finished = true;
  };
  makecontext(&coroutine.context, body, 0);
}

/// Each thread goes as far as its next wait. Returns whether any is not finished.
bool run_round(size_t count) {
  bool waiting = false;
  for (size_t number = 0; number < count; ++number) {
    workgroup.running = number;
    workgroup.seen.thread = position(number, workgroup.seen.grid.threads);
    if (!workgroup.kernel->cooperates) {
      run_thread();
    } else if (Coroutine& coroutine = workgroup.coroutines[number]; !coroutine.finished) {
      swapcontext(&workgroup.scheduler, &coroutine.context);
      waiting |= !coroutine.finished;
    }
  }
  return waiting;
}

}  // namespace

void run_grid(const HipKernel& kernel, const HipGrid& grid, const void* arguments) {
  const size_t count = volume(grid.threads), coroutines = kernel.cooperates ? count : 0;
  workgroup.kernel = &kernel;
  workgroup.arguments = arguments;
  if (workgroup.coroutines.size() < coroutines) workgroup.coroutines.resize(coroutines);
  for (size_t number = 0; number < volume(grid.workgroups); ++number) {
    workgroup.seen = {grid, position(number, grid.workgroups), {}, yield, shuffle};
    for (size_t thread = 0; thread < coroutines; ++thread) start(workgroup.coroutines[thread]);
    while (run_round(count)) {
    }
  }
}
