"""Holds all contests. Each team has a process for every contender, and takes the next case when it is free."""

import collections
import contextlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from . import contest
from .contest import Row, Rules
from .worker import Worker

# It starts first, since the whole run would wait for it, and in processes that have compiled nothing.
LONGEST_TO_COMPILE = "gpt2_step"


def greet(worker: Worker) -> None:
    try:
        worker.start()
    except ChildProcessError as error:
        worker.greeting = {"absent": str(error)}


def present(team: list[Worker]) -> list[Worker]:
    """The first is the base, whose absence would be a failure of each case."""
    return [team[0], *(worker for worker in team[1:] if "absent" not in worker.greeting)]


def hold_all(cases: list[str], teams: list[list[Worker]], rules: Rules, announce: Callable[[Row], None]) -> list[Row]:
    """Announces each row when it is finished, and returns them in the order of the cases."""
    pending = collections.deque(sorted(cases, key=lambda case: not case.startswith(LONGEST_TO_COMPILE)))
    rows: dict[str, list[Row]] = {}

    def next_case() -> str | None:
        with contextlib.suppress(IndexError):
            return pending.popleft()
        return None

    def work_through(team: list[Worker]) -> None:
        with contextlib.ExitStack() as stack:
            for worker in team:
                stack.callback(worker.close)
            with ThreadPoolExecutor(len(team)) as greeters:
                list(greeters.map(greet, team))
            while case := next_case():
                rows[case] = contest.hold(case, present(team), rules)
                for row in rows[case]:
                    announce(row)

    with ThreadPoolExecutor(len(teams)) as pool:
        try:
            list(pool.map(work_through, teams))
        finally:
            pending.clear()  # After an interrupt, each team ends with the case that it has.
    return [row for case in cases for row in rows[case]]
