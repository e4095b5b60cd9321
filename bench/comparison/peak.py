"""The machine's peak, from the loops of peak.c on every thread, or a GPU's bandwidth."""

import ctypes
import shutil
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from . import cuda
from .hardware import cpu_field
from .ours import c_compiler
from .protocol import aligned_bytes, run, threads

# For each thread: together, well beyond the last cache.
BYTES = 256 << 20
GPU_BYTES = 1 << 30


@dataclass(frozen=True)
class Peak:
    # None on a GPU, where each precision has its own.
    flops: float | None
    bytes: float


def best_rate(work: Callable[[int], float]) -> float:
    """`work` takes a thread's number, and returns how much it did. ctypes lets go of Python's lock meanwhile."""

    def rate() -> float:
        start = time.perf_counter()
        return sum(pool.map(work, range(threads()))) / (time.perf_counter() - start)

    with ThreadPoolExecutor(threads()) as pool:
        return max(rate() for _ in range(30))


def measure(earlier: Peak | None = None) -> Peak | None:
    """At least what it was earlier. None on a machine without a C compiler."""
    if not shutil.which(c_compiler()):
        return None
    with tempfile.TemporaryDirectory() as folder:
        flags = ["-O2", "-march=native", "-ffp-contract=fast", "-shared", "-fPIC"]
        if "avx512f" in cpu_field("flags").split():
            flags.append("-mprefer-vector-width=512")  # Or clang splits each vector in two.
        run([c_compiler(), *flags, Path(__file__).with_suffix(".c"), "-o", f"{folder}/peak.so"])
        loops = ctypes.CDLL(f"{folder}/peak.so")
    loops.multiply_add.restype = loops.read_memory.restype = ctypes.c_double
    memory = aligned_bytes(threads() * BYTES).reshape(threads(), BYTES)
    memory[:] = 0x3F
    flops = best_rate(lambda _: loops.multiply_add(ctypes.c_size_t(5_000_000)))
    read = best_rate(lambda thread: loops.read_memory(memory[thread].ctypes, ctypes.c_size_t(BYTES)))
    return Peak(max(flops, earlier.flops or 0), max(read, earlier.bytes)) if earlier else Peak(flops, read)


def measure_gpu() -> Peak:
    """What a large copy reads and writes."""
    copies = 10
    with cuda.brief_context():
        source, target = cuda.Memory(GPU_BYTES), cuda.Memory(GPU_BYTES)

        def rate() -> float:
            start = time.perf_counter()
            for _ in range(copies):
                cuda.call("cuMemcpyDtoDAsync_v2", target.address, source.address, source.size, None)
            cuda.synchronize()
            return 2 * copies * GPU_BYTES / (time.perf_counter() - start)

        best = max(rate() for _ in range(10))
        source.free()
        target.free()
    return Peak(None, best)
