"""examples/resnet.cpp in PyTorch, so that torchvision need not be installed."""

import torch
from torch import nn


class Bottleneck(nn.Module):  # type: ignore[misc, unused-ignore]
    def __init__(self, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(inputs, width, 1, bias=False), nn.BatchNorm2d(width)
        self.conv2, self.bn2 = nn.Conv2d(width, width, 3, stride, 1, bias=False), nn.BatchNorm2d(width)
        self.conv3, self.bn3 = nn.Conv2d(width, 4 * width, 1, bias=False), nn.BatchNorm2d(4 * width)
        self.downsample = nn.Sequential()
        if inputs != 4 * width:
            self.downsample.extend([nn.Conv2d(inputs, 4 * width, 1, stride, bias=False), nn.BatchNorm2d(4 * width)])

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        y = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu_())).relu_()
        return self.bn3(self.conv3(y)).add_(self.downsample(x)).relu_()


def resnet50(weights: dict[str, torch.Tensor]) -> nn.Module:
    """It takes the weights out of the dictionary, so that they are in memory once."""
    with torch.device("meta"):
        layers = {"conv1": nn.Conv2d(3, 64, 7, 2, 3, bias=False), "bn1": nn.BatchNorm2d(64)}
        layers |= {"relu": nn.ReLU(inplace=True), "maxpool": nn.MaxPool2d(3, 2, 1)}
        for stage, (depth, inputs, width) in enumerate([(3, 64, 64), (4, 256, 128), (6, 512, 256), (3, 1024, 512)], 1):
            rest = (Bottleneck(4 * width, width, 1) for _ in range(depth - 1))
            layers[f"layer{stage}"] = nn.Sequential(Bottleneck(inputs, width, min(stage, 2)), *rest)
        layers |= {"avgpool": nn.AdaptiveAvgPool2d(1), "flatten": nn.Flatten(), "fc": nn.Linear(2048, 1000)}
    model = nn.Sequential()
    for name, layer in layers.items():
        model.add_module(name, layer)
    model.requires_grad_(False).load_state_dict(weights, assign=True)
    weights.clear()
    return model.eval()
