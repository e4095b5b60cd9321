// What all optimisers share: state, accumulation, clipping and schedules. Their rules are in src/nn.
#include "mind/optim.h"

#include <algorithm>
#include <cmath>

#include "mind/creation.h"
#include "mind/elementwise.h"
#include "mind/grad.h"
#include "mind/movement.h"
#include "mind/reductions.h"
#include "support/options.h"
#include "tensor/check.h"
#include "tensor/gradients.h"
#include "tensor/promotion.h"
#include "tensor/realize.h"
#include "tensor/thread_state.h"
#include "uop/build.h"

namespace mind::optim {
namespace {

using namespace detail;
using support::require_below;

constexpr const char *sums = "accumulated_grad", *arrivals = "has_accumulated_grad";

Tensor wide(const Tensor& x) { return x.cast(widened(x.dtype())); }

/// State is computed along with the parameters, ahead of the first step, so that every step has the same plan.
/// That of a frozen parameter takes no memory until it is needed.
Tensor state_beside(const Tensor& parameter, const Tensor& initial, bool needed = true) {
  Tensor state = initial.detach().to(parameter.device());
  if (needed) thread_state().new_parameters.push_back(Access::state(state));
  return state;
}

/// Makes the assignments of `work` only if `condition` is true. Unlike `cond` it fuses with them, and they stay in
/// place.
void assign_if(const Tensor& condition, const std::function<void()>& work) {
  for (const auto& [state, value] : rehearse(work)) {
    const Tensor target = Access::tensor(state);
    rebind(target, graph_of(where(condition, hold(value), target)));
  }
}

void check_parameters(const std::vector<Tensor>& parameters) {
  if (parameters.empty()) throw Error("optimiser: needs at least one parameter");
  std::unordered_set<const void*> seen;
  for (const Tensor& parameter : parameters) {
    const size_t position = seen.size();
    if (!is_param(parameter)) fail<Error>("optimiser: tensor {} is no parameter; make it with param()", position);
    if (!seen.insert(address_of(parameter)).second) fail<Error>("optimiser: parameter {} is listed twice", position);
    define("optimiser", uop::tuple({graph_of(parameters[0]), graph_of(parameter)}));  // checks the devices
  }
}

void check_limit(const char* operation, double limit) {
  if (!(limit >= 0)) fail<Error>("{}: the limit must be at least 0, not {}", operation, limit);
}

const Tensor& rate_of(const char* operation, const std::vector<Tensor>& rates, size_t group) {
  if (group >= rates.size()) fail<IndexError>("{}: there is no group {} of {}", operation, group, rates.size());
  return rates[group];
}

}  // namespace

Tensor clip_grad_norm(std::vector<Tensor>& gradients, double max_norm, double norm_type) {
  check_limit("clip_grad_norm", max_norm);
  if (!(norm_type > 0)) fail<Error>("clip_grad_norm: norm_type must be positive, not {}", norm_type);
  const bool greatest = std::isinf(norm_type);
  Tensor total;
  for (const Tensor& gradient : gradients) {
    if (!gradient.defined() || gradient.numel() == 0) continue;
    const Tensor g = wide(gradient);
    const Tensor part = greatest ? max(abs(g)) : sum(norm_type == 2 ? g * g : pow(abs(g), norm_type));
    total = !total.defined() ? part : greatest ? maximum(total, part) : total + part;
  }
  if (!total.defined()) return zeros({});
  if (!greatest) total = norm_type == 2 ? sqrt(total) : pow(total, 1 / norm_type);
  const Tensor factor = minimum(max_norm / (total + 1e-6), 1);
  for (Tensor& gradient : gradients) {
    if (gradient.defined()) gradient = (wide(gradient) * factor).cast(gradient.dtype());
  }
  return total;
}

void clip_grad_value(std::vector<Tensor>& gradients, double clip_value) {
  check_limit("clip_grad_value", clip_value);
  for (Tensor& gradient : gradients) {
    if (gradient.defined()) gradient = minimum(maximum(gradient, -clip_value), clip_value);
  }
}

Optimizer::Optimizer(const std::vector<Group<double>>& groups, StepOptions options)
    : step_options_(std::move(options)) {
  for (size_t group = 0; group < groups.size(); ++group) {
    std::ranges::copy(groups[group].parameters, std::back_inserter(parameters_));
    group_of_.resize(parameters_.size(), group);
  }
  if (current_trace_id() != 0) {
    throw TraceError("optimiser: its state would start anew in each call; make it outside jit");
  }
  check_parameters(parameters_);
  check_limit("clip_grad_value", step_options_.clip_grad_value.value_or(0));
  check_limit("clip_grad_norm", step_options_.clip_grad_norm.value_or(0));
  device::Device& device = device_of(graph_of(parameters_[0]));
  for (const Group<double>& group : groups) {
    rates_.push_back(hold(number(0, widest_float(device), device)));
    set_lr(group.options, rates_.size() - 1);
  }
  counts_ = state_beside(parameters_[0], zeros({2}, i64));
  const int64_t calls = step_options_.accumulation_steps;
  if (calls < 1) fail<Error>("optimiser: accumulation_steps must be at least 1, not {}", calls);
  if (calls == 1) return;
  new_state(sums, {});
  new_state(arrivals, [](const Tensor&, size_t) { return zeros({}, bool_); });
}

Optimizer::State Optimizer::new_state(const std::string& name,
                                      const std::function<Tensor(const Tensor&, size_t)>& initial) {
  if (current_trace_id() != 0) throw TraceError("add_state: it would start anew in each call; call it outside jit");
  if (states_.contains(name)) fail<Error>("add_state: there already is a state '{}'", name);
  State state;
  for (const Tensor& parameter : parameters_) {
    const Tensor value = wide(parameter.detach());
    const Tensor start = initial ? initial(value, group_of_[state.size()]) : zeros_like(value);
    state.push_back(start.defined() ? state_beside(parameter, start, requires_grad(parameter)) : start);
  }
  return states_[name] = std::move(state);
}

void Optimizer::visit(nn::Visitor& visitor) const { visitor.members("lr, counts, state", rates_, counts_, states_); }

void Optimizer::set_lr(double lr) {
  for (size_t group = 0; group < rates_.size(); ++group) set_lr(lr, group);
}

void Optimizer::set_lr(double lr, size_t group) {
  require_below("optimiser", "lr", lr);
  const Tensor& rate = rate_of("set_lr", rates_, group);
  const UOp value = number(lr, rate.dtype(), device_of(graph_of(rate)));
  if (current_trace_id() != 0) return rebind(rate, value);
  const auto lock = lock_cells();
  Access::state(rate)->value = value;
}

Tensor Optimizer::lr(size_t group) const {
  const Tensor& rate = rate_of("lr", rates_, group);
  if (!step_options_.schedule) return rate.clone();
  const Tensor factor = step_options_.schedule(steps().cast(rate.dtype()));
  if (factor.rank() != 0) fail<ShapeError>("schedule: it must give a scalar, not {}", shape_text(graph_of(factor)));
  return rate * factor.to(rate.device());
}

Tensor Optimizer::steps() const { return counts_[0]; }

std::vector<Tensor> Optimizer::gradients(const Tensor& loss) const {
  std::vector<Tensor> found = detail::gradients("step", loss, parameters_);
  if (std::ranges::none_of(found, &Tensor::defined)) {
    throw Error("step: the loss depends on none of the optimiser's parameters");
  }
  return found;
}

void Optimizer::step(const Tensor& loss) { apply(gradients(loss), {loss}); }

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

void Optimizer::apply(std::vector<Tensor> gradients, const std::vector<Tensor>& computed_too) const {
  const Autocast full_precision(std::nullopt);
  for (size_t i = 0; i < gradients.size(); ++i) {
    const bool used = gradients[i].defined() && requires_grad(parameters_[i]);
    gradients[i] = used ? wide(gradients[i].detach()) : Tensor();
  }
  all_or_nothing([&] {
    if (step_options_.accumulation_steps > 1) {
      accumulate(gradients);
    } else {
      update_all(gradients, State(gradients.size()));
    }
    realize(computed_too);
  });
}

void Optimizer::accumulate(const std::vector<Tensor>& gradients) const {
  const State &kept = states_.at(sums), &arrived = states_.at(arrivals);
  const Tensor due = counts_[1] + 1 >= step_options_.accumulation_steps;
  State means(gradients.size()), conditions(gradients.size());
  for (size_t i = 0; i < gradients.size(); ++i) {
    if (!requires_grad(parameters_[i])) continue;
    const bool arrives = gradients[i].defined();
    const Tensor total = arrives ? kept[i] + gradients[i] : kept[i].clone();
    means[i] = total / step_options_.accumulation_steps;
    if (!arrives) conditions[i] = arrived[i].clone();
    arrived[i].assign(arrives ? ~due : arrived[i] & ~due);
    kept[i].assign(where(due, 0, total));
  }
  assign_if(due, [&] { update_all(means, conditions); });
  assign_if(~due, [&] { counts_.assign(counts_ + arange(2).to(counts_.device())); });
}

void Optimizer::update_all(std::vector<Tensor> gradients, const std::vector<Tensor>& conditions) const {
  if (step_options_.clip_grad_value) clip_grad_value(gradients, *step_options_.clip_grad_value);
  if (step_options_.clip_grad_norm) clip_grad_norm(gradients, *step_options_.clip_grad_norm);
  std::vector<Tensor> rates;
  for (size_t group = 0; group < rates_.size(); ++group) rates.push_back(lr(group));
  const Tensor step = steps() + 1;
  for (size_t i = 0; i < gradients.size(); ++i) {
    if (!gradients[i].defined()) continue;
    const Tensor &parameter = parameters_[i], &rate = rates[group_of_[i]], value = wide(parameter.detach());
    const Update given{i, value, gradients[i], rate.cast(value.dtype()), rate, step.cast(rate.dtype())};
    const auto update = [&] { parameter.assign(update_in_group(given, group_of_[i]).cast(parameter.dtype())); };
    conditions[i].defined() ? assign_if(conditions[i], update) : update();
  }
  counts_.assign(pad(step.unsqueeze(0), {{0, 1}}));
}

}  // namespace mind::optim
