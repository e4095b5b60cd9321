#include <algorithm>

#include "mind/elementwise.h"
#include "mind/movement.h"
#include "mind/optim.h"
#include "tensor/check.h"
#include "tensor/gradients.h"
#include "tensor/promotion.h"
#include "tensor/realize.h"
#include "tensor/thread_state.h"
#include "uop/build.h"
#include "uop/tensors.h"

namespace mind::optim {
namespace {

using namespace detail;

void check_option(const char* name, double value, double limit = std::numeric_limits<double>::infinity()) {
  if (!(value >= 0 && value < limit)) {
    fail<Error>("optimiser: {} must be at least 0 and below {}, not {}", name, limit, value);
  }
}

/// State is computed along with the parameters, ahead of the first step, so that every step has the same plan.
Tensor state(const UOp& definition, const Tensor& parameter) {
  Tensor tensor = result("optimiser", definition, &device_of(graph_of(parameter)));
  if (current_trace_id() == 0) thread_state().new_parameters.push_back(Access::state(tensor));
  return tensor;
}

Tensor zero_state(const Tensor& parameter) {
  return state(uop::filled(graph_of(parameter).shape(), widened(parameter.dtype()), 0), parameter);
}

}  // namespace

Optimizer::Optimizer(std::vector<Tensor> parameters, double lr) : parameters_(std::move(parameters)) {
  if (current_trace_id() != 0) {
    throw TraceError("optimiser: its state would start anew in each call; make it outside jit");
  }
  if (parameters_.empty()) throw Error("optimiser: needs at least one parameter");
  std::unordered_set<const TensorState*> seen;
  for (const Tensor& parameter : parameters_) {
    const size_t position = seen.size();
    if (!cell_of(graph_of(parameter)).parameter) {
      fail<Error>("optimiser: tensor {} is no parameter; make it with param()", position);
    }
    if (!seen.insert(Access::state(parameter).get()).second) {
      fail<Error>("optimiser: parameter {} is listed twice", position);
    }
    define("optimiser", uop::tuple({graph_of(parameters_[0]), graph_of(parameter)}));  // checks the devices
  }
  lr_ = hold(number(0, f64, device_of(graph_of(parameters_[0]))));
  set_lr(lr);
}

void Optimizer::set_lr(double lr) {
  check_option("lr", lr);
  const UOp value = number(lr, f64, device_of(graph_of(lr_)));
  if (current_trace_id() != 0) return rebind(lr_, value);
  const auto lock = lock_cells();
  Access::state(lr_)->value = value;
}

void Optimizer::step(const Tensor& loss) {
  const std::vector<Tensor> found = gradients("step", loss, parameters_);
  if (std::ranges::none_of(found, &Tensor::defined)) {
    throw Error("step: the loss depends on none of the optimiser's parameters");
  }
  apply(found, {loss});
}

void Optimizer::step(const std::vector<Tensor>& gradients) {
  if (gradients.size() != parameters_.size()) {
    fail<ShapeError>("step: there are {} gradients for {} parameters", gradients.size(), parameters_.size());
  }
  for (size_t i = 0; i < gradients.size(); ++i) {
    if (!gradients[i].defined()) continue;
    const UOp gradient = graph_of(gradients[i]), parameter = graph_of(parameters_[i]);
    if (gradient.shape() != parameter.shape()) {
      fail<ShapeError>("step: gradient {} is {}, but its parameter is {}", i, shape_text(gradient),
                       shape_text(parameter));
    }
    require_same_dtype("step", gradient, parameter);
    define("step", uop::tuple({gradient, parameter}));
  }
  apply(gradients, {});
}

void Optimizer::apply(const std::vector<Tensor>& gradients, const std::vector<Tensor>& computed_too) {
  all_or_nothing([&] {
    for (size_t i = 0; i < gradients.size(); ++i) {
      if (gradients[i].defined()) update(i, gradients[i].detach(), lr_);
    }
    realize(computed_too);
  });
}

SGD::SGD(std::vector<Tensor> parameters, SGDOptions options)
    : Optimizer(std::move(parameters), options.lr), options_(options) {
  check_option("momentum", options.momentum);
  check_option("weight_decay", options.weight_decay);
  if (options.nesterov && options.momentum == 0) throw Error("optimiser: nesterov needs a momentum");
  if (options.momentum != 0) std::ranges::transform(this->parameters(), std::back_inserter(velocities_), zero_state);
}

void SGD::update(size_t position, const Tensor& gradient, const Tensor& lr) {
  const Tensor& parameter = parameters()[position];
  const DType wide = widened(parameter.dtype());
  const Tensor weights = parameter.detach().cast(wide);
  Tensor direction = gradient.cast(wide);
  if (options_.weight_decay != 0) direction += options_.weight_decay * weights;
  if (options_.momentum != 0) {
    const Tensor velocity = options_.momentum * velocities_[position] + direction;
    velocities_[position].assign(velocity);
    direction = options_.nesterov ? direction + options_.momentum * velocity : velocity;
  }
  parameter.assign((weights - lr.cast(wide) * direction).cast(parameter.dtype()));
}

AdamW::AdamW(std::vector<Tensor> parameters, AdamWOptions options)
    : Optimizer(std::move(parameters), options.lr), options_(options) {
  check_option("beta1", options.beta1, 1);
  check_option("beta2", options.beta2, 1);
  check_option("eps", options.eps);
  check_option("weight_decay", options.weight_decay);
  for (const Tensor& parameter : this->parameters()) {
    states_.push_back(
        {zero_state(parameter), zero_state(parameter), state(uop::filled({uop::index(2)}, f64, 1), parameter)});
  }
}

void AdamW::update(size_t position, const Tensor& gradient, const Tensor& lr) {
  const Tensor& parameter = parameters()[position];
  const State& old = states_[position];
  const auto [initial_lr, beta1, beta2, eps, weight_decay] = options_;
  const DType wide = widened(parameter.dtype());
  const Tensor g = gradient.cast(wide);
  const Tensor mean = old.mean + (1 - beta1) * (g - old.mean);
  const Tensor mean_square = beta2 * old.mean_square + (1 - beta2) * g * g;
  const Tensor decays = concat({old.decays.slice(0, 0, 1) * beta1, old.decays.slice(0, 1, 2) * beta2});
  // Not from `decays`: with no kernel waiting for them, those of all parameters advance in one launch.
  const Tensor step_size = (lr / (1 - old.decays[0] * beta1)).cast(wide);
  const Tensor correction = sqrt(1 - old.decays[1] * beta2).cast(wide);
  const Tensor decayed = parameter.detach().cast(wide) * (1 - lr * weight_decay).cast(wide);
  old.decays.assign(decays);
  old.mean.assign(mean);
  old.mean_square.assign(mean_square);
  parameter.assign((decayed - step_size * (mean / (sqrt(mean_square) / correction + eps))).cast(parameter.dtype()));
}

}  // namespace mind::optim
