// Recurrent layers. Their steps are unrolled, and share kernels.
#include <algorithm>
#include <array>

#include "mind/activations.h"
#include "mind/elementwise.h"
#include "mind/layers.h"
#include "mind/movement.h"
#include "onnx/operators/common.h"
#include "onnx/operators/tables.h"
#include "support/environment.h"
#include "support/source.h"

namespace mind::onnx {
namespace {

struct Activation {
  std::string_view name;
  Tensor (*function)(const Tensor& x, double alpha, double beta);
  /// The defaults of those that it takes.
  std::optional<double> alpha = {}, beta = {};

  Tensor operator()(const Tensor& x) const { return function(x, alpha.value_or(0), beta.value_or(0)); }
};

constexpr auto known_activations = std::to_array<Activation>({
    {"Affine", [](const Tensor& x, double alpha, double beta) { return x * alpha + beta; }, 1, 0},
    {"Elu", [](const Tensor& x, double alpha, double) { return elu(x, alpha); }, 1},
    {"HardSigmoid", [](const Tensor& x, double alpha, double beta) { return clamp(x * alpha + beta, 0, 1); }, 0.2, 0.5},
    {"LeakyRelu", [](const Tensor& x, double alpha, double) { return leaky_relu(x, alpha); }, 0.01},
    {"Relu", [](const Tensor& x, double, double) { return relu(x); }},
    {"ScaledTanh", [](const Tensor& x, double alpha, double beta) { return tanh(x * beta) * alpha; }, 1, 1},
    {"Sigmoid", [](const Tensor& x, double, double) { return sigmoid(x); }},
    {"Softplus", [](const Tensor& x, double, double) { return softplus(x); }},
    {"Softsign", [](const Tensor& x, double, double) { return softsign(x); }},
    {"Tanh", [](const Tensor& x, double, double) { return tanh(x); }},
    {"ThresholdedRelu", [](const Tensor& x, double alpha, double) { return where(x > alpha, x, 0); }, 1},
});

/// Those of one direction. The node's alphas and betas go, in turn, to the functions that take them.
std::vector<Activation> activations_of(const Call& call, const std::vector<std::string>& defaults, int direction) {
  const auto names = call.attribute("activations", std::optional(defaults));
  auto alphas = call.attribute<std::vector<double>>("activation_alpha", std::vector<double>());
  auto betas = call.attribute<std::vector<double>>("activation_beta", std::vector<double>());
  const auto take_next = [](std::vector<double>& given, std::optional<double>& setting) {
    if (!setting || given.empty()) return;
    setting = given.front();
    given.erase(given.begin());
  };
  const size_t first = call.has_attribute("activations") ? direction * defaults.size() : 0;
  std::vector<Activation> all;
  while (all.size() < first + defaults.size()) {
    const std::string& name = names.at(all.size());
    const auto lower_name = [](const Activation& known) { return support::lowercase(known.name); };
    const auto found = std::ranges::find(known_activations, support::lowercase(name), lower_name);
    if (found == known_activations.end()) call.refuse("{} is no activation", support::quote(name));
    take_next(alphas, all.emplace_back(*found).alpha);
    take_next(betas, all.back().beta);
  }
  return {all.begin() + static_cast<int64_t>(first), all.end()};
}

/// h, and for an LSTM c.
using CellState = std::vector<Tensor>;

/// One direction of a layer.
struct RecurrentCell {
  const Call& call;
  Tensor weight, bias, peepholes;
  std::vector<Activation> activations;

  Tensor activated(int function, const Tensor& x) const {
    return activations[function](call.has_attribute("clip") ? clamp(x, -call.real("clip"), call.real("clip")) : x);
  }
};

// `x` is already multiplied by its weight.

CellState plain_step(const RecurrentCell& cell, const Tensor& x, const CellState& state) {
  return {cell.activated(0, x + linear(state[0], cell.weight, cell.bias))};
}

CellState gated_step(const RecurrentCell& cell, const Tensor& x, const CellState& state) {
  const Tensor& h = state[0];
  const Dim width = h.size(1);
  const auto gates = [&](const Tensor& from, int first, int count) {
    const auto part = [&](const Tensor& all) { return all.narrow(0, first * width, count * width); };
    return linear(from, part(cell.weight), cell.bias.defined() ? part(cell.bias) : Tensor());
  };
  const auto gate = [&](const Tensor& all, int number) { return all.narrow(1, number * width, width); };
  const bool resets_last = cell.call.flag("linear_before_reset");
  const Tensor recurrent = gates(h, 0, resets_last ? 3 : 2);
  const Tensor update = cell.activated(0, gate(x, 0) + gate(recurrent, 0));
  const Tensor reset = cell.activated(0, gate(x, 1) + gate(recurrent, 1));
  const Tensor next =
      cell.activated(1, gate(x, 2) + (resets_last ? reset * gate(recurrent, 2) : gates(reset * h, 2, 1)));
  return {(1 - update) * next + update * h};
}

CellState memory_step(const RecurrentCell& cell, const Tensor& x, const CellState& state) {
  const Tensor sums = (x + linear(state[0], cell.weight, cell.bias)).unflatten(1, {4, state[0].size(1)});
  const auto gate = [&](int number, const Tensor& c) {
    const Tensor own = sums.select(1, number);
    return cell.activated(0, cell.peepholes.defined() ? own + cell.peepholes[number] * c : own);
  };
  const Tensor input = gate(0, state[1]), forget = cell.call.flag("input_forget") ? 1 - input : gate(2, state[1]);
  const Tensor c = forget * state[1] + input * cell.activated(1, sums.select(1, 3));
  return {gate(1, c) * cell.activations[2](c), c};
}

struct CellKind {
  int gates, states;
  std::vector<std::string> activations;
  CellState (*step)(const RecurrentCell&, const Tensor&, const CellState&);
};

/// h at each step as [steps, batch, hidden], and then the last states. A row's state stands still past its length.
std::vector<Tensor> run_direction(const Call& call, const CellKind& kind, int direction, bool is_backward) {
  const bool is_batch_first = call.flag("layout");
  const Tensor x = is_batch_first ? call[0].transpose(0, 1) : call[0];
  const Dim hidden = call[2].size(2);
  const auto own = [&](int input, const Shape& shape) { return call[input][direction].reshape(shape); };
  const auto bias = [&](int half) { return call.has(3) ? own(3, {2, kind.gates * hidden})[half] : Tensor(); };
  const RecurrentCell cell{call, own(2, {kind.gates * hidden, hidden}), bias(1),
                           call.has(7) ? own(7, {3, hidden}) : Tensor(),
                           activations_of(call, kind.activations, direction)};
  CellState state(kind.states, zeros({x.size(1), hidden}, x.dtype()));
  for (int i = 0; i < kind.states; ++i) {
    if (call.has(5 + i)) state[i] = call[5 + i].select(is_batch_first ? 1 : 0, direction).expand(state[i].shape());
  }
  const Tensor projected = linear(x, own(1, {kind.gates * hidden, x.size(2)}), bias(0));
  std::vector<Tensor> steps(counted_steps(call, x.size(0), 16));
  for (int64_t count = 0; count < std::ssize(steps); ++count) {
    const int64_t step = is_backward ? std::ssize(steps) - 1 - count : count;
    const CellState next = kind.step(cell, projected[step], state);
    const Tensor is_live = call.has(4) ? call[4].reshape({x.size(1), 1}) > step : Tensor();
    for (int i = 0; i < kind.states; ++i) state[i] = is_live.defined() ? where(is_live, next[i], state[i]) : next[i];
    steps[step] = is_live.defined() ? where(is_live, state[0], 0) : state[0];
  }
  state.insert(state.begin(), steps.empty() ? zeros({0, x.size(1), hidden}, x.dtype()) : stack(steps));
  return state;
}

Outputs recurrent_layer(const Call& call, const CellKind& kind) {
  const std::string direction = one_of(call, "direction", {"forward", "reverse", "bidirectional"});
  const int directions = direction == "bidirectional" ? 2 : 1;
  input_of_rank(call, 0, 3);
  if (input_of_rank(call, 2, 3).size(0) != directions) throw ShapeError("its weights don't fit its directions");
  std::vector<std::vector<Tensor>> results(1 + kind.states);
  for (int i = 0; i < directions; ++i) {
    const std::vector<Tensor> own = run_direction(call, kind, i, i == 1 || direction == "reverse");
    for (size_t output = 0; output < own.size(); ++output) results[output].push_back(own[output]);
  }
  Outputs outputs;
  for (const std::vector<Tensor>& parts : results) {
    const Tensor joined = stack(parts, -3);
    outputs.emplace_back(call.flag("layout") ? joined.movedim(-2, 0) : joined);
  }
  return outputs;
}

constexpr auto recurrent_table = std::to_array<Operator>({
    {"GRU", [](const Call& call) { return recurrent_layer(call, {3, 1, {"Sigmoid", "Tanh"}, gated_step}); }},
    {"LSTM", [](const Call& call) { return recurrent_layer(call, {4, 2, {"Sigmoid", "Tanh", "Tanh"}, memory_step}); }},
    {"RNN", [](const Call& call) { return recurrent_layer(call, {1, 1, {"Tanh"}, plain_step}); }},
});

}  // namespace

Operators recurrent_operators() { return recurrent_table; }

}  // namespace mind::onnx
