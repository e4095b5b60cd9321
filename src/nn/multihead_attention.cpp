#include <cmath>
#include <limits>

#include "mind/attention.h"
#include "mind/layers.h"
#include "mind/modes.h"
#include "mind/nn.h"
#include "nn/check.h"
#include "nn/initial.h"

namespace mind::nn {
namespace {

constexpr const char* module = "MultiheadAttention";

Tensor xavier_parameter(int64_t rows, int64_t columns) {
  return uniform_parameter({rows, columns}, std::sqrt(6 / static_cast<double>(rows + columns)));
}

/// Queries, keys and values. Those of self-attention take one product.
std::vector<Tensor> projected(const MultiheadAttention& layer, const std::vector<Tensor>& inputs) {
  const auto is_query = [&](int i) { return detail::address_of(inputs[i]) == detail::address_of(inputs[0]); };
  const bool joined = layer.in_proj_weight.defined();
  if (joined && is_query(1) && is_query(2)) {
    return linear(inputs[0], layer.in_proj_weight, layer.in_proj_bias).chunk(3, -1);
  }
  const std::vector<Tensor> weights = joined
                                          ? layer.in_proj_weight.chunk(3)
                                          : std::vector{layer.q_proj_weight, layer.k_proj_weight, layer.v_proj_weight};
  const std::vector<Tensor> biases =
      layer.in_proj_bias.defined() ? layer.in_proj_bias.chunk(3) : std::vector<Tensor>(3);
  std::vector<Tensor> results;
  for (size_t i = 0; i < inputs.size(); ++i) results.push_back(linear(inputs[i], weights[i], biases[i]));
  return results;
}

/// Reshaped for the scores, if it has one of the shapes that are allowed.
Tensor fitted(const char* name, const Tensor& mask, const std::vector<std::pair<Shape, Shape>>& allowed_and_wanted) {
  if (!mask.defined()) return mask;
  if (mask.dtype() != bool_ && !is_floating(mask.dtype())) {
    fail<DTypeError>("{}: {} must hold bools or floats, not {}", module, name, printed(mask.dtype()));
  }
  for (const auto& [allowed, wanted] : allowed_and_wanted) {
    if (mask.shape() == allowed) return mask.reshape(wanted);
  }
  fail<ShapeError>("{}: {} must be {}, not {}", module, name,
                   support::join(allowed_and_wanted, " or ", [](const auto& pair) { return printed(pair.first); }),
                   printed(mask.shape()));
}

/// As `attention` takes it.
Tensor merged(const Tensor& a, const Tensor& b) {
  constexpr double forbidden = -std::numeric_limits<double>::infinity();
  if (!a.defined() || !b.defined()) {
    const Tensor& mask = a.defined() ? a : b;
    return mask.defined() && mask.dtype() == bool_ ? ~mask : mask;
  }
  if (a.dtype() == bool_) return b.dtype() == bool_ ? ~(a | b) : where(a, forbidden, b);
  return b.dtype() == bool_ ? where(b, forbidden, a) : a + b;
}

}  // namespace

MultiheadAttention::MultiheadAttention(int64_t embed_dim, int64_t heads, const MultiheadAttentionOptions& settings)
    : num_heads(heads), options(settings), out_proj(embed_dim, embed_dim, {.bias = false}) {
  require_positive(module, "embed_dim", embed_dim);
  require_multiple(module, "embed_dim", embed_dim, "heads", heads);
  require_probability(module, "dropout", options.dropout);
  const int64_t kdim = options.kdim.value_or(embed_dim), vdim = options.vdim.value_or(embed_dim);
  if (kdim == embed_dim && vdim == embed_dim) {
    in_proj_weight = xavier_parameter(3 * embed_dim, embed_dim);
  } else {
    q_proj_weight = xavier_parameter(embed_dim, embed_dim);
    k_proj_weight = xavier_parameter(embed_dim, kdim);
    v_proj_weight = xavier_parameter(embed_dim, vdim);
  }
  if (!options.bias) return;
  in_proj_bias = param(zeros({3 * embed_dim}));
  out_proj.bias = param(zeros({embed_dim}));
}

Tensor MultiheadAttention::operator()(const Tensor& query, const Tensor& key, const Tensor& value,
                                      const AttentionMasks& masks) const {
  const int rank = query.rank();
  if ((rank != 2 && rank != 3) || key.rank() != rank || value.rank() != rank) {
    fail<ShapeError>("{}: query, key and value must all have 2 axes or all 3, not {}, {} and {}", module,
                     printed(query.shape()), printed(key.shape()), printed(value.shape()));
  }
  std::vector<Tensor> heads = projected(*this, {query, key, value});
  for (Tensor& x : heads) {
    x = rank == 2 ? x.unsqueeze(0) : options.batch_first ? x : x.transpose(0, 1);
    x = x.unflatten(2, {num_heads, x.size(2) / num_heads}).transpose(1, 2);
  }
  const Dim batch = heads[0].size(0), queries = heads[0].size(2), keys = heads[1].size(2);
  const Tensor padding = fitted("key_padding_mask", masks.key_padding_mask,
                                {{rank == 2 ? Shape{keys} : Shape{batch, keys}, {batch, 1, 1, keys}}});
  const Tensor pairs = fitted("attn_mask", masks.attn_mask,
                              {{{queries, keys}, {1, 1, queries, keys}},
                               {{batch * num_heads, queries, keys}, {batch, num_heads, queries, keys}}});
  const Tensor attended = attention(
      heads[0], heads[1], heads[2],
      {.causal = masks.is_causal, .mask = merged(padding, pairs), .dropout = is_training() ? options.dropout : 0});
  const Tensor y = attended.transpose(1, 2).flatten(2);
  return out_proj(rank == 2 ? y[0] : options.batch_first ? y : y.transpose(0, 1));
}

}  // namespace mind::nn
