#include "tensor/checks.h"

using namespace mind;
using namespace checks;

namespace {

template <int64_t... extents>
Shaped<float, extents...> data(const Shape& shape = {extents...}) {
  return Shaped<float, extents...>(sample_f32(shape, 1));
}

/// A typed result checks its own shape when it is made, so these also hold the rules to what Tensors do.
template <class T, int64_t... extents, class Result>
bool is(const Result&) {
  return std::is_same_v<Result, Shaped<T, extents...>>;
}

template <class Result>
bool is_plain(const Result&) {
  return std::is_same_v<Result, Tensor>;
}

static_assert(std::is_convertible_v<Shaped<float, 3>, Tensor> && !std::is_convertible_v<Tensor, Shaped<float, 3>>);
static_assert(!std::is_assignable_v<Shaped<float, 3>&, Tensor>);
static_assert(!std::is_assignable_v<Shaped<float, 3>, Shaped<float, 3>>, "x[0] = y must not compile");

}  // namespace

TEST_CASE("Shaped: is checked when it is made, and wherever dyn meets a number") {
  using Batch = Shaped<float, dyn, 3>;
  using Pair = Shaped<float, 2, 3>;
  CHECK_FAILS(Batch(zeros({2, 4})), ShapeError, "Shaped: needs [dyn, 3], not [2, 4]");
  CHECK_FAILS(Batch(zeros({3})), ShapeError, "Shaped: needs [dyn, 3], not [3]");
  CHECK_FAILS(Batch(zeros({2, 3}, bf16)), DTypeError, "Shaped: needs f32, not bf16");
  Batch batch = data<2, 3>();
  const Pair pair = batch;
  batch = data<4, 3>();
  CHECK_FAILS(Pair(batch), ShapeError, "Shaped: needs [2, 3], not [4, 3]");
  CHECK_FAILS(batch + pair, ShapeError, "cannot broadcast [4, 3] with [2, 3]");
  CHECK_FAILS(matmul(pair, batch), ShapeError, "matmul: inner dimensions differ, 3 != 4");
  CHECK_FAILS((batch.reshape<2, 3>()), ShapeError, "reshape");
  CHECK_FAILS(batch.squeeze<0>(), ShapeError, "Shaped: needs [3], not [4, 3]");
  CHECK_FAILS(batch.assign(pair), ShapeError, "assign: shapes differ");
  CHECK_FAILS(batch += zeros({2, 4, 3}), ShapeError, "Shaped: needs [dyn, 3]");
  CHECK_FAILS(pair[0].assign(pair[1]), Error, "assign_slice");
}

TEST_CASE("Shaped: elementwise results broadcast and promote" * NEEDS_F64) {
  const auto x = data<dyn, 3>({2, 3});
  const auto counts = data<4, 1, 1>().cast<int32_t>();
  CHECK(is<float, 4, dyn, 3>(x * counts));
  CHECK(is<float, 2, 3>(x - data<2, 1>()));
  CHECK(is<float, dyn, 3>(2 / -x + x.size(0)));
  CHECK(is<int32_t, 4, 1, 1>(~counts % 2));
  CHECK(is<float, 4, 1, 1>(counts / counts));
  CHECK(is<float, 4, 1, 1>(pow(counts, 0.5)));
  CHECK(is<float, 4, 1, 1>(exp(counts)));
  CHECK(is<float, dyn, 3>(x + sum(x).cast<double>()));
  CHECK(is<bool, 4, dyn, 3>((x > 0) & (counts != 1)));
  CHECK(is<bool, dyn, 3>(0 == x));
  CHECK(is<int32_t, 4, dyn, 3>(where(isnan(x), counts, 0)));
  CHECK(is<float, dyn, 3>(leaky_relu(clamp(x, 0, data<3>()), 0.1)));
  CHECK(is<TypeOf<bf16>, dyn, 3>(gelu(x.cast<TypeOf<bf16>>()) * 0.5));
  CHECK(is_plain(x + ones({3})));
  CHECK(is_plain(where(ones({3}, bool_), x, 0)));
  CHECK(is_plain(tril(x)));
}

TEST_CASE("Shaped: its promotion is that of Tensors, for every pair of dtypes" * NEEDS_F64) {
  using namespace detail::shaped;
  for (int i = 0; i < 15 * 15; ++i) {
    const auto a = static_cast<DType>(i / 15), b = static_cast<DType>(i % 15);
    if ((a == u64 && b >= i8 && b <= i64) || (b == u64 && a >= i8 && a <= i64)) continue;  // no type holds both
    CAPTURE(a);
    CAPTURE(b);
    CHECK(common_dtype({form(a, {1}), form(b, {1})}) == (zeros({1}, a) + zeros({1}, b)).dtype());
    CHECK(common_dtype({form(a, {1}), form(b, {})}) == (zeros({1}, a) + zeros({}, b)).dtype());
    CHECK(counting(a) == sum(zeros({1}, a)).dtype());
  }
}

TEST_CASE("Shaped: shapes follow through views, reductions and layers" * NEEDS_F64) {
  const auto x = data<dyn, 4, 6>({2, 4, 6});
  CHECK(is<float, dyn, 24>(x.reshape<dyn, 24>()));
  CHECK(x.reshape<dyn, dyn, 2>(x.size(0)).shape() == Shape{2, 12, 2});
  CHECK(is<float, 6, 4, dyn>(x.transpose<0, -1>()));
  CHECK(is<float, 4, 6, dyn>(x.permute<1, 2, 0>()));
  CHECK(is<float, dyn, 4, 1, 6>(x.unsqueeze<-2>()));
  CHECK(is<float, dyn, 4, 6>(x.unsqueeze<0>().squeeze<0, 2>()));
  CHECK(is<float, dyn, 24>(x.flatten<1>()));
  CHECK(is<float, 24>(x[1].flatten()));
  CHECK(is<float, 1>(sum(x).flatten()));
  CHECK(is_plain(x.reshape({8, 6})));
  CHECK(is_plain(x.transpose(0, 1)));
  CHECK(is<float, 4>(mean<0, -1>(x)));
  CHECK(is<float, dyn, 1, 6>(max<1>(x, keepdim)));
  CHECK(is<float, 1, 1, 6>(var<0, 1>(x, keepdim)));
  CHECK(is<int64_t, dyn, 4>(argmax<2>(x)));
  CHECK(is<int64_t>(sum(x > 0)));
  CHECK(is_plain(sum(x, 1)));
  CHECK(is<float, dyn, 4, 6>(softmax(x) + log_softmax<1>(x) + cumsum(x, 0)));
  CHECK(is<double, 2, 9, 6>(concat<1>(x, data<2, 1, 6>().cast<double>(), x)));
  CHECK(is<float, dyn, 4, 6>(concat(x, x)));
  CHECK(is<float, 5, dyn, 4, 3>(matmul(x, data<5, 1, 6, 3>())));
  CHECK(is<float, dyn, 6>(matmul(data<4>(), x)));
  CHECK(is<float, dyn, 4, 5>(linear(x, data<5, 6>(), data<5>())));

  const auto images = data<dyn, 4, 9, 8>({2, 4, 9, 8});
  CHECK(is<float, dyn, 6, 7, 6>(conv2d(images, data<6, 4, 3, 3>())));
  CHECK(is<float, dyn, 6, 4, 3>(conv2d<2, 1, 2, 2>(images, data<6, 2, 3, 3>(), data<6>())));
  CHECK(is<float, dyn, 6, dyn, dyn>(conv2d(images, data<6, 2, 3, 3>(), {.stride = {2, 1}, .groups = 2})));
  CHECK(is<float, dyn, 4, 4, 4>(max_pool2d<2>(images)));
  CHECK(is<float, dyn, 4, 5, 4>(avg_pool2d<3, 2, 1>(images)));
  CHECK(is<float, dyn, 4, dyn, dyn>(max_pool2d(images, 2)));
  CHECK(is<float, dyn, 4, 1, 2>(adaptive_avg_pool2d<1, 2>(images)));
  const Autocast mixed;
  CHECK(is<float, dyn, 4>(matmul(x, data<6>())));
}

TEST_CASE("Shaped: trains under jit, with a dynamic batch") {
  const Runtime runtime(interpreter());
  using Weight = Shaped<float, 3, 2>;
  const Weight w = param(data<3, 2>());
  const Tensor plain_w = param(data<3, 2>().detach());
  const auto step = [](const auto& weight, const auto& x) {
    auto y = tanh(matmul(x, weight));
    y *= 2;
    weight.assign(weight - 0.5 * grad(mean(y * y), weight));
    return y;
  };
  int traces = 0;
  const auto typed =
      jit([&](const Shaped<float, dyn, 3>& x) { return ++traces, step(w, x); }, {.dynamic = {{.max = 8}}});
  CHECK(is<float, dyn, 2>(typed(data<1, 3>())));
  CHECK(is_plain(step(plain_w, sample_f32({1, 3}, 1))));
  CHECK(values(typed(data<5, 3>())) == values(step(plain_w, sample_f32({5, 3}, 1))));
  CHECK(values(w) == values(plain_w));
  CHECK(traces == 1);

  const auto generic = jit([](const auto& x) { return x + 1; });
  CHECK(is<float, 2>(generic(data<2>())));
  CHECK(is_plain(generic(zeros({2}))));
  const auto fixed = jit([](const Shaped<float, 2>& x) { return x; }, {.dynamic = {{.max = 8}}});
  CHECK_FAILS(fixed(data<2>()), ShapeError, "Shaped: needs [2], not [n]");
}
