// What PyTorch's fixtures cannot check: initialisation, modes, dynamic shapes and errors.
#include "tensor/checks.h"

using namespace mind;
using namespace checks;

namespace {

/// The deviation within 8%, which is over 3 standard errors for 1,000 values. Not within `bound`, if that is infinite.
void check_spread(const Tensor& x, double mean, double deviation, double bound) {
  const std::vector<double> all = values(x).all;
  double sum = 0, squares = 0, farthest = 0;
  for (const double value : all) {
    sum += value;
    squares += (value - mean) * (value - mean);
    farthest = std::max(farthest, std::abs(value - mean));
  }
  const auto count = static_cast<double>(all.size());
  CHECK(std::abs(sum / count - mean) < 4 * deviation / std::sqrt(count));
  CHECK(std::abs(std::sqrt(squares / count) / deviation - 1) < 0.08);
  CHECK((std::isinf(bound) ? farthest > 2.5 * deviation : farthest <= bound * 1.000001));
}

void check_uniform(const Tensor& x, double bound) { check_spread(x, 0, bound / std::sqrt(3), bound); }

}  // namespace

TEST_CASE("nn: modules start as PyTorch's do") {
  const Runtime runtime(interpreter());
  check_uniform(nn::Linear(64, 16).weight, 1. / 8);
  check_uniform(nn::Linear(4, 1000).bias, 1. / 2);
  check_uniform(nn::Conv2d(8, 32, 3, {.groups = 2}).weight, 1. / 6);
  check_uniform(nn::ConvTranspose1d(40, 8, 4, {.groups = 2}).weight, 1. / 4);
  check_uniform(nn::LSTM(20, 16).cells[0].weight_ih, 1. / 4);
  const nn::MultiheadAttention attention(24, 2);
  check_uniform(attention.in_proj_weight, 1. / 4);
  CHECK(values(sum(abs(attention.in_proj_bias)) + sum(abs(attention.out_proj.bias))) == exactly({0}));
  check_spread(nn::Embedding(100, 10).weight, 0, 1, inf);
  CHECK(values(nn::Embedding(3, 2, {.padding_idx = -1}).weight[2]) == exactly({0, 0}));
  const nn::BatchNorm norm(1);
  CHECK(values(concat({norm.weight, norm.bias, norm.running_mean, norm.running_var})) == exactly({1, 0, 0, 1}));
  CHECK(nn::state_dict(nn::InstanceNorm(2)).empty());
  CHECK(nn::state_dict(nn::LayerNorm(2, {.bias = false})).size() == 1);
}

TEST_CASE("nn: init draws from the distributions that it names") {
  const Runtime runtime(interpreter());
  namespace init = nn::init;
  const Tensor w = param(zeros({32, 8, 4}));  // fans of 32 and 128
  check_spread(init::uniform(w, 1, 3), 2, 1 / std::sqrt(3), 1);
  check_spread(init::normal(w, 1, 3), 1, 3, inf);
  check_uniform(init::xavier_uniform(w, 2), 2 * std::sqrt(6. / 160));
  check_spread(init::xavier_normal(w), 0, std::sqrt(2. / 160), inf);
  check_uniform(init::kaiming_uniform(w, {.a = std::sqrt(5)}), 1 / std::sqrt(32));
  check_spread(init::kaiming_normal(w, {.mode = init::FanMode::fan_out}), 0, 1. / 8, inf);
  check_spread(init::trunc_normal(w, {.std = 0.02}), 0, 0.02, inf);
  CHECK(requires_grad(w));
  CHECK(values(init::constant(zeros({2}, bf16), 1.5)) == exactly({1.5, 1.5}));

  manual_seed(3);
  const std::vector<double> drawn = values(rand({200}, widest_float())).all;
  manual_seed(3);
  std::vector<double> cumulative =
      values(init::trunc_normal(zeros({200}, widest_float()), {.mean = 1, .std = 2, .a = 0, .b = 9})).all;
  const auto below = [](double x) { return std::erf((x - 1) / 2 / std::sqrt(2)); };
  for (double& x : cumulative) x = (below(x) - below(0)) / (below(9) - below(0));
  CHECK(near(cumulative, is_approximate() ? 1e-5 : 1e-9) == exactly(drawn));

  CHECK_FAILS(init::xavier_uniform(zeros({3})), ShapeError, "at least 2 axes");
  CHECK_FAILS(init::normal(zeros({3}, i32)), DTypeError, "needs floats");
  CHECK_FAILS(init::trunc_normal(w, {.a = 1, .b = 0}), Error, "a <= b");
}

TEST_CASE("nn: one traced function trains and evaluates") {
  const Runtime runtime(interpreter());
  const nn::Sequential model{nn::BatchNorm(1, {.eps = 0, .momentum = 1}), nn::Dropout(1)};
  const auto run = jit([&](Tensor x) { return model(x); });
  const Tensor x = tensor({{1.}, {3.}, {5.}});
  CHECK(values(abs(run(x))) == exactly({0, 0, 0}));
  run(x);
  const Evaluation evaluation;
  CHECK(values(run(x + 2)) == near({0, 1, 2}));
  CHECK(model.at<nn::BatchNorm>(0).num_batches_tracked.item<int>() == 2);
  CHECK(values(nn::BatchNorm(1, {.eps = 0, .track_running_stats = false})(tensor({{1.}, {5.}}))) == near({-1, 1}));
}

TEST_CASE("nn: recurrent and attention modules drop out only when they train") {
  const Runtime runtime(interpreter());
  const nn::GRU gru(2, 2, {.num_layers = 2, .dropout = 0.5});
  const nn::MultiheadAttention attention(2, 1, {.dropout = 0.5});
  const Tensor x = sample_f32({4, 3, 2}, 1);
  CHECK(values(gru(x).output) != values(gru(x).output));
  CHECK(values(gru(x).state[0]) == values(gru(x).state[0]));
  CHECK(values(attention(x, x, x)) != values(attention(x, x, x)));
  const Evaluation evaluation;
  CHECK(values(gru(x).output) == values(gru(x).output));
  CHECK(values(attention(x, x, x)) == values(attention(x, x, x)));
}

TEST_CASE("nn: the forms of attention agree") {
  const Runtime runtime(interpreter());
  const nn::MultiheadAttention attention(4, 2);
  nn::init::normal(attention.in_proj_bias);
  const Tensor x = sample_f32({3, 2, 4}, 1), row = x.select(1, 1), future = triu(ones({3, 3}, bool_), 1);
  const Values expected = near(values(attention(x, x, x, {.attn_mask = future}).select(1, 1)).all);
  CHECK(values(attention(row, row, row, {.is_causal = true})) == expected);
  CHECK(values(attention(row, row.clone(), row, {.key_padding_mask = zeros({3}), .attn_mask = future})) == expected);
}

TEST_CASE("nn: a batch may be dynamic, and for attention a length too") {
  const Runtime runtime(interpreter());
  const nn::LSTM lstm(4, 2, {.batch_first = true, .bidirectional = true});
  const nn::MultiheadAttention attention(4, 2, {.batch_first = true});
  const auto recur = [&](Tensor x) { return lstm(x).output; };
  const auto attend = [&](Tensor x) { return attention(x, x, x, {.key_padding_mask = x.select(2, 0) * 2}); };
  const JitOptions both{.dynamic = {{.axis = 0, .max = 4}, {.axis = 1, .max = 4, .name = "length"}}};
  const Tensor x = sample_f32({3, 2, 4}, 1);
  CHECK(values(jit(recur, {.dynamic = {{.max = 4}}})(x)) == values(recur(x)));
  CHECK(values(jit(attend, both)(x)) == values(attend(x)));
  CHECK_FAILS(jit(recur, both)(x), TraceError, "unrolled");
}

TEST_CASE("nn: a Sequential numbers all of its layers, and nests") {
  const Runtime runtime(interpreter());
  nn::Sequential model{[](const Tensor& x) { return x * 2; }, nn::Sequential{mind::tanh, nn::Linear(1, 1)}};
  model.append(nn::RMSNorm(1));
  std::string names;
  for (const auto& [name, parameter] : nn::named_parameters(model)) names += name + " ";
  CHECK(names == "1.1.weight 1.1.bias 2.weight ");
  CHECK(model(ones({3, 1})).shape() == Shape{3, 1});
  CHECK_FAILS(model.at<nn::Linear>(2), Error, "another type");
  CHECK_FAILS(model.at<nn::Linear>(3), IndexError, "no layer 3");
}

TEST_CASE("nn: a batch norm loads without num_batches_tracked") {
  const nn::BatchNorm norm(2);
  nn::StateDict state = nn::state_dict(nn::BatchNorm(2));
  REQUIRE(state.erase("num_batches_tracked") == 1);
  CHECK(nn::load_state_dict(norm, state).missing_keys.empty());
}

TEST_CASE("nn: wrong sizes are refused") {
  CHECK_FAILS(nn::Conv2d(3, 4, 1, {.groups = 2}), ShapeError, "3, is no multiple of groups, 2");
  CHECK_FAILS(nn::Conv2d(3, 4, {1, 2, 3}), ShapeError, "one extent or 2");
  CHECK_FAILS(nn::Conv1d(3, 4, 0), ShapeError, "the kernel");
  CHECK_FAILS(nn::GroupNorm(0, 4), ShapeError, "groups");
  CHECK_FAILS(nn::Embedding(3, 2, {.padding_idx = 3}), IndexError, "padding_idx");
  CHECK_FAILS(nn::Dropout(1.5), Error, "from 0 to 1");
  CHECK_FAILS(nn::MultiheadAttention(5, 2), ShapeError, "no multiple of heads");
  CHECK_FAILS(nn::LSTM(2, 2, {.num_layers = 0}), ShapeError, "num_layers");
  const Tensor x = zeros({3, 1, 2});
  const nn::MultiheadAttention attention(2, 1);
  CHECK_FAILS(attention(x, x[0], x), ShapeError, "[3, 1, 2], [1, 2] and [3, 1, 2]");
  CHECK_FAILS(attention(x, x, x, {.key_padding_mask = zeros({3, 1})}), ShapeError, "must be [1, 3], not [3, 1]");
  CHECK_FAILS(attention(x, x, x, {.attn_mask = zeros({3, 3}, i64)}), DTypeError, "bools or floats");
  CHECK_FAILS(nn::GRU(3, 2)(x), ShapeError, "the last of extent 3");
  CHECK_FAILS(nn::GRU(2, 2)(x, zeros({1, 2})), ShapeError, "must be [1, 1, 2], not [1, 2]");
  CHECK_FAILS(nn::GRU(2, 2)(zeros({0, 2})), ShapeError, "the length");
}
