// Scatters, updates in place, attention over a cache, and quantised products, beyond what PyTorch's fixtures show.
#include <sys/mman.h>
#include <unistd.h>
#include "tensor/checks.h"

using namespace mind;
using namespace checks;

namespace {

/// The bytes that the kernels of one call could touch.
double bytes_written_by(const Runtime& runtime, const std::string& kind) {
  double bytes = 0;
  for (const KernelProfile& kernel : runtime.profile()) bytes += kernel.name.starts_with(kind) ? kernel.bytes : 0;
  return bytes;
}

}  // namespace

BACKEND_TEST("scatter: the last of equal indices wins, and sums run in order") {
  const Tensor places = tensor({1, -2, 1, 0}), terms = tensor({1e8, 1.0, -1e8, 5.0});
  CHECK(values(scatter(ones({3}), 0, places, terms)) == exactly({5, -1e8, 1}));
  CHECK(values(scatter_add(zeros({3}), 0, places, terms)) == exactly({5, 0, 0}));
  CHECK(values(scatter_add(zeros({1}, bf16), 0, zeros({1024}, i64), ones({1024}, bf16))) == exactly({1024}));
  CHECK(values(scatter_add(zeros({3}, bool_), 0, places, ones({4}, bool_))) == exactly({1, 1, 0}));
  CHECK(values(scatter(ones({2}), 0, zeros({0}, i64), 7)) == exactly({1, 1}));
  CHECK(values(scatter(ones({2}), 0, tensor({0, 0, 0}), 7)) == exactly({7, 1}));
}

BACKEND_TEST("scatter: bad indices and shapes throw") {
  const Tensor x = zeros({2, 3}), one = ones({1, 1});
  CHECK_FAILS(scatter(x, 1, tensor({{3}}), one).to_vector<float>(), IndexError, "scatter: an index is out of range");
  CHECK_FAILS(index_add(x, 0, tensor({-3}), ones({1, 3})).to_vector<float>(), IndexError, "index_add");
  CHECK_FAILS(x.narrow(1, tensor(2), 2).to_vector<float>(), IndexError, "narrow");
  CHECK_FAILS(x.narrow(1, tensor(0), 4), ShapeError, "4 elements don't fit");
  CHECK_FAILS(scatter(x, 1, tensor({0}), one), ShapeError, "same number of axes");
  CHECK_FAILS(scatter(x, 1, tensor({{0, 1}}), one), ShapeError, "larger than [1, 1]");
  CHECK_FAILS(scatter(x, 1, one, one), DTypeError, "must be integers");
  CHECK_FAILS(scatter_add(x, 1, tensor({{0}}), one.cast(f16)), DTypeError, "dtypes differ");
  CHECK_FAILS(index_copy(x, 0, tensor({0}), one), ShapeError, "a slice of [2, 3]");
  CHECK_FAILS(jit([](const Tensor& y) { return nonzero(y); })(x), TraceError, "depends on data");
  CHECK(nonzero(x).shape() == Shape{0, 2});
  CHECK(nonzero(tensor(1)).shape() == Shape{1, 0});
  CHECK(masked_select(x, x > 0).to_vector<float>().empty());
}

BACKEND_TEST("nonzero and masked_select find a single element anywhere") {
  for (const int position : {0, 1, 40}) {
    const Tensor x = arange(41).realize();
    CHECK(values(nonzero(x == position)) == exactly({1.0 * position}));
    CHECK(values(masked_select(x * 2, x == position)) == exactly({2.0 * position}));
  }
}

BACKEND_TEST("take: every index is out of range for a dynamic axis that turns out empty") {
  const auto first_of_rest =
      jit([](const Tensor& x) { return take(x.slice(0, 1, x.size(0)).transpose(0, 1), tensor({0}), 1); },
          {.dynamic = {{.max = 4}}});
  CHECK(values(first_of_rest(arange(4).reshape({2, 2}))) == exactly({2, 3}));
  CHECK_FAILS(first_of_rest(arange(2).reshape({1, 2})).to_vector<int64_t>(), IndexError, "extent 0");
}

TEST_CASE("take: from a dynamic axis that turns out empty, it reads nothing") {
  const Runtime runtime({.device = "cpu"});
  const size_t page = getpagesize();
  auto* const pages = static_cast<char*>(mmap(nullptr, 2 * page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  REQUIRE(mprotect(pages + page, page, PROT_NONE) == 0);
  const auto first_of_rest =
      jit([](const Tensor& x) { return take(x.slice(0, 1, x.size(0)), tensor({0})); }, {.dynamic = {{.max = 4}}});
  CHECK_FAILS(values(first_of_rest(from_blob(pages + page - 8, {1, 2}, f32))), IndexError, "extent 0");
  munmap(pages, 2 * page);
}

TEST_CASE("assign_slice: under jit it touches only the slice, and holds no second copy") {
  const Runtime runtime({.profile = true});
  constexpr int64_t rows = 4096, width = 64;
  const Tensor cache = zeros({2, rows, width}).realize(), table = ones({5, width}).realize();
  const auto append = jit([&](const Tensor& position) {
    const Tensor row = take(table, position.reshape({1, 1})).expand({2, 1, width});
    cache.assign_slice(1, position * 2, row);
    cache.assign_slice(1, position * 2 + 1, row + sum(cache.narrow(1, position * 2, 1)));
    return sum(cache.narrow(1, position * 2, 2));
  });
  const double before = bytes_written_by(runtime, "map_2x4096");
  for (int position = 0; position < 4; ++position) CHECK(append(position).item<float>() == 128 * 130);
  CHECK(bytes_written_by(runtime, "map_2x4096") == before);
  CHECK(before > 0);
  CHECK(runtime.stats().peak_bytes < 2 * rows * width * 4 * 11 / 10);

  const Tensor earlier = cache * 1;
  CHECK_FAILS(append(5).item<float>(), IndexError, "take");
  CHECK(append(4).item<float>() == 128 * 130);
  CHECK(sum(earlier).item<float>() == 4 * 128 * 130);
  CHECK(sum(cache).item<float>() == 5 * 128 * 130);
}

BACKEND_TEST("assign_slice: a part of the tensor itself may be the value") {
  const Tensor x = tensor({1, 2, 3, 4, 5});
  const auto shift = jit([&] { x.assign_slice(0, 1, x.slice(0, 0, 4)); });
  shift();
  shift();
  CHECK(values(x) == exactly({1, 1, 1, 2, 3}));
}

BACKEND_TEST("attention: a cache gives what the whole sequence gives, whatever lies past its length") {
  const Tensor q = sample_f32({2, 4, 5, 8}, 1), k = sample_f32({2, 2, 5, 8}, 2), v = sample_f32({2, 2, 5, 8}, 3);
  const Tensor whole = attention(rotary(q), rotary(k), v, {.causal = true}).realize();
  const Tensor keys = full({2, 2, 7, 8}, not_a_number), cached = full({2, 2, 7, 8}, inf);
  const auto step = jit(
      [&](const Tensor& queries, const Tensor& start) {
        const Dim count = queries.size(2);
        keys.assign_slice(2, start, rotary(k.narrow(2, start, count), start));
        cached.assign_slice(2, start, v.narrow(2, start, count));
        return attention(rotary(queries, start), keys, cached, {.causal = true, .lengths = start + count});
      },
      {.dynamic = {{.axis = 2, .max = 4}}});
  for (const auto [start, stop] : {std::array{0, 3}, {3, 4}, {4, 5}}) {
    CHECK(values(step(q.slice(2, start, stop), start)) == values(whole.slice(2, start, stop)));
  }
}

TEST_CASE("attention: bad arguments throw") {
  const Tensor x = ones({2, 4, 3, 8});
  CHECK_FAILS(attention(x[0], x, x), ShapeError, "[batch, heads, length, width]");
  CHECK_FAILS(attention(x, x.slice(1, 0, 3), x.slice(1, 0, 3)), ShapeError, "no multiple");
  CHECK_FAILS(attention(x, x.slice(3, 0, 4), x), ShapeError, "differ in width");
  CHECK_FAILS(attention(x, x, x.slice(2, 0, 2)), ShapeError, "heads or length");
  CHECK_FAILS(attention(x, x, x.cast(f16)), DTypeError, "dtypes differ");
  CHECK_FAILS(attention(x, x, x, {.mask = ones({2, 3})}), ShapeError, "cannot broadcast");
  CHECK_FAILS(attention(x, x, x, {.mask = ones({3, 3}, i64)}), DTypeError, "bools or floats");
  CHECK_FAILS(attention(x, x, x, {.lengths = tensor({1, 1, 1})}), ShapeError, "one for each row");
  CHECK_FAILS(attention(x, x, x, {.lengths = tensor({1, 4})}).to_vector<float>(), IndexError, "attention");
  CHECK_FAILS(rotary(x.slice(3, 0, 3)), ShapeError, "must be even");
  CHECK_FAILS(rotary(x, arange(4)), ShapeError, "[length] or [batch, length]");
  CHECK_FAILS(rotary(x, 0, {.frequencies = ones({5})}), ShapeError, "at most half");
}

BACKEND_TEST("attention: dropout keeps the mean, and empty sequences give zeros") {
  const Tensor x = ones({1, 1, 64, 4}), dropped = attention(x, x, x, {.dropout = 0.5});
  CHECK(mean(dropped).item<double>() == doctest::Approx(1).epsilon(0.05));
  CHECK(var(dropped).item<double>() > 0.005);
  CHECK(sum(abs(attention(x, x.slice(2, 0, 0), x.slice(2, 0, 0)))).item<float>() == 0);
}

BACKEND_TEST("quantize: rounds to the nearest step, in a fixed layout") {
  const Quantized tiny = quantize(tensor({{-8.0, 7.0, 0.4, -1.0, 2.6}, {0.0, 0.0, 0.0, 0.0, 0.0}}), {4, 8});
  CHECK(values(tiny.values) == exactly({0x3f078, 0}));
  CHECK(values(tiny.scales) == exactly({1, 0}));
  CHECK(values(dequantize(tiny)) == exactly({-8, 7, 0, -1, 3, 0, 0, 0, 0, 0}));
  for (const int bits : {8, 4}) {
    const Tensor weight = sample_f32({19, 300}, 1), x = sample_f32({2, 3, 300}, 2), bias = sample_f32({19}, 3);
    const Quantized packed = quantize(weight, {.bits = bits});
    realize({packed.values, packed.scales});
    const Tensor restored = dequantize(packed).realize();
    CHECK(packed.values.shape() == Shape{320 * bits / 32, 19});
    CHECK(max(abs(restored - weight)).item<double>() <= 2.0 / (1 << bits));
    CHECK(mean(abs(restored - weight)).item<double>() <= 0.55 / (1 << bits));
    CHECK(values(linear(x, packed, bias)) == values(matmul(x, restored.transpose(0, 1)) + bias));
  }
}

TEST_CASE("quantize: a product unpacks its weight in its one kernel") {
  const Runtime runtime;
  const Quantized packed = quantize(sample_f32({2048, 512}, 1), {.bits = 4});
  realize({packed.values, packed.scales});
  for (const int rows : {1, 40}) {
    const Tensor x = sample_f32({rows, 512}, 2);
    const uint64_t before = runtime.stats().kernels_launched;
    relu(linear(x, packed)).realize();
    CHECK(runtime.stats().kernels_launched - before == 1);
  }
  CHECK_FAILS(quantize(ones({4, 8}), {.bits = 2}), DTypeError, "8 or 4 bits");
  CHECK_FAILS(quantize(ones({4, 8}), {.group_size = 12}), ShapeError, "multiple of 8");
  CHECK_FAILS(quantize(ones({8})), ShapeError, "[outputs, inputs]");
  CHECK_FAILS(linear(ones({511}), packed), ShapeError, "512 inputs");
  CHECK_FAILS(dequantize({packed.values, packed.scales, 8, 512}), ShapeError, "512 inputs in 8 bits");
}

TEST_CASE("jit: a dynamic Dim is a position that compiles nothing new") {
  const Runtime runtime;
  const Tensor history = zeros({6, 2}).realize();
  int traces = 0;
  const auto append = jit(
      [&](const Tensor& row, const Dim& position, const Dim& copies) {
        ++traces;
        history.assign_slice(0, position, row.expand({copies, 2}));
        return std::pair(sum(history.slice(0, 0, position + copies), 0) + position, position + copies);
      },
      {.dynamic_dims = {{.max = 5}}});
  append(tensor({1.0, 2.0}), 0, 1);
  const uint64_t compiled = runtime.stats().kernels_compiled;
  for (int position = 1; position < 4; ++position) {
    const auto [total, next] = append(tensor({1.0, 2.0}), position, 1);
    CHECK(next == position + 1);
    CHECK(total.to_vector<int>() == std::vector{2 * position + 1, 3 * position + 2});
  }
  CHECK(traces == 1);
  CHECK(runtime.stats().kernels_compiled == compiled);
  CHECK(append(ones({2}), 4, 2).second == 6);
  CHECK(traces == 2);
  CHECK_FAILS(append(ones({2}), 5, 2).first.to_vector<int>(), IndexError, "assign_slice");
  CHECK_FAILS(append(ones({2}), 6, 1), ShapeError, "'dim0' is 6, outside its bounds 0 to 5");
  CHECK_FAILS(jit([] {}, {.dynamic_dims = {{.max = 5}}})(), ShapeError, "the function takes 0");
}
