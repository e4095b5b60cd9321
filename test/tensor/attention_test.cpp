// Attention over more than one block: against its definition, and against the interpreter, which stores the scores.
#include "tensor/checks.h"

using namespace mind;
using namespace checks;

namespace {

using Tensors = std::vector<Tensor>;

/// Of spelled-out operations. Every query must see a key.
Tensor by_definition(const Tensor& q, const Tensor& k, const Tensor& v, const AttentionOptions& options) {
  const int64_t queries = q.size(2).value(), keys = k.size(2).value();
  const auto shared = [&](const Tensor& x) {
    const Shape each{x.size(0), x.size(1), q.size(1) / x.size(1), keys, x.size(3)};
    return x.unsqueeze(2).expand(each).flatten(1, 2);
  };
  Tensor scores = matmul(q, shared(k).transpose(2, 3)) / std::sqrt(q.size(3).value());
  if (options.mask.defined()) scores = scores + options.mask;
  Tensor end = options.lengths.defined() ? options.lengths.reshape({-1, 1, 1, 1}) : tensor(keys);
  if (options.causal) end = end + (arange(queries).unsqueeze(1) - (queries - 1));
  return matmul(softmax(where(arange(keys) < end, scores, -inf), -1), shared(v));
}

struct Sizes {
  int64_t batch, heads, key_heads, queries, keys, width;

  Tensors operands(DType dtype) const {
    const auto made = [&](int64_t count, int64_t length, int seed) {
      return param(sample_f32({batch, count, length, width}, seed).cast(dtype));
    };
    return {made(heads, queries, 1), made(key_heads, keys, 2), made(key_heads, keys, 3)};
  }
};

/// The result, and the gradients of a weighted sum of it.
Tensors with_gradients(const Tensor& result, const Tensors& operands) {
  Tensors all = grad(sum(result * sample_f32(result.shape(), 4).cast(result.dtype())), operands);
  all.push_back(result);
  realize(all);
  return all;
}

std::vector<Values> computed_by(const RuntimeConfig& config, const std::function<Tensors()>& compute) {
  const Runtime runtime(config);
  std::vector<Values> all;
  for (const Tensor& result : compute()) all.push_back(within_contract(result));
  return all;
}

void check_bits(const std::function<Tensors()>& compute) {
  const std::vector<Values> expected = computed_by(interpreter(), compute), actual = computed_by({}, compute);
  for (size_t i = 0; i < expected.size(); ++i) CHECK(actual[i] == expected[i]);
}

}  // namespace

TEST_CASE("attention: blocks agree with the definition, to the second derivative") {
  const Runtime runtime(interpreter());
  for (const bool causal : {false, true}) {
    Tensors x = Sizes{2, 2, 1, 66, 70, 2}.operands(f64);
    x.push_back(param(sample_f32({66, 70}, 5).cast(f64)));
    const AttentionOptions options{.causal = causal, .mask = x[3], .lengths = tensor({70, 67})};
    const auto derivatives = [&](const Tensor& result) {
      Tensors all = with_gradients(result, x);
      for (const Tensor& second : grad(sum(all[0] * all[0]) + sum(all[1] * all[2]), x)) all.push_back(second);
      return all;
    };
    const Tensors expected = derivatives(by_definition(x[0], x[1], x[2], options));
    const Tensors actual = derivatives(attention(x[0], x[1], x[2], options));
    for (size_t i = 0; i < expected.size(); ++i) CHECK(max(abs(actual[i] - expected[i])).item<double>() < 1e-12);
  }
}

TEST_CASE("attention: computing scores block by block changes no bit") {
  check_bits([] {
    const Tensors x = Sizes{1, 2, 1, 100, 270, 4}.operands(f32);
    return with_gradients(attention(x[0], x[1], x[2], {.causal = true}), x);
  });
}

TEST_CASE("attention: masks, lengths and dropout in blocks change no bit, whatever lies past the lengths") {
  check_bits([] {
    const Tensors x = Sizes{2, 2, 2, 70, 130, 3}.operands(f32);
    const Tensor lengths = tensor({120, 40}), unused = arange(130).unsqueeze(1) >= lengths.reshape({2, 1, 1, 1});
    const Tensor result =
        attention(x[0], where(unused, not_a_number, x[1]).realize(), where(unused, inf, x[2]).realize(),
                  {.causal = true, .mask = sample_f32({70, 130}, 5) > -0.5, .dropout = 0.25, .lengths = lengths});
    const Tensors all = with_gradients(result, x);
    for (const Tensor& each : all) CHECK(mind::all(isfinite(each)).item<bool>());
    return all;
  });
}

TEST_CASE("attention: symbolic lengths in blocks change no bit") {
  check_bits([] {
    const auto attend = jit([](const Tensor& x) { return attention(x, x, x, {.causal = true}); },
                            {.dynamic = {{.axis = 2, .max = 1000}}});
    Tensors all;
    for (const int64_t length : {1, 64, 131}) all.push_back(attend(sample_f32({1, 4, length, 2}, 1)));
    return all;
  });
}

TEST_CASE("attention: on a CPU, memory is linear in the length, for the gradients too") {
  const Runtime runtime({.device = "cpu", .cpu_backend = "clang"});
  const int64_t length = 2048;
  const Tensors x = Sizes{1, 8, 8, length, length, 1}.operands(f32);
  (void)with_gradients(attention(x[0], x[1], x[2]), x);
  CHECK(runtime.stats().peak_bytes < length * length);
}

TEST_CASE("attention: decoding to a position that is a number changes no bit, and equal layers compile once") {
  const auto decode = [](int layers) {
    Tensors caches;
    for (int i = 0; i < layers; ++i) caches.push_back(sample_f32({1, 3, 600, 32}, i).realize());
    const auto step = jit([&](Tensor x, const Tensor& position) {
      for (const Tensor& cache : caches) {
        cache.assign_slice(2, position, x.slice(1, 0, 3));
        x = attention(x, cache, cache, {.causal = true, .lengths = position + x.size(2)});
      }
      return x;
    });
    Tensors all;
    for (const int64_t position : {0, 40, 256, 599}) all.push_back(step(sample_f32({1, 9, 1, 32}, 9), position));
    return all;
  };
  check_bits([&] { return decode(3); });
  const auto distinct_kernels = [&](int layers) {
    const Runtime runtime({.profile = true});
    decode(layers);
    return runtime.profile().size();
  };
  CHECK(distinct_kernels(6) == distinct_kernels(3));
}
