"""The system's OpenBLAS, for the matrix products."""

import array
import ctypes
import math
import os
import random

from .hardware import cpu_field
from .protocol import Request, Result, median_seconds, parse_case

ROW_MAJOR, PLAIN, TRANSPOSED = 101, 111, 112
FORMS = {"matmul": (PLAIN, PLAIN), "matmul_at_b": (TRANSPOSED, PLAIN), "matmul_a_bt": (PLAIN, TRANSPOSED)}


def measure(request: Request) -> Result:
    library = load()
    products = [name for name in request.operations if parse_case(name)[0] in FORMS]
    seconds = {name: time_product(library, name) for name in products}
    library.openblas_get_config.restype = ctypes.c_char_p
    return Result(f"{library.openblas_get_config().decode()}, {library.openblas_get_num_threads()} threads", seconds)


def load() -> ctypes.CDLL:
    # Left to itself, OpenBLAS runs its SSE3 kernel on any processor that is newer than it is.
    flags = cpu_field("flags").split()
    if "avx512vl" in flags:
        os.environ["OPENBLAS_CORETYPE"] = "SkylakeX"
    elif "avx2" in flags:
        os.environ["OPENBLAS_CORETYPE"] = "Zen" if cpu_field("vendor_id") == "AuthenticAMD" else "Haswell"
    try:
        return ctypes.CDLL("libopenblas.so.0")
    except OSError as error:
        raise ImportError("install libopenblas-dev") from error


def normal(count: int) -> "ctypes.Array[ctypes.c_float]":
    """Repeats a block of prime length, as Python is slow to draw millions. It starts on a cache line, as ours do."""
    block = array.array("f", (random.gauss(0, 1) for _ in range(10007)))
    values = block * (count // len(block) + 2)
    return (ctypes.c_float * count).from_buffer(values, -values.buffer_info()[0] % 64)


def time_product(library: ctypes.CDLL, name: str) -> float:
    operation, (m, k, n) = parse_case(name)
    left, right = FORMS[operation]
    a, b, c = normal(m * k), normal(k * n), normal(m * n)
    a_stride, b_stride = k if left == PLAIN else m, n if right == PLAIN else k
    one, zero = ctypes.c_float(1), ctypes.c_float(0)

    def call() -> None:
        library.cblas_sgemm(ROW_MAJOR, left, right, m, n, k, one, a, a_stride, b, b_stride, zero, c, n)

    call()
    last_row = a[-k:] if left == PLAIN else a[m - 1 :: m]
    last_column = b[n - 1 :: n] if right == PLAIN else b[-k:]
    expected = math.fsum(x * y for x, y in zip(last_row, last_column, strict=True))
    if not math.isclose(c[-1], expected, abs_tol=1e-3 * math.sqrt(k)):
        raise ArithmeticError(f"OpenBLAS, {name}: the last element is {c[-1]}, not {expected}")
    return median_seconds(call)
