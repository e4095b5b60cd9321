"""A bar for each of the main cases, in SVG. Its colours can be read on white and on black."""

from html import escape

from .contest import Row
from .targets import target_of

INK, AHEAD, BEHIND = "#768390", "#2f81f7", "#d9730d"
WIDTH, LEFT, TOP, PITCH = 760, 200, 52, 26
# Pixels for a ratio of 1, and the ratio at which a bar is cut short.
UNIT, LONGEST = 100, 4


def text(x: float, y: float, content: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}"{attributes}>{content}</text>'


def bar(y: int, title: str, ratio: float, rival: str) -> list[str]:
    length, colour = round(UNIT * min(ratio, LONGEST)), AHEAD if ratio >= 1 else BEHIND
    point = "l8 8-8 8" if ratio > LONGEST else "v16"
    figure = f'<tspan fill="{colour}" font-weight="bold">{ratio:.{2 if ratio < 10 else 0}f}&#215;</tspan>'
    return [
        text(LEFT - 10, y + 13, escape(title), ' text-anchor="end"'),
        f'<path d="M{LEFT} {y}h{length}{point}H{LEFT}z" fill="{colour}"/>',
        text(LEFT + max(length, UNIT) + (14 if ratio > LONGEST else 8), y + 13, f"{figure} {escape(rival)}"),
    ]


def draw(rows: list[Row], device: str, machine: str) -> str:
    bars = [
        (target.title, row.ratio(rival), rival)
        for row in rows
        if (target := target_of(row, device)).title and (rival := target.rival(row))
    ]
    bottom = TOP + PITCH * len(bars)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" viewBox="0 0 {WIDTH} {bottom + 24}" '
        f'font-family="sans-serif" font-size="13" fill="{INK}">',
        text(LEFT, 16, "MIND's speed, as a multiple of a peer's", ' font-size="15" font-weight="bold"'),
        text(LEFT + UNIT, TOP - 11, "the peer", ' text-anchor="middle" font-size="11"'),
        *(part for number, each in enumerate(bars) for part in bar(TOP + PITCH * number, *each)),
        f'<path d="M{LEFT + UNIT} {TOP - 6}V{bottom - 4}" stroke="{INK}" stroke-width="1.5" stroke-dasharray="4 2"/>',
        text(LEFT, bottom + 14, escape(machine), ' font-size="11"'),
        "</svg>\n",
    ]
    return "\n".join(parts)
