"""Whole runs of the demo. Our caches start empty, the CUDA driver's too, so the first epoch includes compilation."""

import re
import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path
from subprocess import CompletedProcess

from .contest import Row
from .ours import Programs
from .protocol import run
from .worker import python_module

EPOCHS = ("demo_epoch/first", "demo_epoch/second")
# Over one epoch and the test set: the time to compile and load every kernel, and the time in them.
PHASES = ("demo/compilation", "demo/kernels")


def numbers(pattern: str, text: str) -> list[float]:
    return [float(number) for number in re.findall(pattern, text, re.MULTILINE)]


def run_ours(programs: Programs, data: Path, epochs: int, **settings: str) -> CompletedProcess[str]:
    with tempfile.TemporaryDirectory() as cache:
        settings |= {"MIND_DEVICE": programs.device, "MIND_CACHE_DIR": cache, "CUDA_CACHE_DISABLE": "1"}
        return run([programs.folder / "fashion_mnist", "--epochs", str(epochs), "--data", data], **settings)


def epoch_seconds(contender: str, programs: Programs, data: Path) -> list[float]:
    if contender == "MIND":
        process = run_ours(programs, data, len(EPOCHS))
    else:
        command, settings = python_module("pytorch_training")
        process = run([*command, data, programs.device, str(len(EPOCHS))], **settings)
    return numbers(r"^epoch .* ([\d.]+) s$", process.stdout)


def phase_seconds(backend: str, programs: Programs, data: Path) -> list[float]:
    log = run_ours(programs, data, 1, MIND_CPU_BACKEND=backend, MIND_DEBUG="1").stderr
    milliseconds = numbers(r"mind: compiled \d+ kernels in ([\d.]+) ms", log)
    return [sum(milliseconds) * 1e-3, sum(numbers(r"mind: \S+ +([\d.]+) us ", log)) * 1e-6]


def rows(cases: tuple[str, ...], contenders: list[str], measure: Callable[[str], list[float]], runs: int) -> list[Row]:
    """One run of a contender measures all the cases."""
    times: dict[str, list[list[float]]] = {name: [] for name in contenders}
    for number in range(runs):
        for name in reversed(contenders) if number % 2 else contenders:
            times[name].append(measure(name))
    return [
        Row(case, {name: statistics.median(each[position] for each in times[name]) for name in contenders})
        for position, case in enumerate(cases)
    ]
