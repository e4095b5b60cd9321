"""Runs clang-tidy in parallel on the files that have not already passed as they are now."""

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

ROOT = Path(__file__).resolve().parent.parent
INCLUDE_FOLDERS = [ROOT / "include", ROOT / "src", ROOT / "test"]
CLANG_TIDY = "clang-tidy-19"


@functools.cache
def direct_includes(file: Path) -> set[Path]:
    names = re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', file.read_text("utf-8"), re.MULTILINE)
    candidates = (folder / name for name in names for folder in [file.parent, *INCLUDE_FOLDERS])
    return {path.resolve() for path in candidates if path.is_file()}


def inputs(source: Path) -> set[Path]:
    """The source, the project's headers that it reaches, and the configuration of each."""
    found = {source}
    while new := set().union(*map(direct_includes, found)) - found:
        found |= new
    settings = {folder / ".clang-tidy" for file in found for folder in file.parents if folder.is_relative_to(ROOT)}
    return found | set(filter(Path.is_file, settings))


def fingerprint(source: Path, invocation: str) -> str:
    """Leaves out where the checkout is, so that a stamp holds for every clone."""
    contents = [(str(file.relative_to(ROOT)), file.read_text("utf-8")) for file in sorted(inputs(source))]
    return hashlib.sha256(json.dumps([invocation.replace(str(ROOT), ""), contents]).encode()).hexdigest()


def check(source: Path, build: Path, stamp: Path) -> bool:
    result = subprocess.run([CLANG_TIDY, "--quiet", "-p", build, source], capture_output=True, text=True)
    if result.returncode == 0:
        stamp.touch()
    else:
        print(result.stdout + result.stderr, flush=True)
    return result.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="the folder with compile_commands.json")
    parser.add_argument("--stamps", type=Path, required=True, help="the folder that records what has passed")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("sources", type=Path, nargs="+")
    options = parser.parse_args()

    options.stamps.mkdir(parents=True, exist_ok=True)
    version = subprocess.check_output([CLANG_TIDY, "--version"], text=True)
    database = json.loads((options.build / "compile_commands.json").read_text("utf-8"))
    commands = {Path(entry["file"]).resolve(): entry["command"] for entry in database}
    stamps = {
        source: options.stamps / fingerprint(source, version + commands.get(source, ""))
        for source in map(Path.resolve, options.sources)
    }
    changed = [source for source, stamp in stamps.items() if not stamp.exists()]

    print(f"clang-tidy: checking {len(changed)} of {len(stamps)} files", flush=True)
    with ThreadPoolExecutor(options.jobs) as pool:
        passed = list(pool.map(lambda source: check(source, options.build, stamps[source]), changed))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
