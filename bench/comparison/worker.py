"""A contender's process: `mind_bench --serve`, or peer.py. It answers each line of JSON with one, or with an `error`.

| Command | Arguments | Answer |
| start | | a peer's `version`, or why it is `absent` |
| prepare | case, folder | empty if it has no such case. MIND describes the work, and a peer has a `note` |
| share | folder | MIND writes inputs.safetensors, from which a peer prepares |
| check | path | It writes the results of one call there, as .npz |
| time | duration, group | the mean `seconds` of a call, over at least that long, waiting after each group of calls |
"""

import contextlib
import json
import math
import os
import re
import select
import signal
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .floor import FLOOR, signal_group

PEERS = {
    "cpu": ["PyTorch", "ONNXRuntime", "OpenBLAS", "tinygrad", "llama.cpp"],
    "cuda": ["PyTorch", "torch.compile", "cuBLAS", "tinygrad"],
}


@dataclass
class Worker:
    """Its process starts with the first question, and again after a failure, which may have broken its device."""

    name: str
    command: Sequence[str | Path]
    settings: dict[str, str]
    # The seconds that an answer may take.
    patience: float = math.inf
    greeting: dict[str, str] = field(default_factory=dict)
    process: "subprocess.Popen[str] | None" = None

    def start(self) -> None:
        if self.process:
            return
        environment, pipe = os.environ | self.settings, subprocess.PIPE
        # In a group of its own, a stopped process is ended by the system if this one is killed.
        with FLOOR.lock:
            self.process = subprocess.Popen(
                self.command, env=environment, stdin=pipe, stdout=pipe, text=True, preexec_fn=os.setpgrp
            )
            signal_group(self.process, signal.SIGSTOP)
        self.greeting = self.ask("start")

    def ask(self, command: str, **arguments: object) -> dict[str, Any]:
        """Raises ChildProcessError if the worker fails."""
        self.start()
        assert self.process
        with FLOOR.running(self.process):
            answer = self.exchange(json.dumps({"command": command, **arguments}))
        if "error" in answer:
            signal_group(self.process, signal.SIGKILL)
            self.close()
            raise ChildProcessError(answer["error"])
        return answer

    def exchange(self, request: str) -> dict[str, Any]:
        assert self.process and self.process.stdin and self.process.stdout
        with contextlib.suppress(BrokenPipeError):
            os.write(self.process.stdin.fileno(), f"{request}\n".encode())
        deadline = FLOOR.clock() + self.patience
        while not select.select([self.process.stdout], [], [], 1)[0]:
            if FLOOR.clock() > deadline:
                return {"error": f"no answer in {self.patience:g} s"}
        line = self.process.stdout.readline()
        return dict(json.loads(line)) if line else {"error": f"its process ended with {self.process.wait()}"}

    def close(self) -> None:
        if self.process:
            with FLOOR.running(self.process):
                self.process.communicate()  # It ends with its input.
            self.process = None

    def peak_bytes(self) -> int:
        self.start()
        assert self.process
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return 1024 * int(re.findall(r"VmHWM:\s*(\d+) kB", status)[0])


def python_module(name: str) -> tuple[list[str], dict[str, str]]:
    """The command and the settings that run a module of this package."""
    path = os.pathsep.join(filter(None, [str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH")]))
    return [sys.executable, "-m", f"{__package__}.{name}"], {"PYTHONPATH": path}


def peer(name: str, device: str) -> Worker:
    command, settings = python_module("peer")
    return Worker(name, [*command, name.lower().replace(".", "_"), device], settings)
