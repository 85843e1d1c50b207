"""Runs a kernel beside its faulty twins.

A kernel takes the parameter `fault`. A comment `# at: name` marks the line where that fault must
be reported.
"""

import re
from pathlib import Path

import ml_dtypes
import numpy as np

import cake

TIMINGS = [
    {},
    {"warps": "late", "copies": "early", "products": "early"},
    {"warps": "random", "copies": "random", "products": "random", "seed": 1},
    {"warps": "random", "seed": 2, "resident_clusters": 3},
]


def small(*shape, dtype=ml_dtypes.bfloat16, seed=0):
    """Integers whose products and sums are exact."""
    return np.random.default_rng([seed, *shape]).integers(-2, 3, shape).astype(dtype)


def blank(*shape, dtype=np.float32):
    return np.full(shape, -77, dtype)


def describe(report):
    return [f"{f.location.line}: [{f.rule}] {f.message}" for f in report.findings]


def expect_clean(report):
    assert (report.verdict, describe(report)) == ("pass", []), describe(report)


def expect_finding(report, rules, fault):
    assert len(report.findings) == 1, describe(report)
    (finding,) = report.findings
    assert finding.rule in rules.split("|"), describe(report)
    line = Path(finding.location.file).read_text().splitlines()[finding.location.line - 1]
    assert fault in re.findall(r"\w+", line.partition("# at:")[2]), describe(report)


def verify(kernel, arguments, fault=None, rules=None, *, shape=None, expected=None, **parameters):
    """Both uses, and every timing, give the one finding of `rules`, or none and `expected`.

    Where `rules` has alternatives, the timing decides which side of the fault shows first.
    """
    if fault is not None:
        parameters["fault"] = fault
    reports = [cake.check(kernel, shape=shape, **parameters)]
    for timing in TIMINGS:
        values = [x.copy() if isinstance(x, np.ndarray) else x for x in arguments]
        reports.append(cake.simulate(kernel, *values, **timing, **parameters))
        if rules is None and expected is not None:
            expect_clean(reports[-1])
            np.testing.assert_array_equal(values[-1].astype(np.float64), expected)
    for report in reports:
        if rules is None:
            expect_clean(report)
        else:
            expect_finding(report, rules, fault)
    return reports[0]
