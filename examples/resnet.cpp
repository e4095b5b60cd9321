#include "resnet.h"

#include <mind/mind.h>

#include <array>

using namespace mind;

namespace {

struct Bottleneck {
  Bottleneck(int inputs, int width, int stride)
      : conv1(inputs, width, 1, {.bias = false}),
        conv2(width, width, 3, {.stride = stride, .padding = 1, .bias = false}),
        conv3(width, 4 * width, 1, {.bias = false}),
        bn1(width),
        bn2(width),
        bn3(4 * width) {
    if (inputs == 4 * width) return;
    downsample = {nn::Conv2d(inputs, 4 * width, 1, {.stride = stride, .bias = false}), nn::BatchNorm(4 * width)};
  }

  Tensor operator()(const Tensor& x) const {
    Tensor y = relu(bn1(conv1(x)));
    y = relu(bn2(conv2(y)));
    return relu(bn3(conv3(y)) + downsample(x));
  }

  nn::Conv2d conv1, conv2, conv3;
  nn::BatchNorm bn1, bn2, bn3;
  nn::Sequential downsample;
  MIND_MEMBERS(conv1, bn1, conv2, bn2, conv3, bn3, downsample);
};

nn::Sequential stage(int depth, int inputs, int width, int stride) {
  nn::Sequential blocks = {Bottleneck(inputs, width, stride)};
  for (int i = 1; i < depth; ++i) blocks.append(Bottleneck(4 * width, width, 1));
  return blocks;
}

std::array<int, 4> depths_of(const Config& architecture) {
  if (architecture.text() == "resnet50") return {3, 4, 6, 3};
  if (architecture.text() == "resnet101") return {3, 4, 23, 3};
  if (architecture.text() == "resnet152") return {3, 8, 36, 3};
  architecture.refuse("but only resnet50, resnet101 and resnet152 are supported");
}

}  // namespace

ResNet::ResNet(const Config& config) : ResNet(depths_of(config["architecture"]), config["num_classes"].size(1000)) {
  config["global_pool"].require(R"("avg")");
  config["model_args"].require("{}");
}

ResNet::ResNet(const std::array<int, 4>& depths, int64_t classes) : fc(2048, classes) {
  layer1 = stage(depths[0], 64, 64, 1);
  layer2 = stage(depths[1], 256, 128, 2);
  layer3 = stage(depths[2], 512, 256, 2);
  layer4 = stage(depths[3], 1024, 512, 2);
}

Tensor ResNet::operator()(const Tensor& images) const {
  const Tensor x = max_pool2d(relu(bn1(conv1(images))), 3, {.stride = 2, .padding = 1});
  return fc(mean(layer4(layer3(layer2(layer1(x)))), {2, 3}));
}
