"""Draws a portfolio's shapes, and splits them into those to tune on and those held out."""

import itertools
import math
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from cake.errors import UsageError
from cake.portfolio.declaration import Domain, Extent

# The kinds of all shapes but the corners, in turn.
_KINDS = ("ragged", "round", "ragged", "edge", "round", "ragged")
# One shape in so many may be a corner, and one in so many is held out.
_CORNER_SHARE, _HELD_OUT_SHARE = 6, 3
_ATTEMPTS_A_SHAPE = 200


@dataclass(frozen=True)
class Sample:
    shape: dict[str, int]
    # `corner`: each size is at an end of its range. `round`: each is a power of two or an end.
    # `edge`: each is at most one step from such a value. `ragged`: they fall where they may.
    kind: str
    held_out: bool


def _even_points(dimensions: int, draw: Callable[[], float]) -> Iterator[list[float]]:
    """Halton's sequence, shifted: each run of it covers the unit cube evenly."""
    primes = (n for n in itertools.count(2) if all(n % d for d in range(2, n)))
    axes = [(base, draw()) for base in itertools.islice(primes, dimensions)]

    def mirrored(n: int, base: int) -> float:
        return (n % base + mirrored(n // base, base)) / base if n else 0

    for n in itertools.count(1):
        yield [(mirrored(n, base) + shift) % 1 for base, shift in axes]


def _size_at(place: float, extent: Extent, kind: str, draw: Callable[[], float]) -> int:
    least, most, step = extent
    # Half a step beyond each end, so that the ends get their share.
    low, high = math.log2(least - step / 2), math.log2(most + step / 2)
    exponent = low + place * (high - low)
    steps = round(2 ** (exponent if kind == "ragged" else round(exponent)) / step)
    if kind == "edge":
        steps += 1 if draw() < 0.5 else -1
    return min(max(steps * step, least), most)


def draw_shapes(domain: Domain, count: int, seed: int) -> list[Sample]:
    """The same on every machine: Python keeps `Random.random` stable."""
    draw = random.Random(seed).random
    ends = itertools.product(*((extent.least, extent.most) for extent in domain.sizes.values()))
    corners = [dict(zip(domain.sizes, sizes, strict=True)) for sizes in dict.fromkeys(ends)]
    corners = sorted((shape for shape in corners if shape in domain), key=lambda _: draw())
    found = {tuple(shape.values()): "corner" for shape in corners[: count // _CORNER_SHARE]}

    # Each kind has a sequence of its own, and so is spread evenly by itself.
    points = {kind: _even_points(len(domain.sizes), draw) for kind in dict.fromkeys(_KINDS)}
    for kind in itertools.islice(itertools.cycle(_KINDS), _ATTEMPTS_A_SHAPE * count):
        if len(found) == count:
            break
        places = zip(next(points[kind]), domain.sizes.values(), strict=True)
        sizes = tuple(_size_at(place, extent, kind, draw) for place, extent in places)
        if dict(zip(domain.sizes, sizes, strict=True)) in domain:
            found.setdefault(sizes, kind)
    if len(found) < count:
        raise UsageError(f"needs {count} shapes, but found only {len(found)} in the domain")

    shuffled = sorted(found, key=lambda sizes: (found[sizes], draw()))
    held_out = set(shuffled[::_HELD_OUT_SHARE])
    return [
        Sample(dict(zip(domain.sizes, sizes, strict=True)), found[sizes], sizes in held_out)
        for sizes in sorted(found)
    ]
