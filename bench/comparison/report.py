"""The results, in Markdown."""

import statistics

from .contest import Row
from .peak import Peak
from .targets import ANY_OTHER, target_of

FAMILIES = {
    "Products": ("matmul",),
    "Convolutions": ("conv",),
    "Reductions": ("sum", "softmax", "layer_norm"),
    "Attention": ("attention", "causal_attention"),
}
RATE = {"cpu": "Of the peak", "cuda": "Rate"}
# On a GPU, memory limits a case with fewer operations than this for each byte.
LEAST_INTENSITY = 16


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
    flops, traffic = (row.work.get(name, 0) / row.base_seconds for name in ("flops", "bytes"))
    if not peak or flops + traffic == 0:
        return ""
    if peak.flops is None:
        return (
            f"{traffic / peak.bytes:.0%} of a copy"
            if flops < LEAST_INTENSITY * traffic
            else f"{flops / 1e12:.1f} TFLOP/s"
        )
    part, limit = max((flops / peak.flops, "FMA"), (traffic / peak.bytes, "read"))
    return f"{part:.0%} {limit}"


def verdict(row: Row, device: str, peak: Peak | None) -> str:
    target = target_of(row, device)
    if rival := target.rival(row):
        goal, reached = f"{target.ratio:g} x {rival}", row.ratio(rival)
    elif peak and not target.peers:
        goal, reached = f"{target.ratio:.0%} of a copy", row.work["bytes"] / row.base_seconds / peak.bytes
    else:
        return ""
    if failed := [peer for peer in target.peers if peer in row.failures]:
        return f"{goal}: open, as {failed[0]} failed"
    return f"{goal}: {'met' if reached >= target.ratio else '**missed**'}"


def cells(row: Row, contenders: list[str], device: str, peak: Peak | None) -> dict[str, str]:
    """By heading."""
    base, *peers = contenders
    line = {"Case": row.case} | dict.fromkeys(row.failures, "**failed**")
    if row.seconds:
        line |= {base: speed(row, row.base_seconds), RATE[device]: share(row, peak)}
        line |= {
            peer: f"{speed(row, row.seconds[peer])} ({row.ratio(peer):.2f})" for peer in peers if peer in row.seconds
        }
        line["Target"] = verdict(row, device, peak)
    return {heading: line.get(heading, "") for heading in ["Case", base, RATE[device], *peers, "Target"]}


def times(rows: list[Row], contenders: list[str], device: str, peak: Peak | None) -> str:
    lines = [cells(row, contenders, device, peak) for row in rows]
    return table(list(lines[0]), [list(line.values()) for line in lines])


def progress(row: Row, contenders: list[str], device: str, peak: Peak | None) -> str:
    """All that the report will say of the row, should the run be cut short."""
    line = cells(row, contenders, device, peak)
    parts = [f"{heading} {cell}" if heading in contenders else cell for heading, cell in line.items() if cell]
    return "\n".join([" | ".join(parts), *(f"  {name}: {failure}" for name, failure in row.failures.items())])


def notes(rows: list[Row]) -> str:
    lines = []
    for row in rows:
        failures = {name: "failed: " + failure.partition("\n")[0] for name, failure in row.failures.items()}
        lines += [f"- {name}, {row.case}: {note}" for name, note in (row.notes | failures).items() if note]
    return "\n".join(lines)


def families(rows: list[Row], device: str) -> str:
    """Sums up a sweep, against PyTorch."""
    lines, bar = [], ANY_OTHER[device].ratio
    for family, kinds in FAMILIES.items():
        members = [row for row in rows if row.case.startswith(kinds)]
        if ratios := [row.ratio("PyTorch") for row in members if "PyTorch" in row.seconds]:
            mean, below = statistics.geometric_mean(ratios), sum(ratio < bar for ratio in ratios)
            failed = len(members) - len(ratios)
            lines.append(
                [family, str(len(members)), str(failed or ""), f"{mean:.2f}", str(below), f"{min(ratios):.2f}"]
            )
    return table(["Kind", "Shapes", "Failed", "Geometric mean of the ratios", f"Below {bar}", "The least"], lines)


def memory(peaks: dict[str, tuple[int, int]]) -> str:
    lines = [
        [case, f"{ours / 2**20:.1f} MiB", f"{theirs / 2**20:.1f} MiB", "met" if ours <= theirs else "**missed**"]
        for case, (ours, theirs) in peaks.items()
    ]
    return table(["Peak memory", "MIND", "PyTorch, less its import", "Target: no higher"], lines)
