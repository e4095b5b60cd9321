"""What a peer is given, and what it makes of it.

A peer is a module NAME_peer with two functions. `version(device)` raises ImportError if the peer is absent, and
`prepare(case)` returns a Workload, or None if the peer has no counterpart of the case.
"""

import json
import math
import os
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy

Array = Any
Call = Callable[[], Any]
# NumPy has neither bf16 nor fp8, so those stay bits.
DTYPES = {"F32": "float32", "F16": "float16", "BF16": "uint16", "F8_E4M3": "uint8", "I64": "int64", "U8": "uint8"}
# Whether the first factor is stored transposed, and the second.
TRANSPOSITIONS = {
    "matmul": (False, False),
    "matmul_at_b": (True, False),
    "matmul_a_bt": (False, True),
    "matmul_at_bt": (True, True),
}
MOST_COMPARED = 1 << 22


@dataclass(frozen=True)
class Case:
    kind: str
    extents: list[int]
    precision: str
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
                if self.device == "cpu":
                    file.seek(start + begin)
                    file.readinto(memory := aligned_bytes(end - begin))
                else:  # It is only uploaded.
                    memory = numpy.asarray(numpy.memmap(file, "uint8", "c", start + begin, end - begin))
                arrays[name] = memory.view(DTYPES[entry["dtype"]]).reshape(entry["shape"])
        return arrays

    def operands(self) -> list[Array]:
        return [array for _, array in sorted(self.inputs().items())]


@dataclass(frozen=True)
class Workload:
    call: Call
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


def widened(array: Array) -> Array:
    """In f32, from floats or the bits of bf16."""
    return (array.astype("uint32") << 16).view("float32") if array.dtype == "uint16" else array.astype("float32")


def thinned(result: Array) -> Array:
    """What is compared of a result, which may be a peer's tensor. An odd step comes to every column of every tile."""
    count = math.prod(result.shape)
    return result if count <= MOST_COMPARED else result.reshape(-1)[:: math.ceil(count / MOST_COMPARED) | 1]


def threads() -> int:
    return int(os.environ["MIND_THREADS"])


def run(command: Sequence[str | Path], **settings: str) -> subprocess.CompletedProcess[str]:
    result = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    if result.returncode != 0:
        raise ChildProcessError(f"{command[0]} exited with {result.returncode}:\n{result.stderr.strip()}")
    return result
