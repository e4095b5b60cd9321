"""Describes the machine."""

import os
import platform
import re
import shutil
import subprocess
from pathlib import Path


def cpu_field(name: str) -> str:
    found = re.search(rf"^{name}\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return found[1] if found else ""


def cpu() -> str:
    vectors = [flag for flag in ("avx2", "avx512f") if flag in cpu_field("flags").split()]
    return ", ".join([cpu_field("model name") or platform.machine(), f"{len(os.sched_getaffinity(0))} cores", *vectors])


def gpu() -> str:
    return first_line("nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader")


def first_line(*command: str) -> str:
    output = subprocess.run(command, capture_output=True, text=True).stdout if shutil.which(command[0]) else ""
    return output.partition("\n")[0] or "unknown"
