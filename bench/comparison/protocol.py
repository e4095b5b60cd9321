"""What every contender is asked, what it answers, and how it is timed."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

SAMPLES = 5
SAMPLE_SECONDS = 0.1
# As in bench/main.cpp.
GPU_CALLS_PER_WAIT = 20
EPOCHS = ("demo_epoch/first", "demo_epoch/second")


@dataclass(frozen=True)
class Request:
    device: str
    operations: list[str]
    epochs: list[str]
    data: Path


@dataclass(frozen=True)
class Result:
    version: str
    seconds: dict[str, float]


def parse_case(name: str) -> tuple[str, list[int]]:
    """`softmax/4096x1024` is ("softmax", [4096, 1024])."""
    operation, _, extents = name.partition("/")
    return operation, [int(extent) for extent in extents.split("x") if extent]


def median_seconds(call: Callable[[], object], wait: Callable[[], object] = lambda: None, calls: int = 1) -> float:
    """Of one call, measured as Google Benchmark measures ours. One `wait` follows each group of `calls`."""

    def sample() -> float:
        count, start = 0, time.perf_counter()
        while (elapsed := time.perf_counter() - start) < SAMPLE_SECONDS or count == 0:
            for _ in range(calls):
                call()
            wait()
            count += calls
        return elapsed / count

    sample()  # Warms up.
    return statistics.median(sample() for _ in range(SAMPLES))
