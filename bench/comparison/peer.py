"""The program of a peer's process, which follows the commands that worker.py describes."""

import importlib
import json
import os
import sys
import time
import traceback
from pathlib import Path

import numpy

from .protocol import Case, Workload, thinned


def seconds_per_call(workload: Workload, duration: float, group: int) -> float:
    call, wait, calls = workload.call, workload.wait, [None] * group
    if workload.times_itself:
        seconds = call()
        assert isinstance(seconds, float)
        return seconds
    count, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < duration or count == 0:
        for _ in calls:
            call()
        wait()
        count += group
    return elapsed / count


class Peer:
    """Each method is a command."""

    workload: Workload | None

    def __init__(self, name: str, device: str) -> None:
        self.name, self.device = name, device

    def start(self) -> dict[str, object]:
        try:
            self.module = importlib.import_module(f".{self.name}_peer", __package__)
            return {"version": self.module.version(self.device)}
        except ImportError as error:
            return {"absent": str(error)}

    def prepare(self, case: str, folder: str) -> dict[str, object]:
        kind, extents, precision, *_ = *case.split("/"), "", ""
        sizes = [int(extent) for extent in extents.split("x") if extent]
        self.workload = None  # Its memory goes first.
        self.workload = self.module.prepare(Case(kind, sizes, precision or "f32", self.device, Path(folder)))
        return {"note": self.workload.note} if self.workload else {}

    def check(self, path: str) -> dict[str, object]:
        assert self.workload
        numpy.savez(path, **{str(n): thinned(array) for n, array in enumerate(self.workload.results())})
        return {}

    def time(self, duration: float, group: int) -> dict[str, object]:
        assert self.workload
        return {"seconds": seconds_per_call(self.workload, duration, group)}


def serve(peer: Peer) -> None:
    # What a library prints must not pass for an answer.
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    for line in sys.stdin:
        request = json.loads(line)
        try:
            answer = getattr(peer, request.pop("command"))(**request)
        except Exception as error:
            traceback.print_exc(limit=-3)
            answer = {"error": f"{type(error).__name__}: {error}"}
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    serve(Peer(*sys.argv[1:]))
