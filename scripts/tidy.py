"""Runs clang-tidy in parallel on the units that have not already passed as they are now."""

import argparse
import functools
import hashlib
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import unity

ROOT = Path(__file__).resolve().parent.parent
INCLUDE_FOLDERS = [ROOT / "include", ROOT / "src", ROOT / "test", ROOT / "examples"]
SETTINGS = ROOT / ".clang-tidy"


@functools.cache
def direct_includes(file: Path) -> set[Path]:
    names = re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', file.read_text("utf-8"), re.MULTILINE)
    candidates = (folder / name for name in names for folder in [file.parent, *INCLUDE_FOLDERS])
    return {path.resolve() for path in candidates if path.is_file()}


def inputs(unit: Path) -> set[Path]:
    """The unit, and the project's files that it reaches."""
    found = {unit}
    while new := set().union(*map(direct_includes, found)) - found:
        found |= new
    return found


def fingerprint(unit: Path, invocation: str) -> str:
    """Leaves out where the checkout is, so that a stamp holds for every clone."""
    contents = [(str(file), file.read_text("utf-8")) for file in sorted(inputs(unit) | {SETTINGS})]
    return hashlib.sha256(json.dumps([invocation, contents]).replace(str(ROOT), "").encode()).hexdigest()


def units_of(sources: set[Path], compiled: list[Path]) -> list[Path]:
    """What the build compiles of them, often a folder as one unit, and those that it leaves out. Longest first."""
    units = {unit for unit in compiled if inputs(unit) & sources}
    units |= sources.difference(*map(inputs, units))
    return sorted(units, key=lambda unit: -sum(file.stat().st_size for file in inputs(unit)))


def tidy_command(program: str, version: str) -> list[str]:
    if "version 19." in version:
        return [program, "--quiet", f"--config-file={SETTINGS}"]
    return [program, "--quiet", f"--config={SETTINGS.read_text('utf-8')}{unity.CUSTOM_CHECK}", *unity.OPTIONS]


def check(command: list[str], stamp: Path) -> bool:
    result = subprocess.run(command, capture_output=True, text=True)
    problems = unity.problems_in(result.stdout) + ([result.stderr] if result.returncode != 0 else [])
    if problems:
        print("\n".join(problems), flush=True)
    else:
        stamp.touch()
    return not problems


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", required=True, help="clang-tidy, of version 22 or 19")
    parser.add_argument("--build", type=Path, required=True, help="the folder with compile_commands.json")
    parser.add_argument("--stamps", type=Path, required=True, help="the folder that records what has passed")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("sources", type=Path, nargs="+")
    options = parser.parse_args()

    options.stamps.mkdir(parents=True, exist_ok=True)
    version = subprocess.check_output([options.program, "--version"], text=True)
    command = [*tidy_command(options.program, version), "-p", str(options.build.resolve())]
    database = json.loads((options.build / "compile_commands.json").read_text("utf-8"))
    commands = {Path(entry["file"]).resolve(): entry["command"] for entry in database}
    units = units_of(set(map(Path.resolve, options.sources)), list(filter(Path.is_file, commands)))
    stamps = {unit: options.stamps / fingerprint(unit, version + commands.get(unit, "")) for unit in units}
    changed = [unit for unit, stamp in stamps.items() if not stamp.exists()]

    print(f"clang-tidy: checking {len(changed)} of {len(stamps)} units", flush=True)
    with ThreadPoolExecutor(options.jobs) as pool:
        passed = list(pool.map(lambda unit: check([*command, str(unit)], stamps[unit]), changed))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
