"""The system's OpenBLAS, for the matrix products."""

import ctypes
import functools
import os

from .hardware import cpu_field
from .protocol import TRANSPOSITIONS, Array, Case, Workload, aligned_bytes

ROW_MAJOR, PLAIN, TRANSPOSED = 101, 111, 112


@functools.cache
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


def version(device: str) -> str:
    library = load()
    library.openblas_get_config.restype = ctypes.c_char_p
    return f"{library.openblas_get_config().decode()}, {library.openblas_get_num_threads()} threads"


def prepare(case: Case) -> Workload | None:
    if case.kind not in TRANSPOSITIONS or case.precision != "f32":
        return None
    left, right = (TRANSPOSED if transposed else PLAIN for transposed in TRANSPOSITIONS[case.kind])
    (m, k, n), (a, b) = case.extents, case.operands()
    c = aligned_bytes(4 * m * n).view("float32").reshape(m, n)
    one, zero, library = ctypes.c_float(1), ctypes.c_float(0), load()
    first, second, result = ((array.ctypes.data_as(ctypes.c_void_p), array.shape[1]) for array in (a, b, c))
    if m == 1:  # sgemm would pack the matrix, which is read only once.
        form = PLAIN if right == TRANSPOSED else TRANSPOSED
        call = functools.partial(
            library.cblas_sgemv, ROW_MAJOR, form, *b.shape, one, *second, first[0], 1, zero, result[0], 1
        )
    else:
        call = functools.partial(
            library.cblas_sgemm, ROW_MAJOR, left, right, m, n, k, one, *first, *second, zero, *result
        )

    def results() -> list[Array]:
        call()
        return [c]

    return Workload(call, results)
