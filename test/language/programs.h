// What the tests of the language share.
#pragma once

#include "tensor/checks.h"

namespace checks {

inline constexpr std::string_view digits_program = R"(module digits
param w: Tensor<f32, 64, 10>        // from --weights, else initialised from the seed
param b: Tensor<f32, 10>

fn forward(x: Tensor<f32, ?, 64>) -> Tensor<f32, ?, 10> {
    let scores = add(matmul(x, w), broadcast(b, [?, 10]))
    if max(scores) > 50.0 then scores / 2.0 else scores
}

@grad
fn train_step(x: Tensor<f32, ?, 64>, target: Tensor<f32, ?, 10>, lr: f32) -> Tensor<f32, 1> {
    let loss = cross_entropy(forward(x), target)
    for param in parameters {
        param = sub(param, mul_scalar(grad(loss, param), lr))
    }
    loss
}
)";

inline mind::Tensor result_of(std::string_view text, const std::vector<mind::Tensor>& inputs = {}) {
  return mind::parse_source(text)(inputs).at(0);
}

inline std::vector<mind::SourceError> errors_in(std::string_view text) {
  try {
    (void)mind::parse_source(text);
  } catch (const mind::SourceErrors& all) {
    return all.errors;
  }
  return {};
}

inline bool same_bits(const mind::Tensor& a, const mind::Tensor& b) {
  return a.dtype() == b.dtype() && a.shape() == b.shape() && to_bytes(a) == to_bytes(b);
}

}  // namespace checks
