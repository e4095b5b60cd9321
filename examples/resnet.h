// ResNet-50 and its deeper kin, with the names that timm and torchvision give their weights.
#pragma once

#include <mind/nn.h>

#include <array>

#include "files.h"

struct ResNet {
  /// With so many blocks in each stage.
  ResNet(const std::array<int, 4>& depths, int64_t classes);
  /// From timm's config.json.
  explicit ResNet(const Config& config);
  /// From images [batch, 3, height, width] to logits.
  mind::Tensor operator()(const mind::Tensor& images) const;

  mind::nn::Conv2d conv1{3, 64, 7, {.stride = 2, .padding = 3, .bias = false}};
  mind::nn::BatchNorm bn1{64};
  mind::nn::Sequential layer1, layer2, layer3, layer4;
  mind::nn::Linear fc;
  MIND_MEMBERS(conv1, bn1, layer1, layer2, layer3, layer4, fc);
};
