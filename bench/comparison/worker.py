"""A contender's process: `mind_bench --serve`, or peer.py. It answers each line of JSON with one.

| Command | Arguments | Answer |
| start | | a peer's `version`, or why it is `absent` |
| prepare | case, folder | empty if it has no such case. MIND describes the work, and a peer has a `note` |
| check | folder | It writes the results of one call to results.npz. MIND first writes inputs.safetensors |
| time | duration | the mean `seconds` of a call, over at least that long |
"""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

PEERS = {"cpu": ["PyTorch", "ONNXRuntime", "OpenBLAS", "tinygrad", "llama.cpp"], "cuda": ["PyTorch"]}


class Worker:
    def __init__(self, name: str, process: "subprocess.Popen[str]") -> None:
        self.name, self.process = name, process
        self.greeting = self.ask("start")

    def ask(self, command: str, **arguments: object) -> dict[str, Any]:
        """Between questions the process is stopped, or its spinning threads would slow the next contender."""
        assert self.process.stdin and self.process.stdout
        self.process.send_signal(signal.SIGCONT)
        print(json.dumps({"command": command, **arguments}), file=self.process.stdin, flush=True)
        if not (line := self.process.stdout.readline()):
            raise ChildProcessError(f"{self.name} exited with {self.process.wait()}")
        self.process.send_signal(signal.SIGSTOP)
        answer: dict[str, Any] = json.loads(line)
        return answer

    def peak_bytes(self) -> int:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return 1024 * int(re.findall(r"VmHWM:\s*(\d+) kB", status)[0])


@contextlib.contextmanager
def started(name: str, command: Sequence[str | Path], **settings: str) -> Iterator[Worker]:
    # In a group of its own, a stopped process is ended by the system if this one is killed.
    environment, pipe = os.environ | settings, subprocess.PIPE
    with subprocess.Popen(command, env=environment, stdin=pipe, stdout=pipe, text=True, preexec_fn=os.setpgrp) as child:
        try:
            yield Worker(name, child)
        finally:
            child.send_signal(signal.SIGCONT)  # It ends with its input.


def python_module(name: str) -> tuple[list[str], dict[str, str]]:
    """The command and the settings that run a module of this package."""
    path = os.pathsep.join(filter(None, [str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH")]))
    return [sys.executable, "-m", f"{__package__}.{name}"], {"PYTHONPATH": path}


def peer(name: str, device: str) -> contextlib.AbstractContextManager[Worker]:
    command, settings = python_module("peer")
    return started(name, [*command, name.lower().replace(".", "_"), device], **settings)
