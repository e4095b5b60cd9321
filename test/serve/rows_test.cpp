// The proof that a program keeps its rows apart.
#include "serve/graph/rows.h"

#include "network.h"
#include "tensor/access.h"
#include "tensor/checks.h"
#include "uop/tensors.h"

namespace {

using namespace mind;
using namespace checks;

using RowFunction = std::function<Tensor(const Tensor&)>;

std::string obstacle_of(const TensorProgram& program) {
  std::map<std::string, int64_t> bounds;
  for (const TensorSpec& input : program.inputs()) {
    for (const AxisSpec& axis : input.shape) {
      if (axis.is_dynamic()) bounds[axis.name] = 100;
    }
  }
  return serve::find_batching_obstacle(program, bounds).value_or("none");
}

TensorProgram of_rows(const RowFunction& function) { return {function, {{"x", f32, {"batch", 4, 6}}}}; }

/// The interpreter is the oracle: a batch gives what its rows do alone.
bool treats_rows_alike(const RowFunction& function) {
  const Evaluation evaluation;
  const Tensor x = sample_f32({3, 4, 6}, 1);
  std::vector<Tensor> alone;
  for (int row = 0; row < 3; ++row) alone.push_back(function(x.slice(0, row, row + 1)));
  return values(function(x)) == values(concat(alone));
}

Tensor positions_in(const Tensor& x, int extent) { return (abs(x) * 100).cast(i64) % extent; }

/// The bare operation: the public ones also use the extent, for negative indices.
Tensor at_first_row(uop::Op op, const Tensor& tensor) {
  const uop::UOp x = detail::graph_of(tensor), first = uop::filled(x.shape(), i64, 0);
  return detail::result("first row", op == uop::Op::Gather ? make(op, {x, first}, uop::Along{0})
                                                           : scatter(x, first, x, {0, uop::Update::add}));
}

/// Deals the three extents of `x` out to axes anew, turns those, works along one, and does so again.
Tensor shuffled_about(const Tensor& x, unsigned seed) {
  std::mt19937 random(seed);
  Tensor y = x;
  for (int step = 0; step < 2; ++step) {
    std::vector<Dim> extents(3, 1);
    for (const Dim& factor : x.shape()) {
      Dim& extent = extents[random() % 3];
      extent = extent * factor;
    }
    const int first = static_cast<int>(random() % 3), second = static_cast<int>(random() % 3);
    y = y.reshape(extents).transpose(first, second);
    const int axis = static_cast<int>(random() % 3);
    const std::array choices{y, y.flip(axis), cumsum(y, axis), y - max(y, axis, true), y + x.reshape(y.shape())};
    y = choices.at(random() % choices.size());
    if (random() % 4 != 0) y = y.transpose(first, second);
  }
  return y.reshape(x.shape());
}

TEST_CASE("rows: no random function is proved to keep its rows apart unless it does") {
  const Runtime runtime(interpreter());
  int proved = 0, mixing = 0;
  for (unsigned seed = 0; seed < 1000; ++seed) {
    const RowFunction function = [seed](const Tensor& x) { return shuffled_about(x, seed); };
    const bool is_proved = obstacle_of(of_rows(function)) == "none", is_apart = treats_rows_alike(function);
    if (is_proved) CHECK_MESSAGE(is_apart, "seed ", seed);
    proved += is_proved ? 1 : 0;
    mixing += is_apart ? 0 : 1;
  }
  CHECK((proved > 100 && mixing > 100));
}

TEST_CASE("rows: what works within each row is proved to") {
  const Runtime runtime(interpreter());
  const Tensor w = sample_f32({6, 6}, 2), filters = sample_f32({5, 4, 3}, 3);
  const std::map<std::string, RowFunction> functions = {
      {"elementwise", [&](const Tensor& x) { return gelu(x * w[0]) + 1; }},
      {"product", [&](const Tensor& x) { return matmul(x, w); }},
      {"product from the left", [&](const Tensor& x) { return matmul(w, x.transpose(1, 2)); }},
      {"product with itself", [](const Tensor& x) { return matmul(x, x.transpose(1, 2)); }},
      {"batch last", [&](const Tensor& x) { return matmul(w, x.transpose(0, 1)[0].transpose(0, 1)).transpose(0, 1); }},
      {"batch second",
       [&](const Tensor& x) {
         return linear(x.transpose(0, 1).reshape({-1, 6}), w, w[1]).reshape({4, -1, 6}).transpose(0, 1);
       }},
      {"more rows", [](const Tensor& x) { return x.reshape({-1, 3}); }},
      {"norms", [](const Tensor& x) { return softmax(layer_norm(x), 1) + group_norm(x, 2); }},
      {"batch norm", [](const Tensor& x) { return batch_norm(x, zeros({4}), ones({4})); }},
      {"dropout", [](const Tensor& x) { return nn::Dropout(0.5)(x); }},
      {"scans", [](const Tensor& x) { return cumsum(x.flip(2), 1) + argmax(x, 2, true); }},
      {"moves", [](const Tensor& x) { return pad(concat({x, roll(x, 1, 1)}, 2), {{0, 0}, {1, 2}, {0, 1}}); }},
      {"sort", [](const Tensor& x) { return topk(x, 3).values; }},
      {"convolution", [&](const Tensor& x) { return max_pool1d(conv1d(x, filters, {.padding = 1}), 2); }},
      {"Winograd's convolution",
       [](const Tensor& x) {
         return conv2d(x.reshape({-1, 1, 4, 6}), sample_f32({2, 1, 3, 3}, 5), {.padding = 1, .winograd = true});
       }},
      {"table", [&](const Tensor& x) { return take(w, positions_in(x, 6)); }},
      {"gather", [](const Tensor& x) { return gather(x, 2, positions_in(x, 6)); }},
      {"scatter", [](const Tensor& x) { return scatter_add(x, 1, positions_in(x, 4), x); }},
      {"cond on a weight",
       [&](const Tensor& x) { return cond(sum(w) > 0, [&] { return x * 2; }, [&] { return -x; }); }},
  };
  for (const auto& entry : functions) {
    INFO(entry.first);
    CHECK(obstacle_of(of_rows(entry.second)) == "none");
    CHECK(treats_rows_alike(entry.second));
  }
}

TEST_CASE("rows: what lets one row change another is refused, with the reason") {
  const Runtime runtime(interpreter());
  const Tensor table = sample_f32({100, 4, 6}, 4);
  const std::vector<std::pair<std::string, RowFunction>> functions = {
      {"Reduce reaches across", [](const Tensor& x) { return x - mean(x, 0, true); }},
      {"Reduce reaches across", [](const Tensor& x) { return x / max(x); }},
      {"Reduce reaches across", [](const Tensor& x) { return softmax(x, 0); }},
      {"Reduce reaches across",
       [](const Tensor& x) { return cond(sum(x) > sum(x * x) / 8, [&] { return x + sum(x); }, [&] { return x; }); }},
      {"reaches across", [](const Tensor& x) { return cumsum(x, 0); }},
      {"Slice reaches across", [](const Tensor& x) { return x.flip(0); }},
      {"Slice reaches across", [](const Tensor& x) { return x - x[0]; }},
      {"Slice reaches across", [&](const Tensor& x) { return x + table.slice(0, 0, x.size(0)); }},
      {"Slice reaches across", [&](const Tensor& x) { return x + table.slice(0, x.size(0) - 1, x.size(0)); }},
      {"Pad reaches across", [](const Tensor& x) { return pad(x, {{1, 0}, {0, 0}, {0, 0}}).slice(0, 0, x.size(0)); }},
      {"Concat reaches across", [](const Tensor& x) { return concat({x, -x}); }},
      {"extent of the batch", [](const Tensor& x) { return gather(x, 0, zeros(x.shape(), i64)); }},
      {"Gather reaches across", [](const Tensor& x) { return at_first_row(uop::Op::Gather, x); }},
      {"Scatter reaches across", [](const Tensor& x) { return at_first_row(uop::Op::Scatter, x); }},
      {"Contract reaches across",
       [](const Tensor& x) {
         const Tensor flat = x.reshape({-1, 24});
         return matmul(flat, matmul(flat.transpose(0, 1), flat));
       }},
      {"Contract reaches across",
       [](const Tensor& x) {
         const Tensor flat = x.reshape({-1, 24});
         return sum(matmul(flat, flat.transpose(0, 1)), 1);
       }},
      {"Reshape reaches across", [](const Tensor& x) { return x.transpose(0, 1).reshape(x.shape()); }},
      {"Reshape reaches across", [](const Tensor& x) { return x.reshape({4, -1, 6}).transpose(0, 1); }},
      {"Add reaches across", [](const Tensor& x) { return x.reshape({-1, 6}) + x.transpose(0, 1).reshape({-1, 6}); }},
      {"doesn't have the batch axis first", [](const Tensor& x) { return x.transpose(0, 1).reshape({-1, 6}); }},
      {"doesn't have the batch axis first", [](const Tensor& x) { return x.transpose(0, 1); }},
      {"extent of the batch", [](const Tensor& x) { return x / x.size(0); }},
      {"position along the batch", [](const Tensor& x) { return x + arange(x.size(0)).reshape({-1, 1, 1}); }},
      {"random numbers", [](const Tensor& x) { return x + rand({4, 6}); }},
  };
  for (size_t i = 0; i < functions.size(); ++i) {
    const std::string obstacle = obstacle_of(of_rows(functions[i].second));
    INFO("function ", i, ": ", obstacle);
    CHECK(obstacle.find(functions[i].first) != std::string::npos);
    CHECK(!treats_rows_alike(functions[i].second));
  }
}

TEST_CASE("rows: effects, unknown operations and inputs without the batch are obstacles") {
  const Runtime runtime({.device = "cpu"});
  const Tensor calls = zeros({});
  CHECK(obstacle_of(of_rows([&](const Tensor& x) {
          calls.assign(calls + 1);
          return x;
        })) == "the model assigns a tensor");
  const Kernel own = Kernel::c("own", "void own(float* y, const float* x) {}");
  CHECK(obstacle_of(of_rows([&](const Tensor& x) { return own({KernelOutput(x), x})[0]; })) ==
        "nothing is known of how the operation Foreign treats rows");

  const auto scale = [](const Tensor& x, const Tensor& y) { return x * y; };
  const std::string misfit = "the inputs don't all have one dynamic axis first, and only there";
  CHECK(obstacle_of({scale, {{"x", f32, {"batch"}}, {"y", f32, {}}}}) == misfit);
  CHECK(obstacle_of({scale, {{"x", f32, {2, "n"}}, {"y", f32, {2, "n"}}}}) == misfit);
  CHECK(obstacle_of({scale, {{"x", f32, {"n", "n"}}, {"y", f32, {"n", 1}}}}) == misfit);
}

TEST_CASE("rows: the demo's network and an encoder of any length keep their rows apart") {
  CHECK(obstacle_of(Network().program()) == "none");
  const nn::Embedding words(50, 16);
  const nn::Linear mix(16, 16);
  for (const bool causal : {false, true}) {
    const auto encode = [&](const Tensor& ids, const Tensor& mask) {
      const Dim batch = ids.size(0), length = ids.size(1);
      const Tensor heads = rotary(mix(words(ids)).reshape({batch, length, 2, 8}).transpose(1, 2));
      const Tensor seen = attention(heads, heads, heads, {causal, mask.reshape({batch, 1, 1, length})});
      return mean(layer_norm(mix(seen.transpose(1, 2).reshape({batch, length, 16}))), 1);
    };
    CHECK(obstacle_of({encode, {{"ids", i64, {"batch", "length"}}, {"mask", bool_, {"batch", "length"}}}}) == "none");
  }
}

}  // namespace
