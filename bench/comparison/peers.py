"""Runs each peer in a fresh process, where no other's threads or memory disturb it."""

import importlib
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor

from .protocol import Request, Result

# Each has a module NAME_peer, whose `measure` raises ImportError if the peer is absent.
BY_DEVICE = {"cpu": ["PyTorch", "OpenBLAS"], "cuda": ["PyTorch"]}


def measure(peer: str, request: Request) -> Result:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(measure_here, peer, request).result()


def measure_here(peer: str, request: Request) -> Result:
    if threads := os.environ.get("MIND_THREADS"):
        os.environ.update(OMP_NUM_THREADS=threads, MKL_NUM_THREADS=threads, OPENBLAS_NUM_THREADS=threads)
    # A system may set these to hold OpenBLAS, which a PyTorch may also use, to an old kernel.
    os.environ.pop("OPENBLAS_CORETYPE", None)
    os.environ.pop("OPENBLAS_L2_SIZE", None)
    try:
        result: Result = importlib.import_module(f".{peer.lower()}_peer", __package__).measure(request)
    except ImportError as error:
        return Result(f"absent ({error})", {})
    return result
