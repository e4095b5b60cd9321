// Products, determinants and losses.
#include <algorithm>
#include <array>
#include <climits>

#include "mind/elementwise.h"
#include "mind/indexing.h"
#include "mind/losses.h"
#include "mind/normalization.h"
#include "mind/products.h"
#include "mind/reductions.h"
#include "onnx/operators/common.h"
#include "onnx/operators/tables.h"
#include "support/source.h"

namespace mind::onnx {
namespace {

Tensor gemm_node(const Call& call) {
  const auto factor = [&](int input, std::string_view flag) {
    return call.flag(flag) ? call[input].permute({1, 0}) : call[input];
  };
  const auto scaled = [&](const Tensor& x, std::string_view name) {
    return call.real(name, 1) == 1 ? x : (x * call.real(name)).cast(x.dtype());
  };
  const Tensor product = scaled(matmul(factor(0, "transA"), factor(1, "transB")), "alpha");
  return call.has(2) && call.real("beta", 1) != 0 ? product + scaled(call[2], "beta") : product;
}

Tensor einsum_node(const Call& call) {
  const std::string equation = call.text("equation");
  if (!std::ranges::all_of(equation, [](char letter) { return letter >= ' ' && letter <= '~'; })) {
    call.refuse("{} is no equation", support::quote(equation));
  }
  return einsum(equation, call.tensors()).cast(call[0].dtype());
}

/// Gaussian elimination with partial pivoting. Each step leaves a matrix that is smaller by one.
Tensor determinant_node(const Call& call) {
  Tensor rest = as_wide_float(input_of_rank(call, 0, 2, INT_MAX));
  if (rest.size(-1) != rest.size(-2)) throw ShapeError("its matrices are not square");
  const Shape shape = rest.shape();
  Tensor product = ones(std::vector(shape.begin(), shape.end() - 2), rest.dtype());
  for (int64_t size = counted_steps(call, rest.size(-1), 16); size > 0; --size) {
    const Tensor top = rest.narrow(-2, 0, 1), chosen = argmax(abs(rest.narrow(-1, 0, 1)), -2, true);
    const Tensor row = gather(rest, -2, chosen.expand(top.shape())), pivot = row.narrow(-1, 0, 1);
    product *= where(chosen == 0, pivot, -pivot).reshape(product.shape());
    const Tensor others = where(arange(size).unsqueeze(1) == chosen, top, rest).slice(-2, 1, size);
    rest = (others - others.narrow(-1, 0, 1) / where(pivot == 0, 1, pivot) * row).slice(-1, 1, size);
  }
  return product.cast(call[0].dtype());
}

Tensor label_loss(const Call& call, const Tensor& log_probabilities) {
  const std::string name = one_of(call, "reduction", {"mean", "sum", "none"});
  const Reduction reduction = name == "mean" ? Reduction::mean : name == "sum" ? Reduction::sum : Reduction::none;
  // Any label that is out of range will do for ignoring none.
  return nll_loss(log_probabilities, call[1], {call.optional(2), call.integer("ignore_index", INT32_MIN), reduction});
}

Outputs cross_entropy_node(const Call& call) {
  const Tensor log_probabilities = log_softmax(call[0], 1);
  return {label_loss(call, log_probabilities), log_probabilities};
}

constexpr auto layer_table = std::to_array<Operator>({
    {"Det", determinant_node},
    {"Einsum", einsum_node},
    {"Gemm", gemm_node},
    {"MatMul", [](const Call& call) { return matmul(call[0], call[1]); }},
    {"NegativeLogLikelihoodLoss", [](const Call& call) { return label_loss(call, call[0]); }},
    {"SoftmaxCrossEntropyLoss", cross_entropy_node},
});

}  // namespace

Operators layer_operators() { return layer_table; }

}  // namespace mind::onnx
