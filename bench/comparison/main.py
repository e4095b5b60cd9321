"""Times MIND and each installed peer in turn, checks that their results agree, and prints tables in Markdown."""

import argparse
import contextlib
import os
import re
import subprocess
import sys
from pathlib import Path

from . import chart, contest, demo, hardware, memory, ours, peak, report, sweep, worker
from .contest import Row

# The first is what the others are compared with.
BACKENDS = ("clang", "llvm", "mlir")
ROUNDS_PER_DEMO = 7


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=worker.PEERS, default="cpu", help="where everything runs")
    rivals = parser.add_mutually_exclusive_group()
    rivals.add_argument("--peers", nargs="*", choices=worker.PEERS["cpu"], help="only these; a sweep has PyTorch alone")
    rivals.add_argument("--backends", action="store_true", help="compare the CPU backends with each other instead")
    parser.add_argument("--filter", metavar="REGEX", default=".", help="only the cases whose names contain this")
    chosen = parser.add_mutually_exclusive_group()
    chosen.add_argument("--case", metavar="NAME", action="append", help="instead of the usual: matmul/33x500x70")
    chosen.add_argument("--sweep", metavar="N", type=int, help="instead: random products, convolutions and reductions")
    parser.add_argument("--seed", metavar="N", type=int, default=0, help="of the sweep")
    parser.add_argument("--rounds", metavar="N", type=int, default=7, help="each contender's turns (default: 7)")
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
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    if options.device != "cpu" and (options.backends or set(options.peers or []) - set(worker.PEERS[options.device])):
        parser.error("--backends, and peers other than PyTorch, are for the CPU")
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


def time_cases(
    cases: list[str], programs: ours.Programs, options: argparse.Namespace
) -> tuple[list[Row], list[worker.Worker]]:
    if options.backends:
        starts = [programs.worker(name, MIND_CPU_BACKEND=name) for name in BACKENDS]
    else:
        starts = [
            programs.worker("MIND"),
            *(worker.peer(name, options.device) for name in dict.fromkeys(options.peers)),
        ]
    with contextlib.ExitStack() as stack:
        workers = [stack.enter_context(start) for start in starts]
        present, rows = [each for each in workers if "absent" not in each.greeting], []
        for number, case in enumerate(cases, 1):
            print(f"{number} of {len(cases)}: {case}", file=sys.stderr)
            rows.append(contest.hold(case, present, options.rounds))
        return rows, workers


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
    if best:
        lines.append(f"Measured peak: {best.flops / 1e9:.0f} GFLOP/s, and {best.bytes / 1e9:.1f} GB/s read from memory")
    if device == "cuda":
        lines.append(f"GPU and driver: {hardware.gpu()}")
    lines.append(f"MIND: {ours.version(device)}")
    for peer in filter(lambda each: each.greeting, workers):
        lines.append(f"{peer.name}: {peer.greeting.get('version') or 'absent: ' + peer.greeting['absent']}")
    return "\n".join(f"- {line}" for line in lines)


def compare(options: argparse.Namespace) -> list[str]:
    """The paragraphs of the report."""
    level_the_field()
    programs = ours.Programs((options.binaries or ours.build(options.build)).resolve(), options.device, options.models)
    known = programs.usual_cases() if options.usual else options.case or sweep.cases(options.sweep, options.seed)
    cases = list(filter(options.filter.search, known))
    with_demo = options.usual and any(map(options.filter.search, demo.PHASES if options.backends else demo.EPOCHS))
    if not cases and not with_demo:
        sys.exit(f"error: no case matches '{options.filter.pattern}'")

    on_cpu = options.device == "cpu"
    best = peak.measure() if on_cpu else None
    rows, workers = time_cases(cases, programs, options)
    best = best and peak.measure(best)  # Other tenants may have had the machine the first time.
    names = [each.name for each in workers if "absent" not in each.greeting]
    rows += time_demo(names, programs, options) if with_demo else []
    paragraphs = [
        describe(options.device, best, workers),
        f"Medians of {options.rounds} rounds. In brackets is a time over {names[0]}'s.",
        report.times(rows, names, best, with_targets=on_cpu) if rows else "",
        report.notes(rows),
    ]
    if options.sweep and "PyTorch" in names:
        paragraphs.append(report.families(rows))
    if options.usual and on_cpu and "PyTorch" in names:
        peaks = {case: memory.peaks(case, programs) for case in cases if case.startswith(memory.CASES)}
        paragraphs.append(report.memory(peaks) if peaks else "")
    if options.chart:
        options.chart.write_text(chart.draw(rows, hardware.cpu() if on_cpu else hardware.gpu()), encoding="utf-8")
    return paragraphs


def main() -> None:
    try:
        print("\n\n".join(filter(None, compare(parse_arguments()))))
    except (OSError, ArithmeticError, subprocess.CalledProcessError) as error:
        sys.exit(f"error: {error}")
