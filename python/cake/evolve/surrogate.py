"""Chooses what to measure next, from the cost model's estimates and the times so far.

A Gaussian process models the logarithm of a point's time. The estimates are its prior, and it
learns how far to trust them, what each choice does alone, and what it does among its neighbours.
"""

import itertools
import math
import random
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float64]

# Of one measurement, as a fraction of the time.
_NOISE = 0.01
# Unguided measurements that come first, where there is no estimate.
_FIRST_SAMPLES = 5
# The likeliest combination is taken: how much a choice may matter, and how smoothly.
_AMPLITUDES = (0.05, 0.1, 0.2, 0.4)
_LENGTHS = (0.5, 1.0, 2.0)


def _distances(points: Sequence[Mapping[str, Any]]) -> list[Matrix]:
    """For each axis, from 0 to 1. Numbers lie in their order; other values are all apart."""
    result = []
    for name in sorted({name for point in points for name in point}):
        values = [point.get(name) for point in points]
        distinct = list(dict.fromkeys(values))
        if len(distinct) < 2:
            continue
        # A tactic that is not applied comes before its least option.
        if all(value is None or isinstance(value, int | float) for value in distinct):
            distinct.sort(key=lambda value: -math.inf if value is None else value)
            places = np.array([distinct.index(value) for value in values]) / (len(distinct) - 1)
            result.append(abs(places[:, None] - places))
        else:
            places = np.array([distinct.index(value) for value in values])
            result.append((places[:, None] != places).astype(float))
    return result


def _similarity(distances: Sequence[Matrix], length: float, count: int) -> Matrix:
    each = [np.exp(-distance / length) for distance in distances] or [np.eye(count)]
    return np.asarray((np.mean(each, axis=0) + np.prod(each, axis=0)) / 2)


def _expected_gain(mean: Matrix, deviation: Matrix, best: float) -> Matrix:
    z = (best - mean) / deviation
    below = np.array([math.erfc(-each / math.sqrt(2)) / 2 for each in z])
    return np.asarray(deviation * (z * below + np.exp(-z * z / 2) / math.sqrt(2 * math.pi)))


def rank(
    points: Sequence[Mapping[str, Any]],
    estimates: Sequence[float | None],
    times: Mapping[int, float],
    seed: int,
) -> list[int]:
    """The positions of the points that have no time yet, the most promising first."""
    count, seen = len(points), list(times)
    order = [index for index in range(count) if index not in times]
    random.Random(f"{seed} {len(times)}").shuffle(order)
    known = [math.log(estimate) for estimate in estimates if estimate]
    prior = np.array([math.log(e) if e else np.median(known or [0]) for e in estimates])
    if len(seen) < (2 if known else _FIRST_SAMPLES):
        return sorted(order, key=lambda index: prior[index])

    measured = np.log([times[index] for index in seen])
    prior -= prior.min()
    residual = measured - prior[seen]
    offset = residual.mean()
    distances, fits = _distances(points), []
    similarities = [_similarity(distances, length, count) for length in _LENGTHS]
    for amplitude, similarity in itertools.product(_AMPLITUDES, similarities):
        # The last two terms free the estimates' scale and their level.
        covariance = amplitude**2 * similarity + 0.25 * np.outer(prior, prior) + 1
        inner = covariance[np.ix_(seen, seen)] + _NOISE**2 * np.eye(len(seen))
        weights = np.linalg.solve(inner, residual - offset)
        misfit = (residual - offset) @ weights + np.linalg.slogdet(inner)[1]
        fits.append((misfit, covariance, inner, weights))
    _, covariance, inner, weights = min(fits, key=lambda fit: fit[0])
    cross = covariance[:, seen]
    mean = prior + offset + cross @ weights
    variance = covariance.diagonal() - (cross * np.linalg.solve(inner, cross.T).T).sum(axis=1)
    gain = _expected_gain(mean, np.sqrt(variance.clip(1e-12)), float(measured.min()))
    return sorted(order, key=lambda index: -gain[index])
