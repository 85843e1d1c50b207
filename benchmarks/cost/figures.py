"""How well predicted times match measured ones."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.stats import spearmanr
from variants import Variant

# With fewer variants, the top three of a shape say little.
CONTESTED = 5


@dataclass(frozen=True)
class Point:
    variant: Variant
    measured_us: float
    predicted_us: float
    bottleneck: str = ""

    @property
    def error(self) -> float:
        return self.predicted_us / self.measured_us - 1


def by_kernel(points: Sequence[Point]) -> dict[str, list[Point]]:
    groups: dict[str, list[Point]] = {}
    for point in points:
        groups.setdefault(point.variant.name, []).append(point)
    return groups


def contests(points: Sequence[Point]) -> list[list[Point]]:
    """The variants of each shape that has enough of them."""
    groups = (list(group) for _, group in itertools.groupby(points, lambda p: p.variant.problem))
    return [group for group in groups if len(group) >= CONTESTED]


def error_quantile(points: Sequence[Point], share: float) -> float:
    return float(np.quantile([abs(point.error) for point in points], share))


def rank_correlation(points: Sequence[Point]) -> float:
    """Spearman's. Predictions that are all equal have none."""
    predicted, measured = [p.predicted_us for p in points], [p.measured_us for p in points]
    return float(spearmanr(predicted, measured).statistic) if len(set(predicted)) > 1 else 0.0


def top_three(contest: Sequence[Point]) -> float:
    """The chance that the fastest is among the three predicted best, if ties fall by lot."""
    own = min(contest, key=lambda point: point.measured_us).predicted_us
    ahead = sum(point.predicted_us < own for point in contest)
    tied = sum(point.predicted_us == own for point in contest)
    return min(max((3 - ahead) / tied, 0), 1)


def regret(contest: Sequence[Point]) -> float:
    """How much slower than the fastest the predicted best is, on average over ties."""
    least = min(point.predicted_us for point in contest)
    chosen = [point.measured_us for point in contest if point.predicted_us == least]
    return float(np.mean(chosen)) / min(point.measured_us for point in contest) - 1


@dataclass(frozen=True)
class Summary:
    count: int
    median_error: float
    p90_error: float
    # The least of any kernel, over all its shapes and settings.
    rank_correlation: float
    # The rest are means over `shapes`, and are None without any.
    shapes: int
    shape_correlation: float | None
    top_three: float | None
    regret: float | None


def summarize(points: Sequence[Point]) -> Summary:
    groups = contests(points)
    means = [
        float(np.mean([figure(group) for group in groups])) if groups else None
        for figure in (rank_correlation, top_three, regret)
    ]
    return Summary(
        len(points),
        error_quantile(points, 0.5),
        error_quantile(points, 0.9),
        min(map(rank_correlation, by_kernel(points).values())),
        len(groups),
        *means,
    )
