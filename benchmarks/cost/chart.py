"""Draws predicted against measured times, as SVG that is the same on every machine."""

import math
from collections.abc import Mapping, Sequence

from figures import Point

SIDE, LEFT, TOP, GAP, BOTTOM = 340, 56, 30, 24, 76
LEAST_US, MOST_US = 1, 1000
GRID, BAND = "#d5d9de", "#e9edf2"
COLOURS = {"compute": "#2a6fb0", "memory": "#c9772b", "latency": "#2e8b57"}


def _share(time_us: float) -> float:
    """A time beyond the axis is drawn at its end."""
    return min(max(math.log(max(time_us, LEAST_US) / LEAST_US, MOST_US / LEAST_US), 0), 1)


def _text(x: float, y: float, words: object, more: str = 'text-anchor="middle"') -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {more}>{words}</text>'


def _panel(left: int, title: str, points: Sequence[Point], kinds: Mapping[str, str]) -> list[str]:
    bottom, margin = TOP + SIDE, SIDE * _share(1.25 * LEAST_US)
    band = f"M{left} {bottom}v{-margin:.0f}L{left + SIDE - margin:.0f} {TOP}H{left + SIDE}"
    band += f"v{margin:.0f}L{left + margin:.0f} {bottom}z"
    parts = [f'<path d="{band}" fill="{BAND}"/>']
    for time_us in 1, 10, 100, 1000:
        x, y = left + SIDE * _share(time_us), bottom - SIDE * _share(time_us)
        lines = f"M{x:.0f} {TOP}V{bottom}M{left} {y:.0f}h{SIDE}"
        parts += [f'<path d="{lines}" stroke="{GRID}"/>', _text(x, bottom + 15, time_us)]
        if left == LEFT:
            parts.append(_text(left - 6, y + 4, time_us, 'text-anchor="end"'))
    parts.append(f'<path d="M{left} {bottom}L{left + SIDE} {TOP}" stroke="#555"/>')
    for point in points:
        x, y = left + SIDE * _share(point.measured_us), bottom - SIDE * _share(point.predicted_us)
        colour = COLOURS[kinds[point.variant.name]]
        parts.append(f'<circle cx="{x:.0f}" cy="{y:.0f}" r="2.5" fill="{colour}" opacity=".7"/>')
    middle = left + SIDE / 2
    heading = 'text-anchor="middle" font-size="13"'
    return [
        *parts,
        _text(middle, TOP - 10, title, heading),
        _text(middle, bottom + 32, "measured, us"),
    ]


def chart(panels: Mapping[str, Sequence[Point]], kinds: Mapping[str, str]) -> str:
    """One panel for each predictor. `kinds` gives each kernel a key of `COLOURS`."""
    width, height = LEFT + len(panels) * (SIDE + GAP), TOP + SIDE + BOTTOM
    parts = [f'<rect width="{width}" height="{height}" fill="white"/>']
    for position, (title, points) in enumerate(panels.items()):
        parts += _panel(LEFT + position * (SIDE + GAP), title, points, kinds)
    turned = 'text-anchor="middle" transform="rotate(-90)"'
    parts.append(_text(-TOP - SIDE / 2, 16, "predicted, us", turned))
    y = height - 16
    for position, (kind, colour) in enumerate(COLOURS.items()):
        x = LEFT + 170 * position
        parts.append(f'<circle cx="{x + 4}" cy="{y - 4}" r="4" fill="{colour}"/>')
        parts.append(_text(x + 14, y, f"{kind}-bound kernels", ""))
    x = LEFT + 170 * len(COLOURS)
    parts.append(f'<path d="M{x} {y - 4}h14" stroke="{BAND}" stroke-width="10"/>')
    parts.append(_text(x + 20, y, "within a factor of 1.25", ""))
    size = f'width="{width}" height="{height}" font-family="sans-serif" font-size="11"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', *parts, "</svg>\n"])
