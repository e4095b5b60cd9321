"""cuBLAS with no framework around it, for the matrix products."""

import ctypes
import functools

import numpy

from . import cuda
from .protocol import TRANSPOSITIONS, Array, Case, Workload, thinned, widened

# The values of cudaDataType and cublasComputeType_t. Products of fp8 are cuBLASLt's, which PyTorch calls.
TYPES = {"f32": (0, 68), "tf32": (0, 77), "f16": (2, 68), "bf16": (14, 68)}
DEFAULT_ALGORITHM = -1


def require(status: int) -> None:
    if status != 0:
        raise OSError(f"cuBLAS failed with status {status}")


@functools.cache
def load() -> tuple[ctypes.CDLL, ctypes.c_void_p]:
    """The library and a handle."""
    for name in ("libcublas.so", "libcublas.so.13", "libcublas.so.12", "/usr/local/cuda/lib64/libcublas.so"):
        try:
            library, handle = ctypes.CDLL(name), ctypes.c_void_p()
        except OSError:
            continue
        cuda.enter_context()
        require(library.cublasCreate_v2(ctypes.byref(handle)))
        return library, handle
    raise ImportError("libcublas is not installed")


def version(device: str) -> str:
    (library, handle), number = load(), ctypes.c_int()
    require(library.cublasGetVersion_v2(handle, ctypes.byref(number)))
    return f"{number.value // 10000}.{number.value // 100 % 100}.{number.value % 100}, cublasGemmEx"


def upload(array: Array) -> cuda.Memory:
    memory = cuda.Memory(array.nbytes)
    cuda.call("cuMemcpyHtoD_v2", memory.address, array.ctypes, memory.size)
    return memory


def prepare(case: Case) -> Workload | None:
    if case.kind not in TRANSPOSITIONS or case.precision not in TYPES:
        return None
    (left, right), (m, k, n), (a, b) = TRANSPOSITIONS[case.kind], case.extents, case.operands()
    (library, handle), (dtype, arithmetic) = load(), TYPES[case.precision]
    c = numpy.empty((m, n), a.dtype)
    memories = upload(a), upload(b), cuda.Memory(c.nbytes)
    first, second, result = ((memory.address, dtype, x.shape[1]) for memory, x in zip(memories, (a, b, c), strict=True))
    one, zero = ctypes.byref(ctypes.c_float(1)), ctypes.byref(ctypes.c_float(0))
    # Its matrices are column-major, so it is asked for the transpose of the product.
    arguments = handle, int(right), int(left), n, m, k, one, *second, *first, zero, *result
    call = functools.partial(library.cublasGemmEx, *arguments, arithmetic, DEFAULT_ALGORITHM)

    def results() -> list[Array]:
        require(call())
        cuda.call("cuMemcpyDtoH_v2", c.ctypes, memories[2].address, memories[2].size)
        return [widened(thinned(c))]

    return Workload(call, results, cuda.synchronize)
