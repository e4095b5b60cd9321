"""Builds and runs MIND's programs."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from .hardware import cores, first_line
from .protocol import run
from .worker import Worker

ROOT = Path(__file__).resolve().parents[2]


@dataclass(frozen=True)
class Programs:
    folder: Path
    device: str
    models: Path | None

    def usual_cases(self) -> list[str]:
        listing = run([self.folder / "mind_bench", "--benchmark_list_tests"], MIND_DEVICE=self.device).stdout
        return [name.removesuffix("/real_time") for name in listing.split()]

    def worker(self, name: str, **settings: str) -> Worker:
        command = [str(self.folder / "mind_bench"), "--serve", f"--models={self.models or ''}"]
        return Worker(name, command, {"MIND_DEVICE": self.device, **settings})


def build(folder: Path) -> Path:
    """Returns the folder of the programs."""
    jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", str(cores()))
    subprocess.run(["cmake", "-S", ROOT, "-B", folder], stdout=sys.stderr, check=True)
    command = ["cmake", "--build", str(folder), "--parallel", jobs, "--target", "mind_bench", "fashion_mnist"]
    subprocess.run(command, stdout=sys.stderr, check=True)
    return folder / "bin"


def c_compiler() -> str:
    return os.environ.get("MIND_CC") or shutil.which("clang") or "cc"


def version(device: str) -> str:
    parts = [f"checkout {first_line('git', '-C', str(ROOT), 'describe', '--always', '--dirty')}"]
    if device == "cpu":
        parts.append(f"kernels by {first_line(c_compiler(), '--version')}")
    return ", ".join(parts + [f"{name}={value}" for name, value in os.environ.items() if name.startswith("MIND_")])
