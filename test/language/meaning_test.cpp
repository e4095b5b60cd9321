// What programs compute.
#include "language/programs.h"

namespace {

using namespace mind;
using namespace checks;

TEST_CASE("language: expressions") {
  const Runtime runtime(interpreter());
  const std::vector<std::pair<const char*, std::vector<double>>> cases = {
      {"1 + 2 * 3 - -4", {11}},
      {"(1 + 2) * 3 % 5", {4}},
      {"8 - 2 - 1", {5}},
      {"7 / 2", {3.5}},
      {"zeros([8 / 2]) + floor_div(-7, 2)", {-4, -4, -4, -4}},
      {"1 < 2 && !(2 <= 1) || false", {1}},
      {"tensor([[1.0, 2.0], [3.0, -4.0]]) * 2", {2, 4, 6, -8}},
      {"let a = tensor([1.0, 2.0]) mul_scalar(sub(add(a, a), 1), 0.5) == (a + a - 1) * 0.5", {1, 1}},
      {"let a: Tensor<f32, 2> = tensor([1, 2]) let b = a / 4", {0.25, 0.5}},
      {"let a = tensor([[1, 2], [3, 4]]); a[1][0] + a[-1].sum() + [10, 20][1]", {30}},
      {"tensor([[1, 2], [3, 4]]).sum(axis = 0)", {4, 6}},
      {"{ let a = 1 let b = { let a = 5 a * 2 } a + b }", {11}},
      {"{ let total = 0 for i in 1..5 { total += i * i } total }", {30}},
      {"{ let total = 1 for i in 3..3 { total = 0 } for n in [2, 5] { total *= n } total }", {10}},
      {"{ let (top, where) = topk(tensor([3.0, 9.0, 4.0]), 2) top + where }", {10, 6}},
      {"fn relu(x) { x * 10 } relu(tensor([-1])) // its own comes first", {-10}},
      {"fn forward() { twice(later) } fn twice(x) { x + x } let later = 4", {8}},
      {"fn less(a, b) { a - b } less(b = 1, a = 5)", {4}},
      {"/* a\n comment */ if 1 > 2 { 1 } else if 2 > 1 { 2 } else { 3 }", {2}},
      {"let\nx\n=\n2\nx\n*\n3", {6}},
      {"1e2 + 2.5E-1 + 1.", {101.25}},
  };
  for (const auto& each : cases) {
    INFO(std::string(each.first));
    CHECK(values(result_of(each.first)) == exactly(each.second));
  }
  CHECK(result_of("tensor([1, 2])").dtype() == i64);
  CHECK(result_of("let a: Tensor<f64, 1> = [0.1]").item<double>() == 0.1);
}

TEST_CASE("language: inputs at the top level, dynamic extents and several outputs") {
  const TensorProgram doubled = parse_source("let x: Tensor<f32, ?, 2> = input()\nlet y = x * 2 + ones([?, 1])");
  CHECK(printed(doubled.inputs().at(0)) == "x: f32[batch, 2]");
  CHECK(printed(doubled.outputs().at(0)) == "y: f32[batch, 2]");
  for (const int rows : {1, 3, 5}) CHECK(values(doubled({ones({rows, 2})})[0]) == values(full({rows, 2}, 3.0)));
  CHECK_THROWS_AS(doubled({ones({3, 3})}), ShapeError);

  const TensorProgram both = parse_source(R"(
    fn forward(a: Tensor<f32, ?n>, b: Tensor<f32, ?m>) -> (Tensor<f32, ?n, ?m>, Tensor<f32, 1>) {
      (outer(a, b), sum(a) / n)
    })");
  const std::vector<Tensor> results = both({tensor({1.0, 3.0}), tensor({1.0, 2.0, 4.0})});
  CHECK(values(results.at(0)) == exactly({1, 2, 4, 3, 6, 12}));
  CHECK(same_bits(results.at(1), tensor({2.0})));
}

TEST_CASE("language: parameters come from the weights, an initialiser, or the seed") {
  constexpr const char* text =
      "param a: Tensor<f32, 4, 4> param b: Tensor<f32, 4> param c: Tensor<f32, 2> = 0.5 "
      "param d = randn([3, 3]) fn forward() { a }";
  const auto weights = [&](uint64_t seed, const std::map<std::string, Tensor>& given = {}) {
    const Runtime runtime({.seed = seed, .cpu_backend = "interp"});
    std::map<std::string, std::vector<double>> all;
    const TensorProgram program = parse_source(text, {.weights = given});
    for (const auto& [name, weight] : program.weights()) all[name] = values(weight).all;
    return all;
  };
  auto first = weights(1);
  CHECK(first == weights(1));
  CHECK(first["a"] != weights(2)["a"]);
  CHECK(first["b"] == std::vector<double>(4, 0));
  CHECK(first["c"] == std::vector<double>(2, 0.5));
  first["a"].assign(16, 1);
  CHECK(first == weights(1, {{"a", ones({4, 4})}}));
  CHECK_FAILS(weights(1, {{"a", ones({4, 5})}}), FormatError, "the weights have 'a' as Tensor<f32, 4, 5>, not");
  CHECK_FAILS(weights(1, {{"e", ones({4})}}), FormatError, "'e', which is no parameter");
}

TEST_CASE("language: if runs only the branch that is taken") {
  const TensorProgram program = parse_source(R"(
    fn forward(x: Tensor<f32, 8, 8>, row: i64) {
      if row < 8 then matmul(softmax(matmul(x, x)), x) + x[row] else 0
    })");
  const Tensor x = sample_f32({8, 8}, 1), inside = tensor(3).realize(), outside = tensor(8).realize();
  CHECK(values(program({x, inside})[0]) == values(matmul(softmax(matmul(x, x), -1), x) + x[3]));
  CHECK(values(program({x, outside})[0]) == values(zeros({8, 8})));  // and no IndexError
  CHECK(launches_of([&] { program({x, outside}); }) < launches_of([&] { program({x, inside}); }));
}

TEST_CASE("language: every gradient is of the parameters as they were on entry") {
  const Runtime runtime(interpreter());
  const auto after = [](const std::string& body) {
    const TensorProgram step = parse_source("param a = 2.0 param b = 3.0 @grad fn forward() { " + body + " }");
    step({});
    return exactly({step.weights().at("a").item<double>(), step.weights().at("b").item<double>()});
  };
  CHECK(after("let loss = a * b for p in parameters { p -= grad(loss, p) }") == exactly({-1, 1}));
  CHECK(after("for p in parameters { p -= grad(a * b, p) }") == exactly({-1, 1}));
  CHECK(after("a = a - grad(a * b, a) let loss = a * b b = b - grad(loss, b)") == exactly({-1, 1}));
  CHECK(after("for p in [b] { p = p * 2 } a = b") == exactly({6, 6}));
  CHECK(after("if a > b { a = 0 } else { b = 0 }") == exactly({2, 0}));
  CHECK(after("let (da, db) = grad(a * a * b, [a, b]) a = da b = db") == exactly({12, 4}));
  CHECK(after("for p in parameters { p -= grad(a * a, p) }") == exactly({-2, 3}));

  const TensorProgram pair = parse_source("param a = 2.0 @grad fn forward() { let old = a a = a + 1; (old, a) }");
  pair({});
  CHECK(values(stack(pair({}))) == exactly({3, 4}));
}

TEST_CASE("language: dropout and batch_norm train only in a @grad function") {
  const Runtime runtime(interpreter());
  constexpr const char* text = R"(
    param mean: Tensor<f32, 1>  param variance: Tensor<f32, 1> = 1  param scale: Tensor<f32, 1> = 1
    fn forward(x: Tensor<f32, ?, 1>) { batch_norm(x, mean, variance, scale, training = training, momentum = 0.5) }
    fn thinned(x: Tensor<f32, 64>) { dropout(x, 0.5) }
    @grad fn thinned_to_train(x: Tensor<f32, 64>) { thinned(x) }
    @grad fn step(x: Tensor<f32, ?, 1>) {
      let loss = sum(square(forward(x)))
      for p in parameters { p -= 0.25 * grad(loss, p) }
    })";
  const Tensor x = tensor({{2.0}, {6.0}});
  CHECK(values(result_of(text, {x})) == near({2, 6}, 1e-4));
  const TensorProgram step = parse_source(text, {.function = "step"});
  step({x});
  CHECK(values(step.weights().at("mean")) == exactly({2}));
  CHECK(values(step.weights().at("variance")) == exactly({4.5}));
  CHECK(values(step.weights().at("scale")) == near({0}, 1e-4));
  CHECK(values(parse_source(text, {.function = "thinned"})({ones({64})})[0]) == values(ones({64})));
  const TensorProgram thinning = parse_source(text, {.function = "thinned_to_train"});
  const Tensor first = thinning({ones({64})})[0];
  CHECK(min(first).item<double>() == 0);
  CHECK(values(first) != values(thinning({ones({64})})[0]));
}

TEST_CASE("language: a file from Windows, with tabs and accents, is the same program") {
  const Runtime runtime(interpreter());
  std::string text = "\xef\xbb\xbf// modèle à l'été\r\n";
  for (const char letter : digits_program)
    text += letter == '\n' ? "\r\n" : letter == ' ' ? "\t" : std::string(1, letter);
  const TensorProgram clean = parse_source(digits_program);
  const Tensor x = sample_f32({3, 64}, 2);
  CHECK(same_bits(parse_source(text, {.weights = clean.weights()})({x})[0], clean({x})[0]));
}

TEST_CASE("language: train_program visits each example once an epoch, in an order that the seed decides") {
  const Runtime runtime(interpreter());
  const auto seen = [](const char* extent, const TrainingOptions& options) {
    const TensorProgram step = parse_source(std::string("param digits: i64 @grad fn step(x: Tensor<i64, ") + extent +
                                                ">, base: i64) { digits = digits * base + x[0] mean(cast(x, f32)) }",
                                            {.for_training = true});
    train_program(step, {{"x", arange(1, 8, 1, u8)}, {"base", tensor(10)}, {"unused", ones({2})}}, options);
    return std::to_string(step.weights().at("digits").item<int64_t>());
  };
  const std::string order = seen("?", {.epochs = 2, .batch_size = 1, .seed = 1});
  CHECK(std::ranges::is_permutation(order.substr(0, 7), std::string("1234567")));
  CHECK(std::ranges::is_permutation(order.substr(7), std::string("1234567")));
  CHECK(order.substr(0, 7) != order.substr(7));
  CHECK(order == seen("1", {.epochs = 2, .seed = 1}));
  CHECK(order != seen("1", {.epochs = 2, .seed = 2}));
  CHECK(seen("3", {}).size() == 2);  // a fixed batch leaves out the short one
  TrainingProgress last{};
  CHECK(seen("?", {.batch_size = 3, .progress = [&](const TrainingProgress& at) { last = at; }}).size() == 3);
  CHECK((last.epoch == 1 && last.step == 3 && last.steps_in_epoch == 3 && std::abs(last.loss - 4) < 1e-6));
  CHECK_FAILS(seen("3", {.batch_size = 2}), ShapeError, "takes batches of 3, not 2");
  CHECK_FAILS(seen("9", {}), Error, "7 examples don't make one batch");
  CHECK_FAILS(seen("?, 2", {}), ShapeError, "cannot be assigned");
}

}  // namespace
