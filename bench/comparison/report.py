"""The results, in Markdown."""

import statistics

from .contest import Row
from .peak import Peak
from .targets import ANY_OTHER, target_of

FAMILIES = {"Products": ("matmul",), "Convolutions": ("conv",), "Reductions": ("sum", "softmax", "layer_norm")}


def table(header: list[str], lines: list[list[str]]) -> str:
    """Leaves out the columns that are empty."""
    rule = ["---", *["---:"] * (len(header) - 1)]
    kept = [column for column in range(len(header)) if any(line[column] for line in lines)]
    return "\n".join(f"| {' | '.join(line[column] for column in kept)} |" for line in [header, rule, *lines])


def duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.2f} s"
    return f"{seconds * 1e3:.2f} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.1f} us"


def speed(row: Row, seconds: float) -> str:
    return f"{row.work['tokens'] / seconds:.1f} tokens/s" if row.work.get("tokens") else duration(seconds)


def share(row: Row, peak: Peak | None) -> str:
    """Of the limit that the case is closer to."""
    if not peak:
        return ""
    least, limit = max((row.work.get("flops", 0) / peak.flops, "FMA"), (row.work.get("bytes", 0) / peak.bytes, "read"))
    return f"{least / row.base_seconds:.0%} {limit}" if least else ""


def verdict(row: Row) -> str:
    target = target_of(row)
    if not (rival := target.rival(row)):
        return ""
    return f"{target.ratio:g} x {rival}: {'met' if row.ratio(rival) >= target.ratio else '**missed**'}"


def times(rows: list[Row], contenders: list[str], peak: Peak | None, with_targets: bool) -> str:
    base, *peers = contenders

    def cell(row: Row, peer: str) -> str:
        return f"{speed(row, row.seconds[peer])} ({row.ratio(peer):.2f})" if peer in row.seconds else ""

    def line(row: Row) -> list[str]:
        ours = [row.case, speed(row, row.base_seconds), share(row, peak)]
        return [*ours, *(cell(row, peer) for peer in peers), verdict(row) if with_targets else ""]

    return table(["Case", base, "Of the peak", *peers, "Target"], [line(row) for row in rows])


def notes(rows: list[Row]) -> str:
    return "\n".join(f"- {peer}, {row.case}: {note}" for row in rows for peer, note in row.notes.items() if note)


def families(rows: list[Row]) -> str:
    """Sums up a sweep, against PyTorch."""
    lines = []
    for family, kinds in FAMILIES.items():
        if ratios := [row.ratio("PyTorch") for row in rows if row.case.startswith(kinds)]:
            mean, below = statistics.geometric_mean(ratios), sum(ratio < ANY_OTHER.ratio for ratio in ratios)
            lines.append([family, str(len(ratios)), f"{mean:.2f}", str(below), f"{min(ratios):.2f}"])
    return table(["Kind", "Shapes", "Geometric mean of the ratios", f"Below {ANY_OTHER.ratio}", "The least"], lines)


def memory(peaks: dict[str, tuple[int, int]]) -> str:
    lines = [
        [case, f"{ours / 2**20:.1f} MiB", f"{theirs / 2**20:.1f} MiB", "met" if ours <= theirs else "**missed**"]
        for case, (ours, theirs) in peaks.items()
    ]
    return table(["Peak memory", "MIND", "PyTorch, less its import", "Target: no higher"], lines)
