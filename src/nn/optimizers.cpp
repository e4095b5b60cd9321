// SGD, Adam, AdamW and their schedules, written as a user would write others.
#include <numbers>
#include <type_traits>

#include "mind/creation.h"
#include "mind/elementwise.h"
#include "mind/movement.h"
#include "mind/optim.h"
#include "support/options.h"

namespace mind::optim {
namespace {

using support::require_below;

void require_steps(const char* schedule, int64_t steps, int64_t least) {
  if (steps < least) support::fail<Error>("{}: the steps must be at least {}, not {}", schedule, least, steps);
}

}  // namespace

SGD::SGD(std::vector<Tensor> tensors, SGDOptions options, StepOptions step_options)
    : SGD(std::vector{Group<SGDOptions>{std::move(tensors), options}}, std::move(step_options)) {}

SGD::SGD(const std::vector<Group<SGDOptions>>& groups, StepOptions step_options)
    : Rule(groups, std::move(step_options)) {
  for (const auto& [tensors, options] : groups) {
    require_below("SGD", "momentum", options.momentum);
    require_below("SGD", "dampening", options.dampening);
    require_below("SGD", "weight_decay", options.weight_decay);
    if (options.nesterov && (options.momentum == 0 || options.dampening != 0)) {
      throw Error("SGD: nesterov needs a momentum, and no dampening");
    }
  }
  velocity_ = add_state("momentum_buffer", [](const Tensor& value, const SGDOptions& options) {
    return options.momentum != 0 ? zeros_like(value) : Tensor();
  });
  started_ = add_state("started", [](const Tensor&, const SGDOptions& options) {
    return options.momentum != 0 && options.dampening != 0 ? zeros({}, bool_) : Tensor();
  });
}

Tensor SGD::update(const Update& given, const SGDOptions& options) const {
  const Tensor &velocity = velocity_[given.position], &started = started_[given.position];
  Tensor direction = given.gradient;
  if (options.weight_decay != 0) direction += options.weight_decay * given.value;
  if (started.defined()) {  // the first gradient is not dampened
    direction = where(started, (1 - options.dampening) * direction, direction);
    started.assign(ones_like(started));
  }
  if (velocity.defined()) {
    const Tensor next = options.momentum * velocity + direction;
    velocity.assign(next);
    direction = options.nesterov ? direction + options.momentum * next : next;
  }
  return given.value - given.lr * direction;
}

template <class Options>
BasicAdam<Options>::BasicAdam(std::vector<Tensor> tensors, Options options, StepOptions step_options)
    : BasicAdam(std::vector{Group<Options>{std::move(tensors), options}}, std::move(step_options)) {}

template <class Options>
BasicAdam<Options>::BasicAdam(const std::vector<Group<Options>>& groups, StepOptions step_options)
    : Rule<Options>(groups, std::move(step_options)) {
  for (const auto& [tensors, options] : groups) {
    require_below("Adam", "beta1", options.beta1, 1);
    require_below("Adam", "beta2", options.beta2, 1);
    require_below("Adam", "eps", options.eps);
    require_below("Adam", "weight_decay", options.weight_decay);
  }
  mean_ = this->add_state("exp_avg");
  mean_square_ = this->add_state("exp_avg_sq");
  greatest_ = this->add_state("max_exp_avg_sq", [](const Tensor& value, const Options& options) {
    return options.amsgrad ? zeros_like(value) : Tensor();
  });
  // Each beta to the power of the steps that this parameter has taken.
  beta_powers_ = this->add_state("beta_powers", [](const Tensor& value, const Options&) {
    return ones({2}).to(value.device()).cast(value.device().widest_float());
  });
}

template <class Options>
Tensor BasicAdam<Options>::update(const Update& given, const Options& options) const {
  const auto [initial_lr, beta1, beta2, eps, weight_decay, amsgrad] = options;
  const Tensor &mean = mean_[given.position], &mean_square = mean_square_[given.position];
  const Tensor &greatest = greatest_[given.position], &powers = beta_powers_[given.position];
  const DType dtype = given.value.dtype();
  Tensor value = given.value, g = given.gradient;
  if constexpr (std::is_same_v<Options, AdamWOptions>) {
    value *= (1 - given.lr_f64 * weight_decay).cast(dtype);
  } else if (weight_decay != 0) {
    g += weight_decay * value;
  }
  // From the old powers: with no kernel waiting for the new ones, those of all parameters advance in one launch.
  const Tensor step_size = (given.lr_f64 / (1 - powers[0] * beta1)).cast(dtype);
  const Tensor correction = sqrt(1 - powers[1] * beta2).cast(dtype);
  powers.assign(concat({powers.slice(0, 0, 1) * beta1, powers.slice(0, 1, 2) * beta2}));

  const Tensor next_mean = mean + (1 - beta1) * (g - mean);
  Tensor square = beta2 * mean_square + (1 - beta2) * g * g;
  mean.assign(next_mean);
  mean_square.assign(square);
  if (amsgrad) greatest.assign(square = maximum(greatest, square));
  return value - step_size * (next_mean / (sqrt(square) / correction + eps));
}

template class BasicAdam<AdamOptions>;
template class BasicAdam<AdamWOptions>;

Schedule constant_lr(double factor, int64_t steps) {
  require_below("constant_lr", "factor", factor);
  require_steps("constant_lr", steps, 0);
  return [=](const Tensor& taken) { return where(taken < steps, factor, ones_like(taken)); };
}

Schedule step_lr(int64_t step_size, double gamma) {
  require_steps("step_lr", step_size, 1);
  require_below("step_lr", "gamma", gamma);
  // The half keeps the quotient clear of whole numbers, for devices whose division is inexact.
  return [=](const Tensor& taken) { return pow(gamma, floor((taken + 0.5) / step_size)); };
}

Schedule exponential_lr(double gamma) {
  require_below("exponential_lr", "gamma", gamma);
  return [=](const Tensor& taken) { return pow(gamma, taken); };
}

Schedule linear_lr(double start_factor, double end_factor, int64_t steps) {
  for (const double factor : {start_factor, end_factor}) require_below("linear_lr", "a factor", factor);
  require_steps("linear_lr", steps, 1);
  return [=](const Tensor& taken) { return start_factor + (end_factor - start_factor) * minimum(taken / steps, 1); };
}

Schedule cosine_lr(int64_t steps, double end_factor) {
  require_steps("cosine_lr", steps, 1);
  require_below("cosine_lr", "end_factor", end_factor);
  return [=](const Tensor& taken) {
    return end_factor + (1 - end_factor) / 2 * (1 + cos(std::numbers::pi * minimum(taken / steps, 1)));
  };
}

Schedule warmup_lr(int64_t steps, Schedule then) {
  require_steps("warmup_lr", steps, 0);
  return [steps, then = std::move(then)](const Tensor& taken) {
    const Tensor later = then ? then(maximum(taken - steps, 0)).to(taken.device()) : ones_like(taken);
    return where(taken < steps, (taken + 1) / steps, later);
  };
}

}  // namespace mind::optim
