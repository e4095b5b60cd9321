"""The results, in Markdown."""

import statistics

from . import hardware
from .protocol import Result

OURS = "MIND"
Rounds = dict[str, list[Result]]


def render(device: str, cases: list[str], rounds: Rounds) -> str:
    lines = [f"- CPU: {hardware.cpu()}"]
    if device == "cuda":
        lines.append(f"- GPU and driver: {hardware.gpu()}")
    lines += [f"- {contender}: {results[0].version}" for contender, results in rounds.items()]
    lines += ["", f"Medians of {len(rounds[OURS])} rounds, in f32. A ratio is the peer's time over ours.", ""]

    peers = [contender for contender, results in rounds.items() if contender != OURS and results[0].seconds]
    header = ["Case", OURS, *(title for peer in peers for title in (peer, "ratio"))]
    table = [header, ["---", *["---:"] * (len(header) - 1)], *(row(case, peers, rounds) for case in cases)]
    return "\n".join(lines + [f"| {' | '.join(cells)} |" for cells in table])


def row(case: str, peers: list[str], rounds: Rounds) -> list[str]:
    def median(contender: str) -> float:
        return statistics.median(result.seconds[case] for result in rounds[contender])

    cells = [case, duration(median(OURS))]
    for peer in peers:
        measured = case in rounds[peer][0].seconds
        cells += [duration(median(peer)), f"{median(peer) / median(OURS):.2f}"] if measured else ["", ""]
    return cells


def duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.2f} s"
    return f"{seconds * 1e3:.2f} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.1f} us"
