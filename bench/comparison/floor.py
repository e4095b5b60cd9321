"""Who may run. Any number of contenders prepare at once, but those that are timed have the machine to themselves.

A process is stopped whenever it is not wanted, or its spinning threads would slow the others.
"""

import contextlib
import os
import signal
import subprocess
import threading
import time
from collections.abc import Iterator

# For a GPU to finish what the stopped processes had queued.
DRAIN_SECONDS = 0.05


def signal_group(process: "subprocess.Popen[str]", number: int) -> None:
    """The process leads a group, which has its compilers too."""
    if process.returncode is None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, number)


class Floor:
    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.busy: set[subprocess.Popen[str]] = set()
        self.held_seconds = 0.0

    @contextlib.contextmanager
    def running(self, process: "subprocess.Popen[str]") -> Iterator[None]:
        with self.lock:
            self.busy.add(process)
            signal_group(process, signal.SIGCONT)
        try:
            yield
        finally:
            with self.lock:
                self.busy.remove(process)
                signal_group(process, signal.SIGSTOP)

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        """Meanwhile only the calling thread can have processes running."""
        with self.lock:
            start = time.monotonic()
            for process in self.busy:
                signal_group(process, signal.SIGSTOP)
            time.sleep(DRAIN_SECONDS if self.busy else 0)
            try:
                yield
            finally:
                self.held_seconds += time.monotonic() - start
                for process in self.busy:
                    signal_group(process, signal.SIGCONT)

    def clock(self) -> float:
        """In seconds, without those in which another thread held the floor."""
        with self.lock:
            return time.monotonic() - self.held_seconds


FLOOR = Floor()
