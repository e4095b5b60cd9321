"""The little of CUDA's driver that cuBLAS and a copy need."""

import contextlib
import ctypes
import functools
import weakref
from collections.abc import Iterator


@functools.cache
def driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def call(name: str, *arguments: object) -> None:
    if status := getattr(driver(), name)(*arguments):
        raise OSError(f"{name} failed with CUDA error {status}")


def enter_context() -> None:
    """The primary one of the first device, for the calling thread."""
    context = ctypes.c_void_p()
    call("cuInit", 0)
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
    call("cuCtxSetCurrent", context)


@contextlib.contextmanager
def brief_context() -> Iterator[None]:
    enter_context()
    try:
        yield
    finally:
        call("cuDevicePrimaryCtxRelease_v2", 0)


def synchronize() -> None:
    call("cuCtxSynchronize")


class Memory:
    def __init__(self, count: int) -> None:
        self.address, self.size = ctypes.c_void_p(), ctypes.c_size_t(count)
        call("cuMemAlloc_v2", ctypes.byref(self.address), self.size)
        self.free = weakref.finalize(self, driver().cuMemFree_v2, self.address)
