"""Compares MIND's CPU backends with each other."""

import re
import tempfile
from pathlib import Path

from . import ours
from .protocol import Request, Result

# The first is what the others are compared with.
NAMES = ("clang", "llvm", "mlir")
# Over one epoch and the test set: the time to compile and load every kernel, and the time in them.
DEMO = ("demo/compilation", "demo/kernels")


def measure(name: str, binaries: Path, request: Request) -> Result:
    seconds = ours.time_operations(binaries, request, MIND_CPU_BACKEND=name) if request.operations else {}
    if request.epochs:
        seconds |= time_demo(name, binaries, request.data)
    return Result(ours.version("cpu") if name == "clang" else f"libmind_{name}.so", seconds)


def time_demo(name: str, binaries: Path, data: Path) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as cache:
        settings = {"MIND_DEVICE": "cpu", "MIND_CPU_BACKEND": name, "MIND_CACHE_DIR": cache, "MIND_DEBUG": "1"}
        log = ours.run(binaries / "fashion_mnist", ["--epochs", "1", "--data", str(data)], **settings).stderr
    milliseconds = re.findall(r"mind: compiled \d+ kernels in ([\d.]+) ms", log)
    microseconds = re.findall(r"mind: \S+ +([\d.]+) us ", log)
    return dict(zip(DEMO, (sum(map(float, milliseconds)) * 1e-3, sum(map(float, microseconds)) * 1e-6), strict=True))
