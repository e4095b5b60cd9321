"""The peak of resident memory, in a fresh process for each case."""

import tempfile
from contextlib import closing

from . import worker
from .ours import Programs

CASES = ("matmul/2048", "gelu_chain", "conv_relu", "causal_attention_backward", "sgd_step", "resnet50")


def peak_after(contender: worker.Worker, case: str, folder: str) -> int:
    contender.ask("prepare", case=case, folder=folder)
    for _ in range(3):
        contender.ask("time", duration=0, group=1)
    return contender.peak_bytes()


def peaks(case: str, programs: Programs) -> tuple[int, int]:
    """In bytes: that of all of MIND's process, and that of PyTorch's less what its import takes."""
    with tempfile.TemporaryDirectory(prefix="mind-compare-") as folder:
        with closing(programs.worker("MIND")) as ours:
            our_peak = peak_after(ours, case, folder)
            ours.ask("share", folder=folder)
        with closing(worker.peer("PyTorch", programs.device)) as pytorch:
            imported = pytorch.peak_bytes()
            return our_peak, peak_after(pytorch, case, folder) - imported
