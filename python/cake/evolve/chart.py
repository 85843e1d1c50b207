"""A chart of the best speed so far against one kind of budget, as SVG."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

_WIDTH, _HEIGHT = 480, 270
_LEFT, _RIGHT, _TOP, _BOTTOM = 48, 20, 14, 44


@dataclass(frozen=True)
class Dot:
    id: str
    spent: float
    speed: float


def _ticks(most: float, whole: bool = False) -> list[float]:
    """Round numbers from 0 to just past `most`."""
    rough = max(most, 1e-9) / 5
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    step = max(step, 1) if whole else step
    return [step * number for number in range(max(math.ceil(most / step), 1) + 1)]


def _number(value: float) -> str:
    for size, letter in ((1e6, "M"), (1e3, "k")):
        if value >= size:
            return f"{value / size:g}{letter}"
    return f"{value:g}"


def render(dots: Sequence[Dot], total: float, x_label: str, y_label: str) -> str:
    """Each dot links to its candidate. The line is the best so far, up to `total`."""
    xs, ys = _ticks(total, whole=True), _ticks(1.02 * max(dot.speed for dot in dots))
    right, bottom = _WIDTH - _RIGHT, _HEIGHT - _BOTTOM

    def x(value: float) -> str:
        return f"{_LEFT + value / xs[-1] * (right - _LEFT):.1f}"

    def y(value: float) -> str:
        return f"{bottom - value / ys[-1] * (bottom - _TOP):.1f}"

    title = escape(f"{y_label} against {x_label}")
    parts = [f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="{title}">']
    for tick in ys:
        parts.append(f'<path class="grid" d="M{_LEFT} {y(tick)}H{right}"/>')
        parts.append(f'<text class="end" x="{_LEFT - 6}" y="{y(tick)}" dy="4">{tick:g}</text>')
    parts += [f'<text x="{x(tick)}" y="{bottom + 16}">{_number(tick)}</text>' for tick in xs]
    parts.append(f'<text x="{(_LEFT + right) // 2}" y="{_HEIGHT - 6}">{escape(x_label)}</text>')
    turned = f"translate(12 {(_TOP + bottom) // 2}) rotate(-90)"
    parts.append(f'<text transform="{turned}">{escape(y_label)}</text>')
    best, line = dots[0].speed, f"M{x(dots[0].spent)} {y(dots[0].speed)}"
    for dot in dots:
        if dot.speed > best:
            best, line = dot.speed, f"{line}H{x(dot.spent)}V{y(dot.speed)}"
    parts.append(f'<path class="best" d="{line}H{x(total)}"/>')
    for dot in dots:
        name = escape(dot.id)
        parts.append(
            f'<a href="#{name}"><circle cx="{x(dot.spent)}" cy="{y(dot.speed)}" r="3.5">'
            f"<title>{name}: {dot.speed:.3f}</title></circle></a>"
        )
    return "".join(parts) + "</svg>"
