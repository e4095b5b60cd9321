// Attention, and rotary position embeddings.
#include "mind/attention.h"

#include <array>
#include <cmath>

#include "mind/elementwise.h"
#include "mind/indexing.h"
#include "mind/movement.h"
#include "mind/normalization.h"
#include "mind/products.h"
#include "mind/reductions.h"
#include "onnx/operators/common.h"
#include "onnx/operators/tables.h"

namespace mind::onnx {
namespace {

/// As [batch, heads, length, width]. One that is [batch, length, heads * width] has its heads in an attribute.
Tensor by_head(const Call& call, int input, std::string_view attribute) {
  Tensor x = input_of_rank(call, input, 3, 4);
  if (x.rank() == 4) return x;
  const int64_t heads = size_attribute(call, attribute);
  return x.unflatten(2, {heads, x.size(2) / heads}).transpose(1, 2);
}

Tensor like_first_input(const Call& call, const Tensor& y) {
  return call[0].rank() == 4 ? y : y.transpose(1, 2).flatten(2);
}

/// Either mask may be undefined.
Tensor restricted(const Tensor& mask, const Tensor& seen) {
  if (!mask.defined()) return seen;
  return mask.dtype() == bool_ ? mask & seen : where(seen, mask, -INFINITY);
}

/// The node's own, if it has one. The keys that it is too short for are not seen.
Tensor given_mask(const Call& call, const Dim& keys) {
  if (!call.has(3)) return {};
  Tensor mask = input_of_rank(call, 3, 1, 4);
  if (mask.dtype() != bool_) mask = mask.cast(call[0].dtype());
  if (mask.size(-1) == keys || (mask.size(-1) == 1 && call.opset() < 24)) return mask;
  const int64_t missing = checked_size(call, "number of keys beyond the mask", (keys - mask.size(-1)).value());
  return pad_axis(mask, mask.rank() - 1, 0, missing, is_real(mask) ? Scalar(-INFINITY) : Scalar(false));
}

/// The result, and the scores at the stage that the node asks for. Capping leaves hidden keys hidden.
std::pair<Tensor, Tensor> attention_in_stages(const Call& call, const Tensor& q, const Tensor& k, const Tensor& v,
                                              const AttentionOptions& options) {
  const auto for_each_head = [&](const Tensor& x) {
    return repeat_interleave(as_wide_float(x), q.size(1) / x.size(1), 1);
  };
  const double scale = options.scale.value_or(1 / std::sqrt(q.size(3).value())), cap = call.real("softcap", 0);
  const Tensor product = matmul(as_wide_float(q), for_each_head(k).transpose(2, 3)) * scale, &mask = options.mask;
  const Tensor biased = !mask.defined() ? product : is_real(mask) ? product + mask : where(mask, product, -INFINITY);
  const Tensor hidden = biased == -INFINITY;
  const Tensor capped = cap > 0 ? where(hidden, biased, tanh(biased / cap) * cap) : biased;
  const Tensor weights = where(all(hidden, -1, true), 0, softmax(capped));
  const Tensor stage = std::array{product, biased, capped, weights}.at(call.integer("qk_matmul_output_mode", 0));
  return {matmul(weights, for_each_head(v)).cast(q.dtype()), stage.cast(q.dtype())};
}

Outputs attention_node(const Call& call) {
  const Tensor q = by_head(call, 0, "q_num_heads");
  Tensor k = by_head(call, 1, "kv_num_heads"), v = by_head(call, 2, "kv_num_heads");
  const Dim past = call.has(4) ? call[4].size(2) : 0;
  if (call.has(4) || call.has(5)) k = concat({call[4], k}, 2), v = concat({call[5], v}, 2);
  const bool needs_scores = call.wants(3) || call.real("softcap", 0) > 0;
  AttentionOptions options{.mask = given_mask(call, k.size(2))};
  if (call.has_attribute("scale")) options.scale = call.real("scale");
  const Tensor keys = arange(k.size(2));
  if (call.flag("is_causal")) {
    // The first query sees the first new key. In the library, the last sees the last.
    options.causal = !needs_scores && past + q.size(2) == k.size(2);
    if (!options.causal) options.mask = restricted(options.mask, keys <= arange(q.size(2)).unsqueeze(1) + past);
  }
  if (call.has(6) && (needs_scores || options.causal)) {
    options.mask = restricted(options.mask, keys < along(call[6], 0, 4));
  } else if (call.has(6)) {
    options.lengths = clamp(call[6], 0, k.size(2));
  }
  if (!needs_scores) return {like_first_input(call, attention(q, k, v.cast(q.dtype()), options)), k, v};
  const auto [y, scores] = attention_in_stages(call, q, k, v, options);
  return {like_first_input(call, y), k, v, scores};
}

Tensor rotary_node(const Call& call) {
  const Tensor x = by_head(call, 0, "num_heads");
  const int64_t given = checked_size(call, "rotary_embedding_dim", call.integer("rotary_embedding_dim", 0), 0);
  const Dim width = given == 0 ? x.size(3) : given;
  // With an axis for the two sides of each pair, a feature's partner is a flip away.
  const int side = call.flag("interleaved") ? 4 : 3;
  const Tensor pairs = x.narrow(3, 0, width).unflatten(3, side == 4 ? Shape{width / 2, 2} : Shape{2, width / 2});
  const auto table = [&](int input) {
    const Tensor rows =
        call.has(3) ? take(input_of_rank(call, input, 2), input_of_rank(call, 3, 2)) : input_of_rank(call, input, 3);
    return rows.narrow(2, 0, width / 2).unsqueeze(1).unsqueeze(side);
  };
  const Tensor partners = where(along(arange(2), side, 5) == 0, -pairs.flip(side), pairs.flip(side));
  const Tensor turned = (pairs * table(1) + partners * table(2)).flatten(3);
  return like_first_input(call, width == x.size(3) ? turned : concat({turned, x.slice(3, width, x.size(3))}, 3));
}

constexpr auto attention_table = std::to_array<Operator>({
    {"Attention", attention_node},
    {"RotaryEmbedding", rotary_node},
});

}  // namespace

Operators attention_operators() { return attention_table; }

}  // namespace mind::onnx
