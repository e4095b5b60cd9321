#include "mind/recurrent.h"

#include <utility>

#include "mind/layers.h"
#include "mind/modes.h"
#include "mind/movement.h"
#include "nn/check.h"
#include "nn/initial.h"

namespace mind::nn {
namespace {

/// h, and for an LSTM c.
using States = std::vector<Tensor>;

template <class Cell>
void initialise(const char* module, Cell& cell, int64_t gates, int64_t input_size, int64_t hidden, bool bias) {
  require_positive(module, "hidden_size", hidden);
  cell.weight_ih = default_parameter({gates * hidden, input_size}, hidden);
  cell.weight_hh = default_parameter({gates * hidden, hidden}, hidden);
  if (!bias) return;
  cell.bias_ih = default_parameter({gates * hidden}, hidden);
  cell.bias_hh = default_parameter({gates * hidden}, hidden);
}

// One step, from an input that has been projected.
States advance(const LSTMCell& cell, const Tensor& projected, const States& state) {
  const std::vector<Tensor> gate = (projected + linear(state[0], cell.weight_hh, cell.bias_hh)).chunk(4, -1);
  const Tensor c = sigmoid(gate[1]) * state[1] + sigmoid(gate[0]) * tanh(gate[2]);
  return {sigmoid(gate[3]) * tanh(c), c};
}

States advance(const GRUCell& cell, const Tensor& projected, const States& state) {
  const std::vector<Tensor> x = projected.chunk(3, -1), h = linear(state[0], cell.weight_hh, cell.bias_hh).chunk(3, -1);
  const Tensor candidate = tanh(x[2] + sigmoid(x[0] + h[0]) * h[2]);
  return {candidate + sigmoid(x[1] + h[1]) * (state[0] - candidate)};
}

void check_input(const char* module, const Tensor& x, const Tensor& weight_ih, int unbatched_rank) {
  if ((x.rank() != unbatched_rank && x.rank() != unbatched_rank + 1) || x.size(-1) != weight_ih.size(1)) {
    fail<ShapeError>("{}: the input must have {} or {} axes, the last of extent {}, not {}", module, unbatched_rank,
                     unbatched_rank + 1, printed(weight_ih.size(1)), printed(x.shape()));
  }
}

/// Checks the states that were given, and makes zeros of the others.
States starting(const char* module, States states, const Shape& shape, const Tensor& weight) {
  for (Tensor& state : states) {
    if (!state.defined()) state = zeros(shape, weight.dtype()).to(weight.device());
    if (state.shape() != shape) {
      fail<ShapeError>("{}: a state must be {}, not {}", module, printed(shape), printed(state.shape()));
    }
  }
  return states;
}

template <class Cell>
States run_step(const char* module, const Cell& cell, const Tensor& x, const States& states) {
  check_input(module, x, cell.weight_ih, 1);
  const Dim hidden = cell.weight_hh.size(1);
  const Shape shape = x.rank() == 1 ? Shape{hidden} : Shape{x.size(0), hidden};
  return advance(cell, linear(x, cell.weight_ih, cell.bias_ih), starting(module, states, shape, cell.weight_hh));
}

/// Returns h at each step of `x`, whose first axis is time, and leaves the last state in `state`.
template <class Cell>
Tensor run_sequence(const Cell& cell, const Tensor& x, bool backwards, States& state) {
  std::vector<Tensor> steps = linear(x, cell.weight_ih, cell.bias_ih).unbind();
  for (size_t i = 0; i < steps.size(); ++i) {
    Tensor& step = steps[backwards ? steps.size() - 1 - i : i];
    state = advance(cell, step, state);
    step = state[0];
  }
  return stack(steps);
}

int directions_of(const RecurrentOptions& options) { return options.bidirectional ? 2 : 1; }

/// The output, and the last states.
template <class Module>
std::pair<Tensor, States> run_layers(const char* name, const Module& module, const Tensor& input, const States& given) {
  const auto& [options, cells] = module;
  check_input(name, input, cells[0].weight_ih, 2);
  const bool batched = input.rank() == 3, swapped = batched && options.batch_first;
  Tensor x = swapped ? input.transpose(0, 1) : input;
  if (x.size(0).is_symbolic()) fail<TraceError>("{}: its steps are unrolled, so their number cannot be dynamic", name);
  require_positive(name, "the length", x.size(0).value());
  const Dim hidden = cells[0].weight_hh.size(1);
  const Shape shape = batched ? Shape{cells.size(), x.size(1), hidden} : Shape{cells.size(), hidden};
  const States first = starting(name, given, shape, cells[0].weight_hh);

  std::vector<std::vector<Tensor>> last(first.size());
  for (int64_t number = 0; number < std::ssize(cells);) {
    if (number > 0 && options.dropout > 0 && is_training()) x = dropout(x, options.dropout);
    std::vector<Tensor> outputs;
    for (int direction = 0; direction < directions_of(options); ++direction, ++number) {
      States state;
      for (const Tensor& all : first) state.push_back(all[number]);
      outputs.push_back(run_sequence(cells[number], x, direction == 1, state));
      for (size_t i = 0; i < state.size(); ++i) last[i].push_back(state[i]);
    }
    x = concat(outputs, -1);
  }
  States stacked;
  for (const std::vector<Tensor>& parts : last) stacked.push_back(stack(parts));
  return {swapped ? x.transpose(0, 1) : x, stacked};
}

template <class Cell>
std::vector<Cell> make_cells(const char* module, int64_t input_size, int64_t hidden, const RecurrentOptions& options) {
  require_positive(module, "num_layers", options.num_layers);
  require_probability(module, "dropout", options.dropout);
  const int directions = directions_of(options);
  std::vector<Cell> cells;
  for (int number = 0; number < options.num_layers * directions; ++number) {
    cells.emplace_back(number < directions ? input_size : directions * hidden, hidden, CellOptions{options.bias});
  }
  return cells;
}

template <class Module>
void visit_cells(const Module& module, Visitor& visitor) {
  const size_t directions = directions_of(module.options);
  for (size_t number = 0; number < module.cells.size(); ++number) {
    const std::string suffix = support::text("_l{}{}", number / directions, number % directions == 1 ? "_reverse" : "");
    const ModelView cell(module.cells[number]);
    for (const auto& [name, tensor] : cell.tensors()) visitor(name + suffix, tensor);
  }
}

}  // namespace

LSTMCell::LSTMCell(int64_t input_size, int64_t hidden_size, const CellOptions& options) {
  initialise("LSTM", *this, 4, input_size, hidden_size, options.bias);
}

LSTMCell::State LSTMCell::operator()(const Tensor& x, const State& state) const {
  const States next = run_step("LSTMCell", *this, x, {state.h, state.c});
  return {next[0], next[1]};
}

GRUCell::GRUCell(int64_t input_size, int64_t hidden_size, const CellOptions& options) {
  initialise("GRU", *this, 3, input_size, hidden_size, options.bias);
}

Tensor GRUCell::operator()(const Tensor& x, const Tensor& h) const { return run_step("GRUCell", *this, x, {h})[0]; }

LSTM::LSTM(int64_t input_size, int64_t hidden_size, const RecurrentOptions& settings)
    : options(settings), cells(make_cells<LSTMCell>("LSTM", input_size, hidden_size, options)) {}

LSTM::Result LSTM::operator()(const Tensor& x, const State& state) const {
  const auto [output, last] = run_layers("LSTM", *this, x, {state.h, state.c});
  return {output, {last[0], last[1]}};
}

void LSTM::visit(Visitor& visitor) const { visit_cells(*this, visitor); }

GRU::GRU(int64_t input_size, int64_t hidden_size, const RecurrentOptions& settings)
    : options(settings), cells(make_cells<GRUCell>("GRU", input_size, hidden_size, options)) {}

GRU::Result GRU::operator()(const Tensor& x, const Tensor& state) const {
  const auto [output, last] = run_layers("GRU", *this, x, {state});
  return {output, last[0]};
}

void GRU::visit(Visitor& visitor) const { visit_cells(*this, visitor); }

}  // namespace mind::nn
