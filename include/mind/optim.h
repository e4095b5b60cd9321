// Optimisers, with PyTorch's formulas and defaults. Their state is in tensors, so they work under `jit`.
#pragma once

#include <initializer_list>
#include <vector>

#include "mind/tensor.h"

namespace mind::optim {

class Optimizer {
 public:
  virtual ~Optimizer() = default;

  /// Computes the loss, its gradients and the update in one schedule. Parameters that the loss doesn't depend on stay
  /// as they are. If it throws, nothing has changed.
  void step(const Tensor& loss);
  /// One for each parameter; an undefined one leaves its parameter alone.
  void step(const std::vector<Tensor>& gradients);
  void step(std::initializer_list<Tensor> gradients) { step(std::vector<Tensor>(gradients)); }
  /// Takes effect in traced functions too, and compiles nothing.
  void set_lr(double lr);

  const std::vector<Tensor>& parameters() const { return parameters_; }

 protected:
  Optimizer(std::vector<Tensor> parameters, double lr);
  Optimizer(const Optimizer&) = default;
  Optimizer(Optimizer&&) = default;
  Optimizer& operator=(const Optimizer&) = default;
  Optimizer& operator=(Optimizer&&) = default;

  /// Assigns parameter number `position`, and whatever state goes with it. `lr` is an f64 scalar.
  virtual void update(size_t position, const Tensor& gradient, const Tensor& lr) = 0;

 private:
  void apply(const std::vector<Tensor>& gradients, const std::vector<Tensor>& computed_too);

  std::vector<Tensor> parameters_;
  Tensor lr_;
};

struct SGDOptions {
  double lr = 1e-3, momentum = 0, weight_decay = 0;
  bool nesterov = false;
};

class SGD : public Optimizer {
 public:
  SGD(std::vector<Tensor> parameters, SGDOptions options = {});

 private:
  void update(size_t position, const Tensor& gradient, const Tensor& lr) override;

  SGDOptions options_;
  std::vector<Tensor> velocities_;
};

struct AdamWOptions {
  double lr = 1e-3, beta1 = 0.9, beta2 = 0.999, eps = 1e-8, weight_decay = 1e-2;
};

class AdamW : public Optimizer {
 public:
  AdamW(std::vector<Tensor> parameters, AdamWOptions options = {});

 private:
  void update(size_t position, const Tensor& gradient, const Tensor& lr) override;

  struct State {
    Tensor mean, mean_square;
    /// Each beta to the power of the steps taken.
    Tensor decays;
  };
  AdamWOptions options_;
  std::vector<State> states_;
};

}  // namespace mind::optim
