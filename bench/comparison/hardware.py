"""Describes the machine."""

import math
import os
import platform
import re
import shutil
import subprocess
from pathlib import Path


def cpu_field(name: str) -> str:
    found = re.search(rf"^{name}\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return found[1] if found else ""


def cores() -> int:
    """Those that this process may run on, or fewer if its container has a quota."""
    files = [Path("/sys/fs/cgroup", name) for name in ("cpu.max", "cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us")]
    words, allowed = (
        [word for file in files if file.exists() for word in file.read_text().split()],
        len(os.sched_getaffinity(0)),
    )
    return min(allowed, math.ceil(int(words[0]) / int(words[1]))) if words and words[0].isdigit() else allowed


def cpu() -> str:
    vectors = [flag for flag in ("avx2", "avx512f") if flag in cpu_field("flags").split()]
    return ", ".join([cpu_field("model name") or platform.machine(), f"{cores()} cores", *vectors])


def gpu() -> str:
    return first_line("nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader")


def first_line(*command: str) -> str:
    output = subprocess.run(command, capture_output=True, text=True).stdout if shutil.which(command[0]) else ""
    return output.partition("\n")[0] or "unknown"
