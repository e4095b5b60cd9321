// Products and norms.
#include <array>

#include "mind/elementwise.h"
#include "mind/products.h"
#include "onnx/operators/tables.h"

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

constexpr auto layer_table = std::to_array<Operator>({
    {"Gemm", gemm_node},
    {"MatMul", [](const Call& call) { return matmul(call[0], call[1]); }},
});

}  // namespace

Operators layer_operators() { return layer_table; }

}  // namespace mind::onnx
