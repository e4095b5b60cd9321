// Scopes that change what operations do on the calling thread. They nest, and each is part of a `jit` signature.
#pragma once

#include <optional>

#include "mind/dtype.h"

namespace mind {

namespace detail {

struct Modes {
  bool grad = true, training = true;
  std::optional<DType> autocast;
};

/// Sets the thread's modes while it lives.
class ModeScope {
 public:
  ModeScope(const ModeScope&) = delete;
  ModeScope& operator=(const ModeScope&) = delete;
  ~ModeScope();

 protected:
  explicit ModeScope(const Modes& modes);

 private:
  Modes outer_;
};

}  // namespace detail

/// Results have no history, so no gradient flows through them. `NoGrad(false)` gives them one again.
class NoGrad : detail::ModeScope {
 public:
  [[nodiscard]] explicit NoGrad(bool on = true);
};

/// Modules leave training mode: dropout does nothing, and batch norm uses its running statistics.
class Evaluation : detail::ModeScope {
 public:
  [[nodiscard]] explicit Evaluation(bool on = true);
};

/// Mixed precision: products, convolutions and attention cast their f32 operands to `dtype`, which is bf16 or f16, and
/// losses compute in f32. Parameters and their gradients stay f32. `Autocast(std::nullopt)` turns it off.
class Autocast : detail::ModeScope {
 public:
  [[nodiscard]] explicit Autocast(std::optional<DType> dtype = bf16);
};

bool is_grad_enabled();
/// True outside an Evaluation.
bool is_training();
std::optional<DType> autocast_dtype();

}  // namespace mind
