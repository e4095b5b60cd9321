"""A Python process that prints one small product, as bench/startup.cpp has it."""

import re
import sys
from collections.abc import Callable

import numpy

from .protocol import Workload, run

MATRIX = [[1.0, 2.0], [3.0, 4.0]]


def workload(program: str, settings: Callable[[], dict[str, str]] = dict) -> Workload:
    def call() -> str:
        return run([sys.executable, "-c", program], **settings()).stdout

    return Workload(call, lambda: [numpy.array(re.findall(r"\d+\.", call()), "float32").reshape(2, 2)])
