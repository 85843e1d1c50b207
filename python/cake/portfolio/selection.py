"""From times at the tuning shapes to a few variants, and the region in which each is best.

All of it minimises the loss: the mean logarithm of a shape's time over its best time.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from cake.harness.contract import Shape
from cake.portfolio import formulas

# A row for each shape and a column for each variant.
Losses = NDArray[np.float64]

# What a further variant or region must gain, over all shapes. Less is noise.
_LEAST_GAIN = 0.002
_LEAST_SHAPES = 3
# Ratios are compared with multiples of this.
_FINEST = Fraction(1, 2**20)


def choose_variants(losses: Losses, most: int) -> list[int]:
    """Adds the variant that gains most while one does, and exchanges while that gains."""

    def loss(columns: Sequence[int]) -> float:
        return float(losses[:, columns].min(axis=1).mean())

    def extended(columns: Sequence[int]) -> list[int]:
        return min(([*columns, other] for other in range(losses.shape[1])), key=loss)

    chosen = extended([])
    while True:
        options = [extended([c for c in chosen if c != dropped]) for dropped in chosen]
        best, gain = min(options, key=loss), 1e-9
        if loss(best) > loss(chosen) - gain and len(chosen) < most:
            best, gain = extended(chosen), _LEAST_GAIN
        if loss(best) > loss(chosen) - gain:
            return chosen
        chosen = best


def _times(factor: int, text: str) -> str:
    """The text of `factor * text`."""
    number = f"2**{factor.bit_length() - 1}" if factor > 2**16 and factor.bit_count() == 1 else ""
    if text == "1":
        return number or str(factor)
    enclosed = text if text.isidentifier() else f"({text})"
    return text if factor == 1 else f"{number or factor} * {enclosed}"


@dataclass(frozen=True)
class Region:
    # For a measure, the value that it must exceed and the one that it must not.
    above: Mapping[str, Fraction]
    most: Mapping[str, Fraction]
    # The positions of its tuning shapes.
    members: NDArray[np.intp]

    def __str__(self) -> str:
        def compare(measure: str, sign: str, bound: Fraction) -> str:
            dividend, divisor = formulas.split_ratio(measure)
            return (
                f"{_times(bound.denominator, dividend)} {sign} {_times(bound.numerator, divisor)}"
            )

        return formulas.all_of(
            compare(measure, sign, bounds[measure])
            for measure in {**self.above, **self.most}
            for sign, bounds in ((">", self.above), ("<=", self.most))
            if measure in bounds
        )


def _roundest(low: Fraction, high: Fraction) -> Fraction | None:
    """Of the numbers from `low` up to but not including `high`, that with the fewest bits."""
    unit = Fraction(2) ** math.ceil(high).bit_length()
    while unit >= _FINEST:
        if (bound := math.ceil(low / unit) * unit) < high:
            return bound
        unit /= 2
    return None


def _measure(measure: str, shape: Shape) -> Fraction:
    dividend, divisor = (formulas.evaluate(side, shape) for side in formulas.split_ratio(measure))
    return Fraction(dividend, max(divisor, 1))


def cut_regions(
    shapes: Sequence[Shape], measures: Sequence[str], losses: Losses, most: int
) -> list[Region]:
    """Grows a decision tree, each time by the cut that gains most. Its leaves tile all shapes."""
    values = {measure: [_measure(measure, shape) for shape in shapes] for measure in measures}

    def cuts(region: Region) -> Iterator[tuple[float, Region, Region]]:
        whole = losses[region.members].sum(axis=0)
        for measure, at in values.items():
            order = np.array(sorted(region.members, key=at.__getitem__))
            sums = losses[order].cumsum(axis=0)
            for count in range(_LEAST_SHAPES, len(order) - _LEAST_SHAPES + 1):
                gain = whole.min() - sums[count - 1].min() - (whole - sums[count - 1]).min()
                if gain < _LEAST_GAIN * len(shapes):
                    continue
                if bound := _roundest(at[order[count - 1]], at[order[count]]):
                    lower = Region(region.above, {**region.most, measure: bound}, order[:count])
                    upper = Region({**region.above, measure: bound}, region.most, order[count:])
                    yield float(gain), lower, upper

    regions = [Region({}, {}, np.arange(len(shapes)))]
    while len(regions) < most:
        options = [(place, *cut) for place, region in enumerate(regions) for cut in cuts(region)]
        if not options:
            break
        place, _, lower, upper = max(options, key=lambda option: option[1])
        regions[place : place + 1] = lower, upper
    return regions
