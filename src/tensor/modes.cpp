#include "mind/modes.h"

#include <utility>

#include "tensor/check.h"
#include "tensor/thread_state.h"

namespace mind {

using namespace detail;

namespace {

template <class T>
Modes modes_with(T Modes::* mode, T value) {
  Modes modes = thread_state().modes;
  modes.*mode = value;
  return modes;
}

std::optional<DType> checked_precision(std::optional<DType> dtype) {
  if (dtype && *dtype != bf16 && *dtype != f16) throw DTypeError("Autocast: the dtype must be bf16 or f16");
  return dtype;
}

}  // namespace

ModeScope::ModeScope(const Modes& modes) : outer_(std::exchange(thread_state().modes, modes)) {}
ModeScope::~ModeScope() { thread_state().modes = outer_; }

NoGrad::NoGrad(bool on) : ModeScope(modes_with(&Modes::grad, !on)) {}
Evaluation::Evaluation(bool on) : ModeScope(modes_with(&Modes::training, !on)) {}
Autocast::Autocast(std::optional<DType> dtype) : ModeScope(modes_with(&Modes::autocast, checked_precision(dtype))) {}

bool is_grad_enabled() { return thread_state().modes.grad; }
bool is_training() { return thread_state().modes.training; }
std::optional<DType> autocast_dtype() { return thread_state().modes.autocast; }

}  // namespace mind
