"""Scores the cost model on the times that are stored in benchmarks/cost."""

import dataclasses

import figures
import pytest
import report
import score
import spoiled
import variants

from cake.errors import UsageError


@pytest.fixture(scope="module")
def held_out():
    return score.Measured("held_out")


@pytest.fixture(scope="module")
def twins():
    return spoiled.twins()


def test_the_published_score(held_out, twins):
    """One test, so that one process makes the estimates."""
    assert not held_out.stale(), "their PTX has changed; run benchmarks/cost/measure.py held_out"
    model, roofline = held_out.by_model(), held_out.by_roofline()
    summary = figures.summarize(model)
    assert summary.count >= 150
    assert summary.median_error <= 0.10
    assert summary.p90_error <= 0.25
    assert summary.rank_correlation >= 0.9
    assert summary.top_three >= 0.9
    for path, text in report.accuracy_pages(model, roofline, twins).items():
        assert path.read_text() == text, f"{path} is stale; run benchmarks/cost/report.py"


def test_spoiled_kernels_get_their_hints_and_are_faster_when_mended(twins):
    assert not score.Measured("spoiled").stale(), "run benchmarks/cost/measure.py spoiled"
    assert len({pair.entry["hint"] for pair in twins}) == len(twins) >= 6
    for pair in twins:
        rule = pair.entry["hint"]
        assert pair.of_spoiled.bottleneck == pair.entry["bottleneck"], rule
        assert pair.hint is not None, rule
        assert pair.hint.gain >= 0.05, rule
        assert rule not in [hint.rule for hint in pair.of_mended.hints]
        assert pair.of_mended.time_us < pair.of_spoiled.time_us, rule
        assert pair.mended["quartiles_us"][1] < 0.95 * pair.spoiled["quartiles_us"][0], rule


def test_the_calibrations_in_the_manual_are_current():
    for path, text in report.calibration_page().items():
        assert path.read_text() == text, f"{path} is stale; run benchmarks/cost/report.py"


def test_no_published_shape_was_studied(held_out):
    studied = [v for name in ("development", "spoiled") for v, _ in score.Measured(name).rows]
    shapes = {variant.problem for variant in studied}
    assert not [variant for variant, _ in held_out.rows if variant.problem in shapes]


def test_stale_and_missing_rows_are_noticed(monkeypatch):
    measured = score.Measured("development", ["double"])
    (first, row), (second, _) = measured.rows[:2]
    measured.rows = [(first, row), (second, row)]
    assert measured.stale() == [second]
    declared = variants.declared("spoiled")
    declared[0] = dataclasses.replace(declared[0], settings={"stages": 2})
    monkeypatch.setattr(variants, "declared", lambda name: declared)
    with pytest.raises(UsageError, match="other variants than were timed"):
        score.Measured("spoiled")


@pytest.mark.parametrize(
    ("predicted", "expected"),
    [
        ([10, 20, 30, 40, 50], (0, 1, 1, 0)),
        ([50, 40, 30, 20, 10], (0.8, -1, 0, 4)),
        ([30, 10, 20, 40, 50], (1 / 3, 0.7, 1, 1)),
        ([10, 10, 10, 10, 10], (2 / 3, 0, 0.6, 2)),
    ],
)
def test_the_figures(predicted, expected):
    points = [
        figures.Point(variants.Variant("k", {"N": 1}, {"n": n}), 10 * (n + 1), time_us)
        for n, time_us in enumerate(predicted)
    ]
    found = figures.summarize(points)
    chosen = found.median_error, found.rank_correlation, found.top_three, found.regret
    assert chosen == pytest.approx(expected)
