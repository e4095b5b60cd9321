// Operators that draw from the runtime's stream. `manual_seed` decides their numbers, and a node's `seed` doesn't.
#include "mind/random.h"

#include <array>

#include "mind/creation.h"
#include "mind/elementwise.h"
#include "mind/normalization.h"
#include "onnx/operators/common.h"
#include "onnx/operators/tables.h"

namespace mind::onnx {
namespace {

Tensor uniform_draws(const Call& call, const Shape& shape, DType dtype) {
  const double low = call.real("low", 0);
  return rand(shape, dtype) * (call.real("high", 1) - low) + low;
}

Tensor normal_draws(const Call& call, const Shape& shape, DType dtype) {
  return randn(shape, dtype) * call.real("scale", 1) + call.real("mean", 0);
}

template <auto draw>
Tensor drawn(const Call& call) {
  return draw(call, call.attribute<std::vector<int64_t>>("shape"), call.dtype("dtype", f32));
}

template <auto draw>
Tensor drawn_like(const Call& call) {
  return draw(call, call[0].shape(), call.dtype("dtype", call[0].dtype()));
}

Tensor multinomial_node(const Call& call) {
  const Tensor weights = softmax(as_wide_float(input_of_rank(call, 0, 2)));
  return multinomial(weights, size_attribute(call, "sample_size", 1), {true}).cast(call.dtype("dtype", i32));
}

Outputs dropout_node(const Call& call) {
  const Tensor x = call[0];
  if (!call.has(2) || call.read_integer(2) == 0) {
    return {call.value(0), ones_like(x, call.opset() < 10 ? x.dtype() : bool_)};
  }
  const Tensor ratio = call.has(1) ? call[1].reshape({}).cast(f32) : tensor(0.5), kept = rand(x.shape()) >= ratio;
  return {where(kept, as_wide_float(x) / (1 - ratio), 0).cast(x.dtype()), kept};
}

constexpr auto random_table = std::to_array<Operator>({
    {"Bernoulli", [](const Call& call) { return bernoulli(call[0]).cast(call.dtype("dtype", call[0].dtype())); }},
    {"Dropout", dropout_node},
    {"Multinomial", multinomial_node},
    {"RandomNormal", drawn<normal_draws>},
    {"RandomNormalLike", drawn_like<normal_draws>},
    {"RandomUniform", drawn<uniform_draws>},
    {"RandomUniformLike", drawn_like<uniform_draws>},
});

}  // namespace

Operators random_operators() { return random_table; }

}  // namespace mind::onnx
