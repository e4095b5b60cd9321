"""Times MIND and each installed peer in turn, and prints a Markdown table of the medians."""

import argparse
import functools
import re
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from . import backends, ours, peers, report, sweep
from .protocol import EPOCHS, Request, Result


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--device", choices=peers.BY_DEVICE, default="cpu", help="where everything runs")
    parser.add_argument("--backends", action="store_true", help="compare the CPU backends with each other instead")
    parser.add_argument("--filter", metavar="REGEX", default=".", help="only the cases whose names contain this")
    parser.add_argument("--rounds", metavar="N", type=int, default=3, help="how often each contender runs")
    chosen = parser.add_mutually_exclusive_group()
    chosen.add_argument("--case", metavar="NAME", action="append", help="instead of the usual: matmul/33x500x70")
    chosen.add_argument("--sweep", metavar="N", type=int, help="instead: random products, convolutions and reductions")
    parser.add_argument("--seed", metavar="N", type=int, default=0, help="of the sweep")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--build", metavar="DIR", type=Path, default=ours.ROOT / "build-bench", help="build MIND here")
    source.add_argument("--binaries", metavar="DIR", type=Path, help="build nothing, and use this copy of bin/")
    parser.add_argument(
        "--data", metavar="DIR", type=Path, default="/usr/share/datasets/fashion-mnist", help="Fashion-MNIST"
    )
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    if options.backends and options.device != "cpu":
        parser.error("--backends compares those of the CPU")
    try:
        options.filter = re.compile(options.filter)
    except re.error as error:
        parser.error(f"--filter: {error}")
    return options


def alternate(contenders: dict[str, Callable[[], Result]], count: int) -> report.Rounds:
    """Reverses the order in every other round, so that a machine that drifts favours nobody."""
    rounds: report.Rounds = {name: [] for name in contenders}
    for number in range(1, count + 1):
        for name in contenders if number % 2 else reversed(contenders):
            print(f"round {number} of {count}: {name}", file=sys.stderr)
            rounds[name].append(contenders[name]())
    return rounds


def compare(options: argparse.Namespace) -> str:
    binaries = (options.binaries or ours.build(options.build)).resolve()
    chosen = options.case if options.sweep is None else sweep.cases(options.sweep, options.seed)
    names = ours.list_operations(binaries, options.device) if chosen is None else chosen
    operations = list(filter(options.filter.search, names))
    whole_runs = backends.DEMO if options.backends else EPOCHS
    epochs = list(filter(options.filter.search, whole_runs)) if chosen is None else []
    if not operations and not epochs:
        sys.exit(f"error: no case matches '{options.filter.pattern}'")

    request = Request(options.device, operations, epochs, options.data)
    contenders: dict[str, Callable[[], Result]]
    if options.backends:
        contenders = {name: functools.partial(backends.measure, name, binaries, request) for name in backends.NAMES}
    else:
        contenders = {"MIND": functools.partial(ours.measure, binaries, request)}
        for peer in peers.BY_DEVICE[options.device]:
            contenders[peer] = functools.partial(peers.measure, peer, request)
    return report.render(options.device, operations + epochs, alternate(contenders, options.rounds))


def main() -> None:
    try:
        print(compare(parse_arguments()))
    except (OSError, ArithmeticError, subprocess.CalledProcessError) as error:
        sys.exit(f"error: {error}")
