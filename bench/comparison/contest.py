"""One case: the contenders show that they agree, and then take short turns."""

import math
import shutil
import statistics
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy

from .floor import FLOOR
from .protocol import Array
from .worker import Worker

TURN_SECONDS = 0.04
LONG_CALL_SECONDS = 5 * TURN_SECONDS
# Noise doesn't decide against a contender that takes this many times as long as the first, so one turn is enough.
FAR_BEHIND = 8
# The call must be long too, and on a GPU this is long.
SLOW_ON_GPU_SECONDS = 0.002
# Ends the name of a row that has the time to compile a case and call it once.
FIRST_CALL = ", first call"


@dataclass(frozen=True)
class Rules:
    rounds: int
    # Calls only queue their work, so a turn waits once for many.
    asynchronous: bool
    # The contenders prepare at the same time.
    concurrent: bool


@dataclass
class Row:
    case: str
    # By contender. The first is the base, with which the others are compared. Empty if that one failed.
    seconds: dict[str, float] = field(default_factory=dict)
    # As in bench/workload.h.
    work: dict[str, float] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)

    @property
    def base_seconds(self) -> float:
        return next(iter(self.seconds.values()))

    def ratio(self, contender: str) -> float:
        return self.seconds[contender] / self.base_seconds


@dataclass(frozen=True)
class Entry:
    results: list[Array]
    first_call_seconds: float
    note: str


def alternate(turns: dict[str, Callable[[], float]], rules: Rules) -> dict[str, float]:
    """The medians. The order is reversed in every other round, so that a machine that drifts favours nobody."""
    samples = {name: [turn()] for name, turn in turns.items()}
    base = next(iter(samples.values()))[0]
    slow = SLOW_ON_GPU_SECONDS if rules.asynchronous else LONG_CALL_SECONDS
    close = [name for name in turns if samples[name][0] < max(FAR_BEHIND * base, slow)]
    for _ in range(rules.rounds - 1):
        close.reverse()
        for name in close:
            samples[name].append(turns[name]())
    return {name: statistics.median(times) for name, times in samples.items()}


def turn(worker: Worker, row: Row, rules: Rules) -> float:
    """NaN once the worker has failed, which the row then says."""
    if worker.name in row.failures:
        return math.nan
    try:
        # Another contender has had the caches, which doesn't matter to a long call.
        warm_up: float = worker.ask("time", duration=TURN_SECONDS / 4, group=1)["seconds"]
        if warm_up > LONG_CALL_SECONDS:
            return warm_up
        if not rules.asynchronous:
            return float(worker.ask("time", duration=TURN_SECONDS, group=1)["seconds"])
        # After a rest a GPU is a tenth faster, until its limit of power lowers the clock. That takes about a turn.
        settled = worker.ask("time", duration=TURN_SECONDS / 2, group=math.ceil(TURN_SECONDS / warm_up))["seconds"]
        return float(worker.ask("time", duration=0, group=math.ceil(TURN_SECONDS / settled))["seconds"])
    except ChildProcessError as error:
        row.failures[worker.name] = str(error)
        return math.nan


def enter(worker: Worker, case: str | None, folder: str, rules: Rules) -> Entry | None:
    """Prepares the case, unless that is None, and calls it. Returns None if the worker has no such case."""
    answer = worker.ask("prepare", case=case, folder=folder) if case else {}
    if case and not answer:
        return None
    path, start = Path(folder, f"{worker.name}.npz"), FLOOR.clock()
    worker.ask("check", path=str(path))
    seconds = FLOOR.clock() - start
    if rules.asynchronous:  # A second call may capture a graph, and must not pass for that of a slow peer.
        worker.ask("time", duration=0, group=1)
    with numpy.load(path) as arrays:
        return Entry([arrays[name] for name in sorted(arrays)], seconds, answer.get("note", ""))


def require_agreement(results: list[Array], expected: list[Array], work: dict[str, float]) -> None:
    shapes, expected_shapes = [array.shape for array in results], [array.shape for array in expected]
    if shapes != expected_shapes:
        raise ArithmeticError(f"the results have shapes {shapes}, not {expected_shapes}")
    for number, (array, ours) in enumerate(zip(results, expected, strict=True)):
        error = abs(array - ours).max() / max(abs(ours).max(), work["scale"], 1e-30)
        if not error <= work["tolerance"]:
            raise ArithmeticError(f"result {number} differs from MIND's by {error:.2g} of its largest element")


def qualify(row: Row, workers: list[Worker], folder: str, rules: Rules) -> dict[str, Entry]:
    """Those that have the case and agree with the first. Raises ChildProcessError if that one fails."""
    base, *others = workers
    row.work = base.ask("prepare", case=row.case, folder=folder)
    base.ask("share", folder=folder)
    with ThreadPoolExecutor(len(workers) if rules.concurrent else 1) as pool:
        first = pool.submit(enter, base, None, folder, rules)
        rest = {worker.name: pool.submit(enter, worker, row.case, folder, rules) for worker in others}
    expected = first.result()
    assert expected
    entries = {base.name: expected}
    for name, future in rest.items():
        try:
            if entry := future.result():
                require_agreement(entry.results, expected.results, row.work)
                entries[name], row.notes[name] = entry, entry.note
        except (ChildProcessError, ArithmeticError) as error:
            row.failures[name] = str(error)
    return entries


def folder_in_memory() -> str | None:
    """Gigabytes of operands would wait for a disk."""
    folder = "/dev/shm"
    return folder if Path(folder).is_dir() and shutil.disk_usage(folder).free > 6 << 30 else None


def hold(case: str, workers: list[Worker], rules: Rules) -> list[Row]:
    row, base = Row(case), workers[0].name
    with tempfile.TemporaryDirectory(prefix="mind-compare-", dir=folder_in_memory()) as folder:
        try:
            entries = qualify(row, workers, folder, rules)
        except ChildProcessError as error:
            return [Row(case, failures={base: str(error)})]
        turns = {worker.name: partial(turn, worker, row, rules) for worker in workers if worker.name in entries}
        with FLOOR.held():
            seconds = alternate(dict(turns), rules)
    if base not in row.failures:
        row.seconds = {name: time for name, time in seconds.items() if name not in row.failures}
    first_calls = Row(case + FIRST_CALL, {name: entry.first_call_seconds for name, entry in entries.items()})
    return [row, first_calls] if row.work["times_compilation"] else [row]
