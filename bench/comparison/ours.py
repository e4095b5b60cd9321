"""Builds and runs MIND's programs."""

import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from .hardware import first_line
from .protocol import EPOCHS, SAMPLE_SECONDS, SAMPLES, Request, Result

ROOT = Path(__file__).resolve().parents[2]


def build(folder: Path) -> Path:
    """Returns the folder of the programs."""
    jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", str(len(os.sched_getaffinity(0))))
    subprocess.run(["cmake", "-S", ROOT, "-B", folder], stdout=sys.stderr, check=True)
    command = ["cmake", "--build", str(folder), "--parallel", jobs, "--target", "mind_bench", "fashion_mnist"]
    subprocess.run(command, stdout=sys.stderr, check=True)
    return folder / "bin"


def list_operations(binaries: Path, device: str) -> list[str]:
    listing = output_of(binaries / "mind_bench", ["--benchmark_list_tests"], MIND_DEVICE=device)
    return [name.removesuffix("/real_time") for name in listing.split()]


def measure(binaries: Path, request: Request) -> Result:
    seconds = time_operations(binaries, request) if request.operations else {}
    if request.epochs:
        seconds |= time_epochs(binaries, request)
    return Result(version(request.device), seconds)


def version(device: str) -> str:
    parts = [f"checkout {first_line('git', '-C', str(ROOT), 'describe', '--always', '--dirty')}"]
    if device == "cpu":
        compiler = os.environ.get("MIND_CC") or shutil.which("clang") or "cc"
        parts.append(f"kernels by {first_line(compiler, '--version')}")
    return ", ".join(parts + [f"{name}={value}" for name, value in os.environ.items() if name.startswith("MIND_")])


def time_operations(binaries: Path, request: Request, **settings: str) -> dict[str, float]:
    arguments = [
        *request.operations,
        f"--benchmark_repetitions={SAMPLES}",
        f"--benchmark_min_time={SAMPLE_SECONDS}",
        "--benchmark_format=json",
    ]
    report = json.loads(output_of(binaries / "mind_bench", arguments, MIND_DEVICE=request.device, **settings))

    def microseconds(name: str) -> list[float]:
        return [run["real_time"] for run in report["benchmarks"] if run["name"] == f"{name}/real_time"]

    return {name: statistics.median(microseconds(name)) * 1e-6 for name in request.operations}


def time_epochs(binaries: Path, request: Request) -> dict[str, float]:
    """With empty caches, ours and the CUDA driver's, so that the first epoch includes all compilation."""
    arguments = ["--epochs", str(len(EPOCHS)), "--data", str(request.data)]
    with tempfile.TemporaryDirectory() as cache:
        settings = {"MIND_DEVICE": request.device, "MIND_CACHE_DIR": cache, "CUDA_CACHE_DISABLE": "1"}
        output = output_of(binaries / "fashion_mnist", arguments, **settings)
    times = re.findall(r"^epoch .* ([\d.]+) s$", output, re.MULTILINE)
    return dict(zip(EPOCHS, map(float, times), strict=True))


def output_of(program: Path, arguments: list[str], **settings: str) -> str:
    return run(program, arguments, **settings).stdout


def run(program: Path, arguments: list[str], **settings: str) -> subprocess.CompletedProcess[str]:
    result = subprocess.run([program, *arguments], env=os.environ | settings, capture_output=True, text=True)
    if result.returncode != 0:
        raise ChildProcessError(f"{program} exited with {result.returncode}:\n{result.stderr.strip()}")
    return result
