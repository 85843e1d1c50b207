"""Draws each shape of the portfolios as a dot: its speedup over the time of its call."""

import math
from collections import Counter
from html import escape

from performance_chart import GRID, text

from cake.harness.contract import format_entries
from cake.harness.results import Row

LEFT, PLOT_WIDTH, LEGEND_WIDTH, TOP, PLOT_HEIGHT, BOTTOM = 50, 560, 330, 30, 230, 44
PANEL_HEIGHT = TOP + PLOT_HEIGHT + BOTTOM
COLOURS = ("#2a6fb0", "#c9772b", "#2f9470", "#b5478f", "#6b5bc4", "#8a8a2a", "#c23b3b", "#555555")


def dot(x: float, y: float, colour: str, hollow: bool, title: str = "") -> str:
    paint = f'fill="{"white" if hollow else colour}" stroke="{colour}" stroke-width="1.4"'
    label = f"<title>{escape(title, False)}</title>" if title else ""
    return f'<circle cx="{x:.1f}" cy="{y:.1f}" r="3" {paint}>{label}</circle>'


def panel(name: str, rows: list[Row], top: int) -> list[str]:
    """Both axes are logarithmic."""
    decades = [math.log10(row["time_us"]) for row in rows]
    octaves = [0, *(math.log2(row["speedup"]) for row in rows)]
    left, right = math.floor(2 * min(decades)) / 2, math.floor(2 * max(decades) + 1) / 2
    low, high = min(octaves) - 0.3, max(octaves) + 0.3
    bottom, edge = top + PLOT_HEIGHT, LEFT + PLOT_WIDTH

    def x_of(decade: float) -> float:
        return LEFT + PLOT_WIDTH * (decade - left) / (right - left)

    def y_of(octave: float) -> float:
        return bottom - PLOT_HEIGHT * (octave - low) / (high - low)

    parts = [
        text(LEFT, top - 10, f"{name}: speedup over {rows[0]['baseline']}", "start"),
        text(LEFT + PLOT_WIDTH / 2, bottom + 30, "time of the call, us", "middle"),
    ]
    for power in range(math.ceil(left), math.floor(right) + 1):
        parts.append(f'<path d="M{x_of(power):.1f} {top}V{bottom}" stroke="{GRID}"/>')
        parts.append(text(x_of(power), bottom + 14, f"{10**power:g}", "middle"))
    for power in range(math.ceil(low), math.floor(high) + 1):
        colour = GRID if power else "black"
        parts.append(f'<path d="M{LEFT} {y_of(power):.1f}H{edge}" stroke="{colour}"/>')
        parts.append(text(LEFT - 6, y_of(power) + 4, f"{2**power:g}x", "end"))

    counts = Counter(row["variant"] for row in rows).most_common()
    colours = {variant: COLOURS[n % len(COLOURS)] for n, (variant, _) in enumerate(counts)}
    for row, decade, octave in zip(rows, decades, octaves[1:], strict=True):
        title = f"{format_entries(row['shape'])}: {row['speedup']:.2f}x by {row['route']}"
        colour = colours[row["variant"]]
        parts.append(dot(x_of(decade), y_of(octave), colour, row["held_out"], title))
    legend = [(f"{variant} ({count})", colours[variant], False) for variant, count in counts]
    for n, (words, colour, hollow) in enumerate([*legend, ("held out", "black", True)]):
        parts.append(dot(edge + 20, top + 8 + 18 * n, colour, hollow))
        parts.append(text(edge + 30, top + 12 + 18 * n, words, "start"))
    return parts


def chart(portfolios: dict[str, list[Row]]) -> str:
    width, height = LEFT + PLOT_WIDTH + LEGEND_WIDTH, PANEL_HEIGHT * len(portfolios)
    parts = [f'<rect width="{width}" height="{height}" fill="white"/>']
    for position, (name, rows) in enumerate(portfolios.items()):
        if timed := [row for row in rows if row["speedup"]]:
            parts += panel(name, timed, TOP + PANEL_HEIGHT * position)
    size = f'width="{width}" height="{height}" font-family="sans-serif" font-size="11"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', *parts, "</svg>\n"])
