// What any traced function becomes, in any type; its weights and dynamic axes; and the files.
#include <set>

#include "onnx/exported.h"
#include "property/program.h"
#include "support/format.h"
#include "tensor/access.h"

namespace exported {
namespace {

using namespace mind;
using checks::inf;
using checks::printed;
using checks::sample_f32;

/// Each pair of some awkward values of the type, as two rows.
Tensor pairs_of(DType dtype) {
  const Tensor reals =
      tensor<double>({0, -0.0, 1, -1, 0.3, -0.75, 2.5, -7, 1e-9, 8, 60, inf, -inf, checks::not_a_number});
  const int bits = static_cast<int>(element_size(dtype)) * 8;
  const auto top = static_cast<int64_t>(~uint64_t{0} >> (65 - bits));
  const Tensor integers = tensor<int64_t>({0, 1, -1, 2, 3, -4, 7, -9, bits - 1, bits, top, top - 2, -top - 1});
  const Tensor values = (dtype >= f8e4m3 ? reals : integers).cast(dtype);
  return stack(meshgrid({values, values})).flatten(1);
}

TEST_CASE("export: functions of floats, at their edges too") {
  const Runtime runtime(checks::interpreter());
  const auto functions = [](const Tensor& pairs) {
    const Tensor x = pairs[0], y = pairs[1];
    return Tensors{-x,
                   abs(x),
                   floor(x),
                   ceil(x),
                   round(x),
                   sqrt(x),
                   exp(x),
                   exp2(x),
                   expm1(x),
                   log(x),
                   log2(x),
                   log10(x),
                   log1p(x),
                   sin(x),
                   cos(x),
                   tan(x),
                   asin(x),
                   acos(x),
                   atan(x),
                   sinh(x),
                   cosh(x),
                   tanh(x),
                   asinh(x),
                   acosh(x),
                   atanh(x),
                   erf(nan_to_num(x)),
                   erfc(x),
                   gelu(x / 100),
                   x / y,
                   pow(x, y),
                   atan2(x, y),
                   hypot(x, y),
                   fmod(x, y),
                   maximum(x, y),
                   minimum(x, y),
                   x % y,
                   x <= y,
                   isnan(x),
                   isinf(x),
                   signbit(x),
                   floor_div(x, y),
                   copysign(x, y)};
  };
  for (const DType dtype : {f32, f64, f16, bf16}) {
    const double tolerance = dtype == f64 ? 1e-13 : dtype == f32 ? 2e-6 : 0x1p-7;
    check_round_trip("floats_" + printed(dtype), program_of(functions, {2, "n"}, dtype), {pairs_of(dtype)}, tolerance);
  }
}

TEST_CASE("export: integers wrap, round down and divide by zero as they do here") {
  const Runtime runtime(checks::interpreter());
  const auto functions = [](const Tensor& pairs) {
    const Tensor x = pairs[0], y = pairs[1];
    return Tensors{-x,
                   ~x,
                   abs(x),
                   x + y,
                   x - y,
                   x * y,
                   x & y,
                   x | y,
                   x ^ y,
                   x < y,
                   x == y,
                   x % y,
                   x % 5,
                   floor_div(x, y),
                   floor_div(x, 4),
                   fmod(x, y),
                   pow(x, y & 7),
                   maximum(x, y),
                   relu(x),
                   clamp(x, 1, 5),
                   bitwise_left_shift(x, y),
                   bitwise_right_shift(x, y),
                   max(pairs, 0),
                   argmin(pairs, 0),
                   sum(pairs, 0),
                   prod(pairs, 0),
                   cumsum(x, 0),
                   argsort(x),
                   matmul(pairs, pairs.transpose(0, 1))};
  };
  for (const DType dtype : {i8, i16, i32, i64, u8, u16, u32, u64}) {
    check_round_trip("integers_" + printed(dtype), program_of(functions, {2, 169}, dtype), {pairs_of(dtype)});
  }
}

TEST_CASE("export: every type moves, converts and shows its bits") {
  const Runtime runtime(checks::interpreter());
  const auto functions = [](const Tensor& pairs) {
    const Tensor x = pairs[0], chosen = arange(x.size(0)) % 3;
    Tensors results{pairs.transpose(0, 1),
                    pad(x, {{1, 2}}, 1),
                    where(chosen == 1, x, pairs[1]),
                    take(pairs, chosen % 2),
                    x.expand({2, -1}),
                    concat({x, x}),
                    any(pairs, 0),
                    all(pairs, 0),
                    x < pairs[1],
                    scatter(x, 0, chosen, x.flip(0))};
    for (const DType dtype : files::all_dtypes()) {
      // ONNX Runtime 1.24 makes NaN of what rounds up to this type's infinity.
      results.push_back((dtype == f8e5m2 && x.dtype() == u16 ? floor_div(x, 2) : x).cast(dtype));
      const bool fits = dtype != bool_ && element_size(dtype) == element_size(x.dtype());
      if (fits) results.push_back(masked_fill(x, isnan(x), 0).bitcast(dtype));
    }
    return results;
  };
  for (const DType dtype : files::all_dtypes()) {
    check_round_trip("types_" + printed(dtype), program_of(functions, {2, "n"}, dtype), {pairs_of(dtype)}, 1e-300);
  }
}

TEST_CASE("export: positions come from ArgMax, TopK and Gather") {
  const Runtime runtime(checks::interpreter());
  const TensorProgram best([](const Tensor& x) { return argmax(x, 0); }, {{"x", f32, {"n", 3, "m"}}});
  CHECK(operators_of(best) == "ArgMax");
  check_at("argmax", best);
  const TensorProgram top([](const Tensor& x) { return topk(x, 2).indices; }, {{"x", f32, {"n", 5}}});
  CHECK(operators_of(top) == "TopK");
  check_at("top", top);
  const Tensor table = sample_f32({10, 3}, 1);
  const TensorProgram rows([&](const Tensor& x) { return embedding(x, table); }, {{"x", i64, {"n", "m"}}});
  CHECK(operators_of(rows) == "Gather");
  check_at("embedding", rows);
  const auto ranks = [](const Tensor& x) {
    return Tensors{argsort(floor(x), 0, {.descending = true}), searchsorted(sort(x[0]).values, x),
                   median(x, 1).indices};
  };
  check_at("ranks", program_of(ranks, {"n", 6}));
}

TEST_CASE("export: a cond is an If, whose branches hold what only they need") {
  const Runtime runtime(checks::interpreter());
  const auto branches = [](const Tensor& x) {
    const Tensor shared = exp(x);
    const auto inner = [&] { return cond(max(x) > 2, [&] { return cos(x); }, [&] { return x; }); };
    return cond(sum(x) > 0, [&] { return Tensors{sin(shared), inner()}; }, [&] { return Tensors{shared, -x}; });
  };
  const TensorProgram program = program_of(branches, {"n", 2});
  CHECK(operators_of(program) == "ReduceSum Less Exp If[Sin ReduceMax Less If[Cos][Identity]][Neg Identity]");
  check_round_trip("cond", program, {tensor({{1.0, 3.0}}), tensor({{1.0, 0.5}, {1.0, 1.0}}), tensor({{-1.0, 0.5}})});

  const auto slope = [&](const Tensor& x) {
    const NoGrad with_history(false);
    const Tensor input = param(x);
    return Tensors{grad(sum(branches(branches(input)[0])[1]), input)};
  };
  check_at("cond_gradient", program_of(slope, {"n", 2}));

  const Tensor flags = tensor({1, -2});
  const auto by_weight = [&](const Tensor& x) {
    return cond(sum(flags) > 0, [&] { return Tensors{sin(x)}; }, [&] { return Tensors{-x}; });
  };
  CHECK(operators_of(program_of(by_weight, {"n"})) == "Neg");
}

TEST_CASE("export: no bound reaches the model") {
  const Runtime runtime(checks::interpreter());
  const auto clamps = [](const Tensor& x) {
    return Tensors{x.slice(0, 0, 3), x.slice(0, -70'000, x.size(0)), x.slice(0, 0, x.size(0), 5), cumsum(floor(x), 0)};
  };
  check_at("clamps", TensorProgram(clamps, {{"x", f32, {"n"}}}, {.bounds = {{"n", 2}}}), {1, 4, 70'003});

  const auto halves = [](const Tensor& x) { return Tensors{x.slice(0, 0, x.size(0), 2)}; };
  CHECK(program_of(halves, {"n"}).outputs()[0].shape[0].is_dynamic());

  // The table ends the axis at 100. Up to there, the window must still be one.
  const Tensor table = sample_f32({100}, 1);
  const auto windowed = [&](const Tensor& x) {
    return Tensors{(x + table.slice(0, 0, x.size(1))).slice(1, 0, 98).slice(0, 0, 200)};
  };
  check_round_trip("table", program_of(windowed, {"n", "m"}), {sample_f32({1, 1}, 2), sample_f32({203, 100}, 3)});

  const auto blocks = [](const Tensor& x) {
    const NoGrad with_history(false);
    const Tensor q = param(x), y = attention(q, q, q, {.causal = true});
    return Tensors{y, grad(sum(y * y), q)};
  };
  check_at("blocks", program_of(blocks, {1, 1, "n", 2}), {1, 64, 131}, 2e-4);
}

TEST_CASE("export: inputs, outputs and weights keep their names, and a tied weight is stored once") {
  const Runtime runtime(checks::interpreter());
  const Tensor tied = sample_f32({10, 4}, 1), unnamed = sample_f32({4}, 2), clash = sample_f32({10}, 3);
  const auto function = [&](const Tensor& ids, const Tensor& /*unused*/) {
    const Tensor logits = linear(embedding(ids, tied) * unnamed, tied, clash);
    return Tensors{logits, logits, ids, concat({ids, ids}, 1)};
  };
  const TensorProgram program(function, {{"ids", i64, {"batch", "length"}}, {"Mul_0", u8, {3}}},
                              {.outputs = {"logits", "again", "ids", "both"},
                               .weights = {{"head", tied}, {"table", tied}, {"logits", clash}, {"idle", zeros({2})}}});
  const proto::Model model = model_of(program);
  std::set<std::string> names;
  for (const proto::Tensor& initializer : model.graph().initializer()) names.insert(initializer.name());
  CHECK(names == std::set<std::string>{"head", "constant0", "logits_0"});
  CHECK(operators_of(model.graph()) == "Gather Mul Transpose MatMul Add Concat Identity");
  CHECK(model.opset_import(0).version() == 20);
  CHECK(model_of(program).SerializeAsString() == model.SerializeAsString());

  const files::Scratch scratch;
  save_onnx(scratch / "a.onnx", program);
  const TensorProgram loaded = load_onnx(scratch / "a.onnx");
  CHECK(loaded.inputs() == program.inputs());
  CHECK(loaded.outputs()[0] == TensorSpec{"logits", f32, {"batch", "length", 10}});
  CHECK(loaded.outputs()[2] == program.inputs()[0]);
  CHECK(checks::values(loaded.weights().at("head")) == checks::values(tied));
  CHECK(operators_of(loaded) == operators_of(model.graph()));
}

TEST_CASE("export: external data lies beside the model") {
  const Runtime runtime(checks::interpreter());
  const Tensor first = sample_f32({30, 30}, 1), second = sample_f32({30, 30}, 2), x = sample_f32({2, 30}, 3);
  const TensorProgram program =
      program_of([&](const Tensor& v) { return Tensors{matmul(matmul(v, first), second)}; }, {"n", 30});
  const files::Scratch scratch;
  save_onnx(scratch / "a.onnx", program, {.external_data = true});
  CHECK(std::filesystem::file_size(scratch / "a.onnx") < 1000);
  CHECK(std::filesystem::file_size(scratch / "a.onnx.data") == 4096 + 3600);
  // Over the files that it was loaded from.
  save_onnx(scratch / "a.onnx", load_onnx(scratch / "a.onnx"), {.external_data = true});
  CHECK(checks::values(load_onnx(scratch / "a.onnx")({x})[0]) == checks::values(program({x})[0]));
  CHECK(scratch.file_count() == 2);
}

TEST_CASE("export: a random draw is new in each call") {
  const Runtime runtime(checks::interpreter());
  const files::Scratch scratch;
  save_onnx(scratch / "a.onnx", program_of([](const Tensor& x) { return Tensors{dropout(x, 0.25)}; }, {"n"}));
  const TensorProgram loaded = load_onnx(scratch / "a.onnx");
  const Tensor first = loaded({ones({1000})})[0], second = loaded({ones({1000})})[0];
  CHECK(!equal(first, second));
  CHECK(std::abs(mean((first == 0).cast(f32)).item<double>() - 0.25) < 0.06);
}

void add_one(float* value) { *value += 1; }

TEST_CASE("export: what ONNX cannot express is refused, and leaves the old file") {
  const Runtime runtime(checks::interpreter());
  const files::Scratch scratch;
  const std::filesystem::path path = scratch.write("a.onnx", "old");
  const Tensor total = zeros({3}).realize();
  const auto counts = [&](const Tensor& x) { return total.assign(total + x), x; };
  CHECK_FAILS(save_onnx(path, TensorProgram(counts, {{"x", f32, {3}}}, {.weights = {{"total", total}}})), TraceError,
              "assigns to 'total'");
  const Kernel kernel(add_one);
  const auto calls = [&](const Tensor& x) { return kernel({KernelOutput(x)}); };
  CHECK_FAILS(save_onnx(path, program_of(calls, {1})), TraceError, "cannot express the kernel");
  const auto negates = [](const Tensor& x) { return -x; };
  CHECK_FAILS(save_onnx(path, TensorProgram(negates, {{"x", f32, {3}}}, {.outputs = {"x"}})), Error, "names both");
  CHECK_FAILS(save_onnx(scratch / "absent/a.onnx", TensorProgram(negates, {{"x", f32, {3}}})), Error, "cannot write");
  CHECK(files::contents(path) == "old");
  CHECK(scratch.file_count() == 1);
}

TEST_CASE("export: a deep graph needs no deep stack") {
  const auto chain = [](Tensor x) {
    for (int step = 0; step < 20'000; ++step) x = sin(x);
    return x;
  };
  CHECK(model_of(TensorProgram(chain, {{"x", f32, {"n"}}})).graph().node_size() == 20'000);
}

TEST_CASE("export: random programs") {
  property::for_each_seed(40, [](uint64_t seed) {
    const Runtime runtime(checks::interpreter());
    static constexpr int64_t most = 40;
    std::string listing;
    const auto function = [&](const Tensor& x) {
      // Its choices depend on the bound, so there must be only one.
      if (detail::Access::extent(x.size(0)).bounds().max > most) throw ShapeError("too long");
      const NoGrad with_history(false);
      const property::Program program = property::random_program(seed, {x}, 2000, property::Steps::portable);
      listing = program.listing;
      return program.outputs;
    };
    const TensorProgram program(function, {{"x", f32, {"n", 3}}}, {.bounds = {{"n", most}}});
    INFO(listing);
    property::Random random(seed);
    Tensors inputs;
    for (const int64_t extent : {int64_t{1}, random.between(2, most)}) {
      inputs.push_back(property::random_tensor(random, {extent, 3}, f32));
    }
    check_round_trip(support::text("random_{}", seed), program, inputs, 1e-3);
  });
}

}  // namespace
}  // namespace exported
