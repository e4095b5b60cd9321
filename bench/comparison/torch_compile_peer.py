"""PyTorch under torch.compile, in its default mode and with static shapes."""

import functools

import torch

from . import pytorch_peer
from .protocol import Case, Workload

# Their targets are set against eager PyTorch, and compiling them would take most of a run.
LEFT_OUT = ("resnet50", "gpt2_decode", "llama_decode", "cold_start", "warm_start")


def version(device: str) -> str:
    pytorch_peer.version(device)
    return f"{torch.__version__}, default mode"


def prepare(case: Case) -> Workload | None:
    torch.compiler.reset()  # Or a function that many cases share would reach its limit of compilations.
    if case.kind in LEFT_OUT:
        pytorch_peer.free_memory()
        return None
    return pytorch_peer.prepare(case, functools.partial(torch.compile, dynamic=False))
