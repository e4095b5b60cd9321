"""One case: the contenders show that they agree, and then take short turns."""

import statistics
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy

from .protocol import Array
from .worker import Worker

TURN_SECONDS = 0.04
# Noise doesn't decide against a contender that takes this many times as long as the first, so one turn is enough.
FAR_BEHIND = 8


@dataclass
class Row:
    case: str
    # By contender. The first is the base, with which the others are compared.
    seconds: dict[str, float]
    # As in bench/workload.h.
    work: dict[str, float] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)

    @property
    def base_seconds(self) -> float:
        return next(iter(self.seconds.values()))

    def ratio(self, contender: str) -> float:
        return self.seconds[contender] / self.base_seconds


def alternate(turns: dict[str, Callable[[], float]], rounds: int) -> dict[str, float]:
    """The medians. The order is reversed in every other round, so that a machine that drifts favours nobody."""
    samples = {name: [turn()] for name, turn in turns.items()}
    base = next(iter(samples.values()))[0]
    close = [name for name in turns if samples[name][0] < max(FAR_BEHIND * base, 5 * TURN_SECONDS)]
    for _ in range(rounds - 1):
        close.reverse()
        for name in close:
            samples[name].append(turns[name]())
    return {name: statistics.median(times) for name, times in samples.items()}


def turn_of(worker: Worker) -> Callable[[], float]:
    def turn() -> float:
        # Another contender has had the caches, which doesn't matter to a long call.
        warm_up: float = worker.ask("time", duration=TURN_SECONDS / 4)["seconds"]
        return warm_up if warm_up > 5 * TURN_SECONDS else float(worker.ask("time", duration=TURN_SECONDS)["seconds"])

    return turn


def results_of(worker: Worker, folder: str) -> list[Array]:
    worker.ask("check", folder=folder)
    with numpy.load(Path(folder, "results.npz")) as arrays:
        return [arrays[name] for name in sorted(arrays)]


def require_agreement(who: str, results: list[Array], expected: list[Array], work: dict[str, float]) -> None:
    shapes, expected_shapes = [array.shape for array in results], [array.shape for array in expected]
    if shapes != expected_shapes:
        raise ArithmeticError(f"{who}: the results have shapes {shapes}, not {expected_shapes}")
    for number, (array, ours) in enumerate(zip(results, expected, strict=True)):
        error = abs(array - ours).max() / max(abs(ours).max(), work["scale"], 1e-30)
        if not error <= work["tolerance"]:
            raise ArithmeticError(f"{who}: result {number} differs from MIND's by {error:.2g} of its largest element")


def hold(case: str, workers: list[Worker], rounds: int) -> Row:
    base, *others = workers
    with tempfile.TemporaryDirectory(prefix="mind-compare-") as folder:
        work = base.ask("prepare", case=case, folder=folder)
        expected = results_of(base, folder)
        turns, notes = {base.name: turn_of(base)}, {}
        for worker in others:
            if answer := worker.ask("prepare", case=case, folder=folder):
                require_agreement(f"{worker.name}, {case}", results_of(worker, folder), expected, work)
                turns[worker.name], notes[worker.name] = turn_of(worker), answer.get("note", "")
        return Row(case, alternate(turns, rounds), work, notes)
