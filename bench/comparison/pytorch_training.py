"""examples/fashion_mnist.cpp, as one would write it in PyTorch."""

import gzip
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import torch
from torch import nn


def read_idx(path: Path, rank: int) -> torch.Tensor:
    return torch.frombuffer(bytearray(gzip.decompress(path.read_bytes())), dtype=torch.uint8, offset=4 + 4 * rank)


def make_network() -> nn.Module:
    return nn.Sequential(
        *(nn.Conv2d(1, 16, 3, padding=1), nn.ReLU(inplace=True), nn.MaxPool2d(2)),
        *(nn.Conv2d(16, 32, 3, padding=1), nn.ReLU(inplace=True), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(32 * 7 * 7, 128), nn.ReLU(inplace=True)),
        nn.Linear(128, 10),
    )


def epoch_seconds(data: Path, device: str) -> Iterator[float]:
    """Trains for one more epoch each time it is asked."""
    images = read_idx(data / "train-images-idx3-ubyte.gz", 3).reshape(-1, 1, 28, 28).to(device)
    images = (images.float() / 255 - 0.286) / 0.353
    labels = read_idx(data / "train-labels-idx1-ubyte.gz", 1).to(device).long()
    network = make_network().to(device)
    optimizer = torch.optim.AdamW(network.parameters(), lr=2e-3, fused=True)
    while True:
        start = time.perf_counter()
        total_loss = torch.zeros((), device=device)
        for batch in torch.randperm(len(labels), device=device).split(128):
            optimizer.zero_grad()
            loss = nn.functional.cross_entropy(network(images[batch]), labels[batch])
            loss.backward()
            optimizer.step()
            total_loss += loss.detach()
        total_loss.item()  # Waits for the device.
        yield time.perf_counter() - start


def main(data: str, device: str, epochs: str) -> None:
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    for epoch, seconds in zip(range(int(epochs)), epoch_seconds(Path(data), device), strict=False):
        print(f"epoch {epoch + 1} {seconds:.4f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
