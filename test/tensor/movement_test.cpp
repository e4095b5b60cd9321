// Shapes and creation: what PyTorch's fixtures cannot say.
#include "tensor/checks.h"

using namespace mind;
using namespace checks;

namespace {

Tensor counting(const Shape& shape) { return arange(zeros(shape).numel(), f32).reshape(shape).realize(); }
uint64_t compiled() { return Runtime::current().stats().kernels_compiled; }

}  // namespace

TEST_CASE("movement: scalars and empty tensors keep PyTorch's shapes") {
  const Tensor scalar = tensor(2.0), empty = zeros({0, 3});
  CHECK(scalar.flatten().shape() == Shape{1});
  CHECK(scalar.unsqueeze(-1).shape() == Shape{1});
  CHECK(scalar.squeeze(0).movedim(0, -1).shape() == Shape{});
  CHECK(scalar.repeat({2, 3}).shape() == Shape{2, 3});
  CHECK(roll(scalar, 5).item<double>() == 2);
  CHECK(empty.flatten().shape() == Shape{0});
  CHECK(empty.split(2).size() == 1);
  CHECK(empty.chunk(3).size() == 3);
  CHECK(empty.unbind().empty());
  CHECK(empty.diagonal().shape() == Shape{0});
  CHECK(ones({2, 3}).diagonal(INT64_MIN).shape() == Shape{0});
  CHECK(ones({2, 3}).narrow(1, 3, 0).shape() == Shape{2, 0});
  CHECK(values(roll(empty, 1, 0)) == exactly({}));
  CHECK(values(diag(zeros({0}), 1)) == exactly({0}));
  CHECK(arange(3, 3).shape() == Shape{0});
  CHECK(linspace(0, 1, 0).shape() == Shape{0});
}

TEST_CASE("movement: mistakes throw at the call") {
  const Tensor x = zeros({2, 3});
  CHECK_FAILS(x.narrow(1, 2, 2), IndexError, "narrow: a length of 2 from 2 is out of range for axis 1 of [2, 3]");
  CHECK_FAILS(x.narrow(1, 0, -1), ShapeError, "narrow");
  CHECK_FAILS(x.select(1, -4), IndexError, "select: index -4 is out of range for axis 1 of [2, 3]");
  CHECK_FAILS(x.select(1, INT64_MAX), IndexError, "select");
  CHECK_FAILS(x.unsqueeze(3), ShapeError, "unsqueeze: a new axis of [2, 3] must be from -3 to 2, not 3");
  CHECK_FAILS(x.flatten(1, 0), ShapeError, "flatten: axis 1 comes after axis 0");
  CHECK_FAILS(x.unflatten(1, {2, -1}), ShapeError, "unflatten: axis 1 of [2, 3] has 3 elements");
  CHECK_FAILS(x.repeat({2}), ShapeError, "repeat: needs a count for each axis of [2, 3]");
  CHECK_FAILS(x.repeat({int64_t{1} << 55, 1}), ShapeError, "too many elements");
  CHECK_FAILS(x.unfold(0, 3, 1), ShapeError, "unfold: a window of 3 doesn't fit");
  CHECK_FAILS(x.unfold(0, 1, 0), ShapeError, "unfold: the step must be positive");
  CHECK_FAILS(x.diagonal(0, 1, -1), ShapeError, "named twice");
  CHECK_FAILS(x.split(0), ShapeError, "split: the size must be positive");
  CHECK_FAILS(x.split({1, 1}, 1), ShapeError, "split: the sizes add up to 2, but axis 1 of [2, 3] has 3");
  CHECK_FAILS(x.chunk(0), ShapeError, "chunk: the count must be positive");
  CHECK_FAILS(x.bitcast(f64), DTypeError, "bitcast: f32 and f64 differ in size");
  CHECK_FAILS(x.cast(u8).bitcast(bool_), DTypeError, "not every byte is a bool");
  CHECK_FAILS(stack({}), ShapeError, "stack: needs at least one tensor");
  CHECK_FAILS(stack({x, x[0]}), ShapeError, "stack: shapes differ, [2, 3] != [3]");
  CHECK_FAILS(pad(x, {{2, 0}, {0, 0}}, PadMode::reflect), ShapeError, "needs an extent of at least 3");
  CHECK_FAILS(pad(x, {{0, 3}, {0, 0}}, PadMode::circular), ShapeError, "needs an extent of at least 3");
  CHECK_FAILS(pad(zeros({0}), {{1, 0}}, PadMode::replicate), ShapeError, "needs an extent of at least 1");
  CHECK_FAILS(roll(x, {1, 2}, 0), ShapeError, "roll: needs a shift for each axis");
  CHECK_FAILS(tril(x[0]), ShapeError, "tril: needs a matrix");
  CHECK_FAILS(diag(zeros({2, 2, 2})), ShapeError, "diag: needs a vector or a matrix");
  CHECK_FAILS(meshgrid({x}), ShapeError, "meshgrid: needs vectors");
  CHECK_FAILS(broadcast_tensors({x, zeros({2})}), ShapeError, "broadcast_tensors: cannot broadcast");
  CHECK_FAILS(pixel_shuffle(zeros({6, 1, 1}), 2), ShapeError, "pixel_shuffle: an extent of 6 is no multiple of 4");
  CHECK_FAILS(arange(0, 5, 0), ShapeError, "arange: steps of 0");
  CHECK_FAILS(arange(5, 0), ShapeError, "arange: steps of 1 don't lead from 5 to 0");
  CHECK_FAILS(arange(0, inf), ShapeError, "arange");
  CHECK_FAILS(arange(0, 1, not_a_number), ShapeError, "arange");
  CHECK_FAILS(arange(0, 1, 0.5, i32), DTypeError, "make floats");
  CHECK_FAILS(one_hot(x, 3), DTypeError, "one_hot: labels must be integers");
}

BACKEND_TEST("movement: a label that has no class is a fault") {
  CHECK_FAILS(values(one_hot(tensor({0, 3}), 3)), IndexError, "one_hot: a label is out of range");
  CHECK_FAILS(values(one_hot(tensor({0, -1}), 3)), IndexError, "one_hot: a label is out of range");
}

BACKEND_TEST("movement: bitcast keeps the bits, and passes no gradient") {
  CHECK(values(tensor({1.0, -0.0}).bitcast(i32)) == exactly({0x3f800000, INT32_MIN}));
  CHECK(values(tensor({true, false}).bitcast(i8)) == exactly({1, 0}));
  const Tensor half = param(tensor({2.0, -1.875}).cast(f16));
  CHECK(values(half.bitcast(bf16)) == exactly({2, -1}));  // 0x4000 and 0xbf80
  CHECK_FALSE(requires_grad(half.bitcast(bf16)));
  CHECK_FALSE(requires_grad(half.bitcast(f16)));
}

TEST_CASE("movement: masks select, so what they hide may be infinite") {
  CHECK(values(tril(full({2, 2}, inf))) == exactly({inf, 0, inf, inf}));
  CHECK(values(diag(tensor({not_a_number, -inf}))) == exactly({not_a_number, 0, 0, -inf}));
  CHECK(values(triu(ones({2, 2}), INT64_MIN)) == exactly({1, 1, 1, 1}));
}

TEST_CASE("movement: hundreds of tensors stack and come apart again") {
  std::vector<Tensor> rows;
  std::vector<double> expected;
  for (int i = 0; i < 1024; i += 2) {
    rows.push_back(param(tensor({1.0 * i, i + 1.0})));
    expected.insert(expected.end(), {1.0 * i, i + 1.0});
  }
  const Tensor whole = stack(rows);
  CHECK(values(whole) == exactly(expected));
  CHECK(values(whole.unbind()[300]) == exactly({600, 601}));
  CHECK(values(grad(sum(whole * whole), rows[300])) == exactly({1200, 1202}));
}

TEST_CASE("movement: a new shift, diagonal or start compiles nothing") {
  const Tensor x = counting({3, 3});
  const auto run = [&](int i) { return values(tril(roll(x, i, 1), i - 1) + arange(i, i + 3)); };
  CHECK(run(1) == exactly({3, 2, 3, 6, 5, 3, 9, 8, 10}));
  const uint64_t before = compiled();
  CHECK(run(2) == exactly({3, 5, 4, 6, 8, 7, 9, 11, 10}));
  CHECK(compiled() == before);
}

TEST_CASE("movement: symbolic extents give what plain ones do") {
  const auto function = [](const Tensor& x) {
    const Dim n = x.size(0);
    const std::vector<Tensor> parts{x.narrow(0, 1, n - 1),
                                    x.select(0, -1),
                                    x.repeat({2, 1}).chunk(2)[1],
                                    x.split({n - 1, 1})[0],
                                    x.unfold(0, 2, 2),
                                    x.diagonal(-1),
                                    roll(x, 7, 0),
                                    tril(x, n - 4) + ones_like(x),
                                    pad(x, {{1, 1}, {0, 0}}, PadMode::reflect),
                                    repeat_interleave(x, 2, 0),
                                    diag(x.select(1, 0), 1) + eye(n + 1),
                                    linspace(0, 1, n) + arange(n, 0, -1)};
    std::vector<Tensor> flat;
    for (const Tensor& part : parts) flat.push_back(part.flatten());
    return flat;
  };
  const Runtime runtime(interpreter());
  const auto traced = jit(function, {.dynamic = {{.max = 9, .min = 2}}});
  for (const int n : {2, 5, 9}) {
    const Tensor x = counting({n, 3});
    CHECK(values(concat(traced(x))) == values(concat(function(x))));
  }
  const auto in_trace = [](auto body) { return jit(body, {.dynamic = {{.max = 9}}})(zeros({4})); };
  CHECK_FAILS(in_trace([](const Tensor& x) { return x.unbind(); }), TraceError, "unbind: the number of parts");
  CHECK_FAILS(in_trace([](const Tensor& x) { return x.chunk(2); }), TraceError, "may not divide into 2 equal parts");
  CHECK_FAILS(in_trace([](const Tensor& x) { return x.select(0, 2); }), IndexError, "index 2 may be out of range");
  CHECK(values(in_trace([](const Tensor& x) { return x.narrow(0, 1, 3) + 1; })) == exactly({1, 1, 1}));
  CHECK_FAILS(values(in_trace([](const Tensor& x) { return x.narrow(0, 2, 3); })), IndexError, "narrow");
}
