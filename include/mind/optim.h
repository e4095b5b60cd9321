// Optimisers and schedules, with PyTorch's formulas and defaults. All that changes from step to step is in tensors, so
// they work under `jit`.
#pragma once

#include <functional>
#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "mind/model.h"
#include "mind/tensor.h"

namespace mind::optim {

/// From the number of steps taken, as a scalar in the device's widest float, to a factor of each group's learning rate.
using Schedule = std::function<Tensor(const Tensor& steps)>;

/// `factor` for so many steps, and then 1.
[[nodiscard]] Schedule constant_lr(double factor, int64_t steps);
/// Multiplies by `gamma` after every `step_size` steps.
[[nodiscard]] Schedule step_lr(int64_t step_size, double gamma = 0.1);
[[nodiscard]] Schedule exponential_lr(double gamma);
// These two reach their last factor after so many steps, and stay there.
[[nodiscard]] Schedule linear_lr(double start_factor, double end_factor, int64_t steps);
/// Half a wave, from 1.
[[nodiscard]] Schedule cosine_lr(int64_t steps, double end_factor = 0);
/// 1 / steps, 2 / steps and so on up to 1. After that `then` runs from its beginning, or the factor stays 1.
[[nodiscard]] Schedule warmup_lr(int64_t steps, Schedule then = {});

// These rebind the gradients, and skip undefined ones.
/// Scales them so that their joint norm is at most `max_norm`, and returns the norm that they had.
Tensor clip_grad_norm(std::vector<Tensor>& gradients, double max_norm, double norm_type = 2);
void clip_grad_value(std::vector<Tensor>& gradients, double clip_value);

/// What any optimiser does around its rule, in this order.
struct StepOptions {
  /// Only the last of every so many calls of `step` updates, with the mean of their gradients, and counts as a step.
  int64_t accumulation_steps = 1;
  std::optional<double> clip_grad_value = {}, clip_grad_norm = {};
  Schedule schedule = {};
};

/// Parameters with options of their own.
template <class Options>
struct Group {
  std::vector<Tensor> parameters;
  Options options = {};
};

/// What a rule has to go by, for one parameter.
struct Update {
  /// Among all of the optimiser's parameters.
  size_t position;
  /// In the parameter's type, or in f32 if that is narrower. `lr` is a scalar, to which the schedule has been applied.
  Tensor value, gradient, lr;
  /// Scalars in f64, or in f32 on a device without it.
  /// `step` counts the optimiser's steps, from 1, whether or not this parameter took part in them.
  Tensor lr_f64, step;
};

/// Any optimiser. To write one, derive from Rule.
class Optimizer {
 public:
  virtual ~Optimizer() = default;

  /// Computes the loss, its gradients and the update in one schedule. Parameters that are frozen, or that the loss
  /// doesn't depend on, stay as they are. If it throws, nothing has changed.
  void step(const Tensor& loss);
  /// One for each parameter; an undefined one leaves its parameter alone.
  void step(const std::vector<Tensor>& gradients);
  void step(std::initializer_list<Tensor> gradients) { step(std::vector<Tensor>(gradients)); }
  /// Those that `step(loss)` would take, to be looked at or changed first.
  [[nodiscard]] std::vector<Tensor> gradients(const Tensor& loss) const;

  // Of all groups, or of one. The schedule scales it. It takes effect in traced functions too, and compiles nothing.
  void set_lr(double lr);
  void set_lr(double lr, size_t group);
  /// That of the next step, with the schedule applied: a scalar in the device's widest float.
  [[nodiscard]] Tensor lr(size_t group = 0) const;
  /// How many were taken: an i64 scalar.
  [[nodiscard]] Tensor steps() const;

  const std::vector<Tensor>& parameters() const { return parameters_; }
  /// Lists its state as a model's, for checkpoints and for nn::to.
  void visit(nn::Visitor& visitor) const;

 private:
  template <class Options>
  friend class Rule;
  using State = std::vector<Tensor>;

  /// The options here are the learning rates.
  Optimizer(const std::vector<Group<double>>& groups, StepOptions options);
  Optimizer(const Optimizer&) = default;
  Optimizer(Optimizer&&) = default;
  Optimizer& operator=(const Optimizer&) = default;
  Optimizer& operator=(Optimizer&&) = default;

  /// Zeros if there is no function.
  State new_state(const std::string& name, const std::function<Tensor(const Tensor&, size_t group)>& initial);
  virtual Tensor update_in_group(const Update& given, size_t group) const = 0;

  void apply(std::vector<Tensor> gradients, const std::vector<Tensor>& computed_too) const;
  void accumulate(const std::vector<Tensor>& gradients) const;
  /// A parameter whose condition is defined is updated only if that is true.
  void update_all(std::vector<Tensor> gradients, const std::vector<Tensor>& conditions) const;

  StepOptions step_options_;
  std::vector<Tensor> parameters_, rates_;
  std::vector<size_t> group_of_;
  std::map<std::string, State> states_;
  /// The steps taken, and the calls accumulated since.
  Tensor counts_;
};

/// The base of an optimiser, whose `Options` have a member `lr`:
///
///   struct Signum : optim::Rule<SignumOptions> {
///     using Rule::Rule;
///     State mean = add_state("mean");
///     Tensor update(const optim::Update& u, const SignumOptions& options) const override {
///       mean[u.position].assign(lerp(u.gradient, mean[u.position], options.momentum));
///       return u.value - u.lr * sign(mean[u.position]);
///     }
///   };
template <class Options>
class Rule : public Optimizer {
 public:
  Rule(std::vector<Tensor> tensors, Options options = {}, StepOptions step_options = {})
      : Rule(std::vector{Group<Options>{std::move(tensors), std::move(options)}}, std::move(step_options)) {}
  Rule(const std::vector<Group<Options>>& groups, StepOptions step_options = {})
      : Optimizer(rates_of(groups), std::move(step_options)) {
    for (const Group<Options>& group : groups) group_options_.push_back(group.options);
  }

 protected:
  /// A tensor for each parameter, by its position.
  using State = std::vector<Tensor>;

  // Call these while constructing. The name is the state's in checkpoints.
  /// Zeros like each parameter's `Update::value`.
  State add_state(const std::string& name) { return new_state(name, {}); }
  /// What `initial` makes of that value: a tensor of any shape and type, or an undefined one if none is needed.
  State add_state(const std::string& name, const std::function<Tensor(const Tensor& value, const Options&)>& initial) {
    return new_state(name, [&](const Tensor& value, size_t group) { return initial(value, group_options_[group]); });
  }

  /// Assigns the parameter's state, and returns its new value. Under `jit` it runs only while tracing.
  virtual Tensor update(const Update& given, const Options& options) const = 0;

 private:
  static std::vector<Group<double>> rates_of(const std::vector<Group<Options>>& groups) {
    std::vector<Group<double>> rates;
    for (const Group<Options>& group : groups) rates.push_back({group.parameters, group.options.lr});
    return rates;
  }
  Tensor update_in_group(const Update& given, size_t group) const final { return update(given, group_options_[group]); }

  std::vector<Options> group_options_;
};

struct SGDOptions {
  double lr = 1e-3, momentum = 0, dampening = 0, weight_decay = 0;
  bool nesterov = false;
};

class SGD : public Rule<SGDOptions> {
 public:
  SGD(std::vector<Tensor> tensors, SGDOptions options = {}, StepOptions step_options = {});
  SGD(const std::vector<Group<SGDOptions>>& groups, StepOptions step_options = {});

 private:
  Tensor update(const Update& given, const SGDOptions& options) const override;

  State velocity_, started_;
};

struct AdamOptions {
  double lr = 1e-3, beta1 = 0.9, beta2 = 0.999, eps = 1e-8, weight_decay = 0;
  bool amsgrad = false;
};

struct AdamWOptions {
  double lr = 1e-3, beta1 = 0.9, beta2 = 0.999, eps = 1e-8, weight_decay = 1e-2;
  bool amsgrad = false;
};

template <class Options>
class BasicAdam : public Rule<Options> {
 public:
  BasicAdam(std::vector<Tensor> tensors, Options options = {}, StepOptions step_options = {});
  BasicAdam(const std::vector<Group<Options>>& groups, StepOptions step_options = {});

 private:
  Tensor update(const Update& given, const Options& options) const override;

  typename Rule<Options>::State mean_, mean_square_, greatest_, beta_powers_;
};
/// Adds the weight decay to the gradient.
using Adam = BasicAdam<AdamOptions>;
/// Decays the weights themselves.
using AdamW = BasicAdam<AdamWOptions>;

}  // namespace mind::optim
