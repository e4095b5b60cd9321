"""Times MIND and each installed peer in turn, checks that their results agree, and prints tables in Markdown."""

import argparse
import math
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from . import chart, demo, hardware, memory, ours, peak, report, sweep, teams, worker
from .contest import Row, Rules

# The first is what the others are compared with.
BACKENDS = ("clang", "llvm", "mlir")
ROUNDS_PER_DEMO = 7
CORES_PER_TEAM = 4


def defaults(options: argparse.Namespace) -> dict[str, float]:
    """Times on a GPU are steadier, and there the cores are free to prepare."""
    if options.device == "cpu":
        return {"rounds": 7, "teams": 1, "patience": math.inf}
    return {"rounds": 3 if options.sweep else 5, "teams": max(hardware.cores() // CORES_PER_TEAM, 1), "patience": 120}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=worker.PEERS, default="cpu", help="where everything runs")
    peers = list(dict.fromkeys(worker.PEERS["cpu"] + worker.PEERS["cuda"]))
    rivals = parser.add_mutually_exclusive_group()
    rivals.add_argument("--peers", nargs="*", choices=peers, help="only these; a sweep has PyTorch alone")
    rivals.add_argument("--backends", action="store_true", help="compare the CPU backends with each other instead")
    parser.add_argument("--filter", metavar="REGEX", default=".", help="only the cases whose names contain this")
    chosen = parser.add_mutually_exclusive_group()
    chosen.add_argument("--case", metavar="NAME", action="append", help="instead of the usual: matmul/33x500x70")
    chosen.add_argument("--sweep", metavar="N", type=int, help="instead: random shapes of three kinds")
    parser.add_argument("--seed", metavar="N", type=int, default=0, help="of the sweep")
    parser.add_argument(
        "--rounds", metavar="N", type=int, help="each contender's turns (7; on a GPU 5, in its sweep 3)"
    )
    parser.add_argument("--teams", metavar="N", type=int, help="cases prepared at once (1; on a GPU 1 per 4 cores)")
    parser.add_argument("--patience", metavar="SECONDS", type=float, help="for each answer (endless; on a GPU 120)")
    parser.add_argument("--chart", metavar="FILE", type=Path, help="also draw the main ratios, in SVG")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--build", metavar="DIR", type=Path, default=ours.ROOT / "build-bench", help="build MIND here")
    source.add_argument("--binaries", metavar="DIR", type=Path, help="build nothing, and use this copy of bin/")
    parser.add_argument(
        "--models", metavar="DIR", type=Path, help="has resnet50/ and smollm2/; else weights are random"
    )
    parser.add_argument(
        "--data", metavar="DIR", type=Path, default="/usr/share/datasets/fashion-mnist", help="Fashion-MNIST"
    )
    options = parser.parse_args()
    for name, default in defaults(options).items():
        if getattr(options, name) is None:
            setattr(options, name, default)
        if not getattr(options, name) > 0:
            parser.error(f"--{name} must be positive")
    if options.device != "cpu" and options.backends:
        parser.error("--backends is for the CPU")
    if unfit := set(options.peers or []) - {"torch.compile", *worker.PEERS[options.device]}:
        parser.error(f"{min(unfit)} is no peer on {options.device}")
    if options.peers is None:
        options.peers = worker.PEERS[options.device] if options.sweep is None else ["PyTorch"]
    options.usual = options.case is None and options.sweep is None
    try:
        options.filter = re.compile(options.filter)
    except re.error as error:
        parser.error(f"--filter: {error}")
    return options


def level_the_field() -> None:
    """Through the environment, which every contender inherits."""
    threads = os.environ.setdefault("MIND_THREADS", str(hardware.cores()))
    for name in ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUM_CPU_THREADS"):
        os.environ[name] = threads
    # A system may set these to hold OpenBLAS, which a PyTorch may also use, to an old kernel.
    os.environ.pop("OPENBLAS_CORETYPE", None)
    os.environ.pop("OPENBLAS_L2_SIZE", None)


def make_team(programs: ours.Programs, options: argparse.Namespace, caches: Path) -> list[worker.Worker]:
    if options.backends:
        team = [programs.worker(name, MIND_CPU_BACKEND=name) for name in BACKENDS]
    else:
        team = [programs.worker("MIND"), *(worker.peer(name, options.device) for name in dict.fromkeys(options.peers))]
    for each in team:
        each.patience = options.patience
        if options.device != "cpu":  # Compiling is timed, so nothing may be left of an earlier run.
            names = "MIND_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR", "CUDA_CACHE_PATH"
            each.settings |= {name: str(caches / name) for name in names}
    return team


def time_cases(
    cases: list[str], programs: ours.Programs, options: argparse.Namespace, best: peak.Peak | None
) -> tuple[list[Row], list[worker.Worker]]:
    """Also returns the workers of one team."""
    on_gpu = options.device != "cpu"
    rules = Rules(options.rounds, asynchronous=on_gpu, concurrent=on_gpu or options.teams > 1)
    with tempfile.TemporaryDirectory(prefix="mind-compare-") as caches:
        squads = [make_team(programs, options, Path(caches)) for _ in range(min(options.teams, len(cases) or 1))]
        names = [each.name for each in squads[0]]

        def announce(row: Row) -> None:
            sys.stderr.write(report.progress(row, names, options.device, best) + "\n")

        return teams.hold_all(cases, squads, rules, announce), squads[0]


def time_demo(names: list[str], programs: ours.Programs, options: argparse.Namespace) -> list[Row]:
    if not options.data.is_dir():
        print(f"leaving out the demo, as {options.data} is missing", file=sys.stderr)
        return []
    print("the demo", file=sys.stderr)
    runs = max(options.rounds // ROUNDS_PER_DEMO, 1)
    if options.backends:
        return demo.rows(demo.PHASES, names, lambda name: demo.phase_seconds(name, programs, options.data), runs)
    trainers = [name for name in names if name in ("MIND", "PyTorch")]
    return demo.rows(demo.EPOCHS, trainers, lambda name: demo.epoch_seconds(name, programs, options.data), runs)


def describe(device: str, best: peak.Peak | None, workers: list[worker.Worker]) -> str:
    lines = [f"CPU: {hardware.cpu()}"]
    if best and best.flops:
        lines.append(f"Measured peak: {best.flops / 1e9:.0f} GFLOP/s, and {best.bytes / 1e9:.1f} GB/s read from memory")
    if best and device == "cuda":
        lines.append(f"GPU and driver: {hardware.gpu()}; a copy reads and writes {best.bytes / 1e9:.0f} GB/s")
    lines.append(f"MIND: {ours.version(device)}")
    for peer in filter(lambda each: each.greeting, workers):
        lines.append(f"{peer.name}: {peer.greeting.get('version') or 'absent: ' + peer.greeting['absent']}")
    return "\n".join(f"- {line}" for line in lines)


def compare(options: argparse.Namespace) -> tuple[list[str], list[Row]]:
    """The paragraphs of the report, and its rows."""
    level_the_field()
    programs = ours.Programs((options.binaries or ours.build(options.build)).resolve(), options.device, options.models)
    known = (
        programs.usual_cases()
        if options.usual
        else options.case or sweep.cases(options.sweep, options.seed, options.device)
    )
    cases = list(filter(options.filter.search, dict.fromkeys(known)))
    with_demo = options.usual and any(map(options.filter.search, demo.PHASES if options.backends else demo.EPOCHS))
    if not cases and not with_demo:
        sys.exit(f"error: no case matches '{options.filter.pattern}'")

    on_cpu = options.device == "cpu"
    best = peak.measure() if on_cpu else peak.measure_gpu()
    rows, workers = time_cases(cases, programs, options, best)
    if on_cpu:  # Other tenants may have had the machine the first time.
        best = best and peak.measure(best)
    names = [each.name for each in teams.present(workers)]
    rows += time_demo(names, programs, options) if with_demo else []
    paragraphs = [
        describe(options.device, best, workers),
        f"Medians of {options.rounds} rounds. In brackets is a time over {names[0]}'s.",
        report.times(rows, names, options.device, best) if rows else "",
        report.notes(rows),
    ]
    if options.sweep and "PyTorch" in names:
        paragraphs.append(report.families(rows, options.device))
    if options.usual and on_cpu and "PyTorch" in names:
        peaks = {case: memory.peaks(case, programs) for case in cases if case.startswith(memory.CASES)}
        paragraphs.append(report.memory(peaks) if peaks else "")
    if options.chart:
        machine = hardware.cpu() if on_cpu else hardware.gpu()
        options.chart.write_text(chart.draw(rows, options.device, machine), encoding="utf-8")
    return paragraphs, rows


def main() -> None:
    try:
        paragraphs, rows = compare(parse_arguments())
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"error: {error}")
    print("\n\n".join(filter(None, paragraphs)))
    sys.exit(int(any(row.failures for row in rows)))
