"""Random shapes, which show whether a recipe serves its whole class."""

import random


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


def cases(count: int, seed: int) -> list[str]:
    generator = random.Random(seed)
    drawn = ((product, convolution, reduction)[number % 3](generator) for number in range(count))
    return sorted({f"{operation}/{'x'.join(map(str, extents))}" for operation, extents in drawn})
