"""Random shapes, which show whether a recipe serves its whole class."""

import random

from .protocol import TRANSPOSITIONS


def extent(generator: random.Random, least: int, most: int) -> int:
    """Uniform in its logarithm, so that short sides are as common as long ones."""
    return round(least * float((most / least) ** generator.random()))


def product(generator: random.Random) -> tuple[str, list[int]]:
    form = generator.choice(["matmul", "matmul_at_b", "matmul_a_bt"])
    return form, [extent(generator, 1, 2048), extent(generator, 16, 2048), extent(generator, 8, 2048)]


def convolution(generator: random.Random) -> tuple[str, list[int]]:
    batch, side = extent(generator, 1, 16), extent(generator, 7, 64)
    channels, filters = extent(generator, 3, 256), extent(generator, 8, 256)
    kernel, stride = generator.choice([1, 3, 3, 3, 5]), generator.choice([1, 1, 2])
    depthwise = kernel > 1 and generator.random() < 0.2
    if depthwise:
        return "conv_relu", [batch, filters, side, filters, kernel, stride, filters]
    return "conv_relu", [batch, channels, side, filters, kernel, stride, 1]


def reduction(generator: random.Random) -> tuple[str, list[int]]:
    elements, columns = extent(generator, 1 << 16, 1 << 23), extent(generator, 8, 1 << 16)
    form = generator.choice(["sum", "sum_rows", "sum_columns", "softmax", "layer_norm"])
    return form, [elements // columns, columns]


def round_extent(generator: random.Random, least: int, most: int, ragged: bool) -> int:
    """Models have multiples of 8 or 64 wherever they can."""
    size, unit = extent(generator, least, most), 1 if ragged else generator.choice([8, 64])
    return size if size < unit else size - size % unit


def gpu_product(generator: random.Random) -> tuple[str, list[int]]:
    form, ragged = generator.choice(list(TRANSPOSITIONS)), generator.random() < 0.4
    return form, [round_extent(generator, least, 8192, ragged) for least in (16, 128, 128)]


def gpu_convolution(generator: random.Random) -> tuple[str, list[int]]:
    form = generator.choice(["conv_relu", "conv_relu", "conv_input_grad", "conv_weight_grad"])
    side, ragged = extent(generator, 7, 112), generator.random() < 0.25
    channels, filters = (round_extent(generator, 16, min(8192 // side, 1024), ragged) for _ in range(2))
    kernel, stride = generator.choice([1, 3, 3, 3, 5]), generator.choice([1, 1, 2])
    return form, [extent(generator, 1, 64), channels, side, filters, kernel, stride, 1]


def gpu_attention(generator: random.Random) -> tuple[str, list[int]]:
    form = generator.choice(["attention", "causal_attention"]) + generator.choice(["", "", "_backward"])
    length, width = (
        round_extent(generator, 128, 4096, generator.random() < 0.4),
        generator.choice([32, 64, 64, 96, 128, 128]),
    )
    heads = 4 * extent(generator, 1, 8)
    return form, [extent(generator, 1, 16384 // length), heads, length, width, heads // generator.choice([1, 1, 4])]


def cases(count: int, seed: int, device: str) -> list[str]:
    generator = random.Random(seed)
    families = (product, convolution, reduction) if device == "cpu" else (gpu_product, gpu_convolution, gpu_attention)
    precision = "" if device == "cpu" else "/bf16"
    drawn = (families[number % 3](generator) for number in range(count))
    return sorted({f"{operation}/{'x'.join(map(str, extents))}{precision}" for operation, extents in drawn})
