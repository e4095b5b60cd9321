// Recurrent modules, with PyTorch's parameter names, order of gates and initialisation. An undefined state is zeros.
#pragma once

#include <vector>

#include "mind/model.h"
#include "mind/tensor.h"

namespace mind::nn {

struct CellOptions {
  bool bias = true;
};

/// One step of [batch, width] or [width].
struct LSTMCell {
  struct State {
    Tensor h, c;
  };
  LSTMCell(int64_t input_size, int64_t hidden_size, const CellOptions& options = {});
  [[nodiscard]] State operator()(const Tensor& x, const State& state = {}) const;

  Tensor weight_ih, weight_hh, bias_ih, bias_hh;
  MIND_MEMBERS(weight_ih, weight_hh, bias_ih, bias_hh);
};

struct GRUCell {
  GRUCell(int64_t input_size, int64_t hidden_size, const CellOptions& options = {});
  [[nodiscard]] Tensor operator()(const Tensor& x, const Tensor& h = {}) const;

  Tensor weight_ih, weight_hh, bias_ih, bias_hh;
  MIND_MEMBERS(weight_ih, weight_hh, bias_ih, bias_hh);
};

struct RecurrentOptions {
  int num_layers = 1;
  bool bias = true, batch_first = false;
  /// Between layers.
  double dropout = 0;
  bool bidirectional = false;
};

// These take [length, batch, width], [batch, length, width] if `batch_first`, or [length, width]. A state is
// [layers * directions, batch, hidden], and the cells are in its order.

struct LSTM {
  using State = LSTMCell::State;
  struct Result {
    Tensor output;
    State state;
  };
  LSTM(int64_t input_size, int64_t hidden_size, const RecurrentOptions& settings = {});
  [[nodiscard]] Result operator()(const Tensor& x, const State& state = {}) const;
  void visit(Visitor& visitor) const;

  RecurrentOptions options;
  std::vector<LSTMCell> cells;
};

struct GRU {
  struct Result {
    Tensor output, state;
  };
  GRU(int64_t input_size, int64_t hidden_size, const RecurrentOptions& settings = {});
  [[nodiscard]] Result operator()(const Tensor& x, const Tensor& state = {}) const;
  void visit(Visitor& visitor) const;

  RecurrentOptions options;
  std::vector<GRUCell> cells;
};

}  // namespace mind::nn
