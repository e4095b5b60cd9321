"""The results, in Markdown."""

import statistics

from . import hardware
from .protocol import Result

# The first contender is the base, with which the others are compared.
Rounds = dict[str, list[Result]]


def render(device: str, cases: list[str], rounds: Rounds) -> str:
    base = next(iter(rounds))
    lines = [f"- CPU: {hardware.cpu()}"]
    if device == "cuda":
        lines.append(f"- GPU and driver: {hardware.gpu()}")
    lines += [f"- {contender}: {results[0].version}" for contender, results in rounds.items()]
    lines += ["", f"Medians of {len(rounds[base])} rounds, in f32. A ratio is a time over {base}'s.", ""]

    peers = [contender for contender, results in rounds.items() if contender != base and results[0].seconds]
    header = ["Case", base, *(title for peer in peers for title in (peer, "ratio"))]
    table = [header, ["---", *["---:"] * (len(header) - 1)], *(row(case, base, peers, rounds) for case in cases)]
    return "\n".join(lines + [f"| {' | '.join(cells)} |" for cells in table])


def row(case: str, base: str, peers: list[str], rounds: Rounds) -> list[str]:
    def median(contender: str) -> float:
        return statistics.median(result.seconds[case] for result in rounds[contender])

    cells = [case, duration(median(base))]
    for peer in peers:
        measured = case in rounds[peer][0].seconds
        cells += [duration(median(peer)), f"{median(peer) / median(base):.2f}"] if measured else ["", ""]
    return cells


def duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.2f} s"
    return f"{seconds * 1e3:.2f} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.1f} us"
