// The demo's network, for images of 28 x 28 bytes.
#pragma once

#include <mind/mind.h>

#include <cmath>

struct Network {
  /// Initialised as PyTorch does: uniform within 1 / sqrt(fan in).
  static mind::Tensor weights(const mind::Shape& shape, int fan_in) {
    return param((mind::rand(shape) * 2 - 1) / std::sqrt(fan_in));
  }

  mind::Tensor filters1 = weights({16, 1, 3, 3}, 9), bias1 = weights({16, 1, 1}, 9);
  mind::Tensor filters2 = weights({32, 16, 3, 3}, 16 * 9), bias2 = weights({32, 1, 1}, 16 * 9);
  mind::Tensor hidden = weights({32 * 7 * 7, 128}, 32 * 7 * 7), bias3 = weights({128}, 32 * 7 * 7);
  mind::Tensor output = weights({128, 10}, 128), bias4 = weights({10}, 128);
  MIND_MEMBERS(filters1, bias1, filters2, bias2, hidden, bias3, output, bias4);

  mind::Tensor operator()(const mind::Tensor& images) const {
    mind::Tensor x = (images.cast(mind::f32) / 255 - 0.286) / 0.353;  // the training set's mean and deviation
    x = max_pool2d(relu(conv2d(x, filters1, {.padding = 1}) + bias1), 2);
    x = max_pool2d(relu(conv2d(x, filters2, {.padding = 1}) + bias2), 2);
    x = relu(matmul(x.reshape({x.size(0), -1}), hidden) + bias3);
    return matmul(x, output) + bias4;
  }

  mind::TensorProgram program() const {
    return {*this,
            {{"images", mind::u8, {"batch", 1, 28, 28}}},
            {.outputs = {"logits"}, .weights = mind::nn::state_dict(*this)}};
  }
};
