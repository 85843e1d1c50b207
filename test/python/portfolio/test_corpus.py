"""The corpus's stored routes are proved, and its published rows are those of its declarations."""

from pathlib import Path

import pytest

from cake.harness import corpus, results
from cake.portfolio import files
from cake.portfolio.scoring import summarize
from cake.portfolio.tuning import prove

README = (Path(__file__).parents[3] / "README.md").read_text()
each_portfolio = pytest.mark.parametrize("name", corpus.portfolios())


@each_portfolio
def test_the_guards_are_proved(name):
    declared = files.find(name)
    assert declared.read()["choices_sha256"] == declared.choices_sha256
    _, report = prove(declared.path)
    assert (report.verdict, report.findings, report.coverage["unproved"]) == ("pass", (), [])


@each_portfolio
def test_each_shape_has_a_correct_row_of_its_route(name):
    declared = files.find(name)
    route = declared.dispatcher().route
    rows = results.read_portfolio(name)
    assert [(r["shape"], r["held_out"], r["route"], r["correct"]) for r in rows] == [
        (s.shape, s.held_out, route(s.shape).name, True) for s in declared.samples
    ]


@each_portfolio
def test_the_readme_quotes_the_rows(name):
    summary = summarize(results.read_portfolio(name))
    keys = ("speedup", "held_out_speedup", "round_speedup", "worst_speedup")
    figures = " | ".join(f"{summary[key]:.2f}x" for key in keys)
    assert f"| `{name}` | {summary['measured']} | {figures} |" in README
