#include "property/matrix_program.h"

#include <cmath>
#include <limits>

#include "support/format.h"
#include "uop/evaluate.h"

namespace mind::property {
namespace {

using support::text;

Tensor uniform_data(Random& random, const Shape& shape, DType dtype, double most = 1.5) {
  Elements bits(zeros(shape).numel());
  for (size_t i = 0; i < bits.size(); ++i) {
    const double value = static_cast<double>(random.between(-1000, 1000)) * most / 1000;
    uop::write_element(bits.data(), dtype, static_cast<int64_t>(i), uop::to_bits(value, dtype));
  }
  return from_bytes(std::as_bytes(std::span(bits)).first(bits.size() * uop::size_of(dtype)), shape, dtype);
}

/// Stored either way round, and now and then within a wider array.
Tensor stored_matrices(Random& random, int64_t batch, int64_t rows, int64_t columns, DType dtype,
                       std::string& listing) {
  const bool transposed = random.one_in(2);
  const int64_t inner = transposed ? rows : columns, skipped = random.pick({0, 0, 0, 16, 3});
  listing += text(" {}+{}", transposed ? "T" : "N", skipped);
  const Tensor all = uniform_data(random, {batch, transposed ? columns : rows, skipped + inner}, dtype);
  const Tensor matrices = all.narrow(2, skipped, inner);
  return transposed ? matrices.transpose(1, 2) : matrices;
}

int64_t side_of(Random& random, int64_t most) {
  const int64_t any = random.between(5, most);
  return random.pick<int64_t>({any, (any + 15) / 16 * 16, (any + 127) / 128 * 128, random.between(5, 40)});
}

MatrixProgram product_program(Random& random, bool large) {
  const DType dtype = random.pick({bf16, bf16, f16, f32, f8e4m3, f8e5m2});
  const bool deep = random.one_in(4), scaled = dtype < f16;
  const int64_t most = !large ? 140
                       : deep ? 200
                              : 1500,
                batch = scaled || random.below(3) > 0 ? 1 : random.between(2, 3);
  const int64_t rows = side_of(random, most), columns = std::max<int64_t>(side_of(random, most), 52);
  const int64_t depth =
      deep ? side_of(random, large ? 9000 : 300) + 8 : side_of(random, large ? 600 : 150) + 3 * random.below(2);
  std::string listing = text("{} of {} x {} x {} in {}", batch, rows, depth, columns, uop::name_of(dtype));
  Tensor a = stored_matrices(random, batch, rows, depth, dtype, listing);
  const Tensor b = stored_matrices(random, random.one_in(2) ? 1 : batch, depth, columns, dtype, listing);
  if (scaled) return {{{scaled_matmul(a[0], b[0], uniform_data(random, {rows, 1}, f32), 0.5)}, listing}, dtype};
  if (random.one_in(3)) a = relu(a) + uniform_data(random, {depth}, dtype), listing += " prologue";
  Tensor y = matmul(a, b);
  Tensors outputs;
  if (random.one_in(2)) {
    outputs.push_back(y = y + uniform_data(random, {columns}, dtype));
    y = gelu_tanh(y) + uniform_data(random, y.shape(), dtype), listing += " epilogue";
  }
  outputs.push_back(random.one_in(4) ? y.transpose(1, 2) : y);
  return {{outputs, listing}, dtype};
}

/// With the gradients of a random weighting of `y`, if it `differentiates`.
Tensors with_gradients(Random& random, const Tensor& y, const Tensors& operands, bool differentiates) {
  Tensors outputs = differentiates ? grad(sum(y * uniform_data(random, y.shape(), y.dtype())), operands) : Tensors();
  outputs.push_back(y);
  return outputs;
}

MatrixProgram convolution_program(Random& random, bool large) {
  const DType dtype = random.pick({bf16, bf16, f16, f32});
  const int64_t batch = random.between(1, large ? 9 : 2), side = random.between(5, large ? 30 : 8);
  const int64_t channels = random.pick({3, 16, 24, large ? 128 : 8}), middle = random.pick({16, 20, large ? 192 : 32});
  const int64_t size = random.pick({1, 3, 3}), stride = random.pick({1, 1, 2});
  const int groups = random.pick({1, 1, 2});
  const Tensor x = param(uniform_data(random, {batch, channels, side, side + 1}, dtype));
  const Tensor first = param(uniform_data(random, {middle, channels, size, size}, dtype, 0.3));
  const Tensor second = param(uniform_data(random, {32, middle / groups, 3, 2}, dtype, 0.3));
  const Tensor hidden =
      silu(conv2d(x, first, {.stride = stride, .padding = size / 2, .bias = uniform_data(random, {middle}, dtype)}));
  const Tensor y = conv2d(hidden, second, {.padding = 1, .groups = groups});
  return {{with_gradients(random, y, {x, first, second}, random.one_in(2)),
           text("{} of side {}, {} to {} channels, size {}, stride {}, groups {}, in {}", batch, side, channels, middle,
                size, stride, groups, uop::name_of(dtype))},
          dtype};
}

AttentionOptions attention_options(Random& random, const Shape& scores, DType dtype, std::string& listing) {
  AttentionOptions options{.causal = random.one_in(2)};
  if (options.causal) listing += " causal";
  if (random.one_in(3)) {
    options.mask = uniform_data(random, {scores[0], 1, scores[2], scores[3]}, dtype), listing += " masked";
    if (random.one_in(2)) options.mask = (options.mask > -1).realize(), listing += " by bools";
  }
  if (random.one_in(5)) options.scale = random.pick({-0.1, 0.2}), listing += " scaled";
  if (random.one_in(6)) options.dropout = 0.25, listing += " dropping";
  if (random.one_in(3)) {
    std::vector<int32_t> lengths(scores[0].value());
    // With one key the gradients of the scores cancel, and leave nothing to measure an error against.
    for (int32_t& length : lengths)
      length = random.one_in(8) ? 0 : static_cast<int32_t>(random.between(2, scores[3].value()));
    options.lengths = tensor(lengths, {-1}), listing += text(" lengths {}", support::join(lengths));
  }
  return options;
}

MatrixProgram attention_program(Random& random, bool large) {
  const DType dtype = random.pick({bf16, f16});
  const int64_t batch = random.between(1, 2), heads = random.between(1, large ? 12 : 1),
                group = random.pick({1, 1, large ? 4 : 2});
  const int64_t queries = random.one_in(4) ? 1 : side_of(random, large ? 520 : 100);
  const int64_t keys = queries == 1       ? side_of(random, large ? 3000 : 1400)
                       : random.one_in(2) ? queries
                                          : side_of(random, large ? 700 : 200);
  const int64_t width = random.pick({64, 128, 80, 20}), value_width = random.one_in(4) ? 32 : width;
  std::string listing = text("{} x {} x {} heads, {} by {}, widths {} and {}, in {}", batch, heads, group, queries,
                             keys, width, value_width, uop::name_of(dtype));
  const AttentionOptions options = attention_options(random, {batch, heads * group, queries, keys}, dtype, listing);
  const Tensor q = param(uniform_data(random, {batch, queries, heads * group, width}, dtype));
  const Tensor k = param(uniform_data(random, {batch, heads, keys, width}, dtype));
  Tensor v = uniform_data(random, {batch, heads, keys, value_width}, dtype);
  if (options.lengths.defined()) {
    v = where(arange(keys).reshape({-1, 1}) < options.lengths.reshape({-1, 1, 1, 1}), v,
              std::numeric_limits<double>::quiet_NaN());
  }
  v = param(v.realize());
  return {{with_gradients(random, attention(q.transpose(1, 2), k, v, options), {q, k, v}, random.one_in(2)), listing},
          dtype};
}

}  // namespace

MatrixProgram matrix_program(MatrixKind kind, uint64_t seed, bool large) {
  Random random(3 * seed + static_cast<uint64_t>(kind));
  manual_seed(seed);
  return (kind == MatrixKind::product       ? product_program
          : kind == MatrixKind::convolution ? convolution_program
                                            : attention_program)(random, large);
}

std::string straying(const Elements& actual, const Elements& expected, DType result, DType factors) {
  if (actual.size() != expected.size()) return "the sizes differ";
  const auto number = [&](uop::Bits bits) { return uop::to_scalar(bits, result).as<double>(); };
  double greatest = 0;
  for (const uop::Bits bits : expected) greatest = std::max(greatest, std::abs(number(bits)));
  const double allowed = std::max(greatest, 1e-2) * (factors == f16 || factors == f32 ? 0x1p-9 : 0x1p-6);
  for (size_t i = 0; i < actual.size(); ++i) {
    if (!(std::abs(number(actual[i]) - number(expected[i])) <= allowed)) {
      return text("element {} of {} is {}, not {}, where the greatest is {}", i, actual.size(), number(actual[i]),
                  number(expected[i]), greatest);
    }
  }
  return "";
}

}  // namespace mind::property
