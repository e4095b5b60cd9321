"""What a peer is given, and what it makes of it.

A peer is a module NAME_peer with two functions. `version(device)` raises ImportError if the peer is absent, and
`prepare(case)` returns a Workload, or None if the peer has no counterpart of the case.
"""

import json
import os
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy

Array = Any
# NumPy has no bf16, so those stay bits.
DTYPES = {"F32": "float32", "F16": "float16", "BF16": "uint16", "I64": "int64"}


@dataclass(frozen=True)
class Case:
    kind: str
    extents: list[int]
    device: str
    folder: Path

    def inputs(self) -> dict[str, Array]:
        """Those that MIND had: operands under their positions, and weights under their names."""
        with (self.folder / "inputs.safetensors").open("rb") as file:
            entries = json.loads(file.read(int.from_bytes(file.read(8), "little")))
            entries.pop("__metadata__", None)
            start, arrays = file.tell(), {}
            for name, entry in entries.items():
                begin, end = entry["data_offsets"]
                file.seek(start + begin)
                file.readinto(memory := aligned_bytes(end - begin))
                arrays[name] = memory.view(DTYPES[entry["dtype"]]).reshape(entry["shape"])
        return arrays

    def operands(self) -> list[Array]:
        return [array for _, array in sorted(self.inputs().items())]


@dataclass(frozen=True)
class Workload:
    call: Callable[[], object]
    # Makes one call, and returns what must agree with MIND's results.
    results: Callable[[], Sequence[Array]]
    # Until the device has done what was asked of it.
    wait: Callable[[], object] = lambda: None
    # `call` returns its own time, in seconds.
    times_itself: bool = False
    # What the reader should know of the peer's settings.
    note: str = ""


def aligned_bytes(count: int) -> Array:
    """They start on a cache line, as those of MIND and of PyTorch do."""
    memory = numpy.empty(count + 64, "uint8")
    return memory[-memory.ctypes.data % 64 :][:count]


def threads() -> int:
    return int(os.environ["MIND_THREADS"])


def run(command: Sequence[str | Path], **settings: str) -> subprocess.CompletedProcess[str]:
    result = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    if result.returncode != 0:
        raise ChildProcessError(f"{command[0]} exited with {result.returncode}:\n{result.stderr.strip()}")
    return result
