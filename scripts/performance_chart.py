"""Draws speedups as SVG that is the same on every machine, so that a test can keep it fresh."""

import math
from html import escape

from cake.harness.results import Row

ROW_HEIGHT, TOP, LEFT, BARS_WIDTH, RIGHT = 20, 28, 300, 360, 200
AHEAD, BEHIND, GRID = "#2a6fb0", "#c9772b", "#d5d9de"


def label(row: Row, rows: list[Row]) -> str:
    """The workload, with the sizes that tell its rows apart."""
    shapes = [other["shape"] for other in rows if other["workload"] == row["workload"]]
    sizes = [f"{k}={v}" for k, v in row["shape"].items() if any(s.get(k) != v for s in shapes)]
    return " ".join([row["workload"], *sizes[:3]])


def text(x: float, y: float, words: str, anchor: str) -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(words, False)}</text>'


def chart(rows: list[Row]) -> str:
    rows = [row for row in rows if row["speedup"]]
    halves = math.ceil(2 * max([1, *(row["speedup"] for row in rows)]))
    unit = 2 * BARS_WIDTH / halves
    width, bottom = LEFT + BARS_WIDTH + RIGHT, TOP + ROW_HEIGHT * len(rows)
    parts = [f'<rect width="{width}" height="{bottom + 8}" fill="white"/>']
    for half in range(halves + 1):
        x, colour = LEFT + half * unit / 2, "black" if half == 2 else GRID
        parts.append(f'<path d="M{x:.1f} {TOP - 4}V{bottom}" stroke="{colour}"/>')
        parts.append(text(x, TOP - 10, f"{half / 2:g}x", "middle"))
    for position, row in enumerate(rows):
        y, speedup = TOP + ROW_HEIGHT * position, row["speedup"]
        colour, length = AHEAD if speedup >= 1 else BEHIND, speedup * unit
        parts += [
            text(LEFT - 8, y + 14, label(row, rows), "end"),
            f'<path d="M{LEFT} {y + 10}h{length:.1f}" stroke="{colour}" stroke-width="12"/>',
            text(LEFT + BARS_WIDTH + 8, y + 14, f"{speedup:.2f}x {row['baseline']}", "start"),
        ]
    size = f'width="{width}" height="{bottom + 8}" font-family="sans-serif" font-size="11"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', *parts, "</svg>\n"])
