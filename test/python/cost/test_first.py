"""The cost model's first predictions, beside the corpus's measured rows."""

import json

import first
import pytest
import report

from cake.errors import UsageError
from cake.harness import results


@pytest.fixture
def stored(tmp_path):
    path = tmp_path / "first.json"
    assert first.store(path, ["softmax"]) == 3
    return path


def change(path, position, **entries):
    content = json.loads(path.read_text())
    content["rows"][position] |= entries
    path.write_text(json.dumps(content))
    return content["rows"]


def test_a_prediction_stays_until_its_ptx_changes(stored):
    before = change(stored, 0, predicted_us=1.0)
    change(stored, 1, predicted_us=1.0, ptx_sha256="other")
    assert first.store(stored, ["softmax"]) == 1
    assert change(stored, 0) == before


def test_errors_are_against_rows_of_the_same_ptx(stored, tmp_path):
    now = change(stored, 0)[0]["predicted_us"]
    rows = [
        row | {"format": 1, "correct": True, "time_us": now / 0.8}
        for row in change(stored, 0, predicted_us=2 * now)
    ]
    rows[1]["ptx_sha256"], rows[2]["correct"] = "other", False
    results.update(measured := tmp_path / "card.json", rows)
    table = report.first_table({"softmax": first.compare("softmax", stored, measured)})
    assert "| `softmax` | 1 | 60.0% | +60.0% | 20.0% | -20.0% |" in table
    change(stored, 0, ptx_sha256="other")
    with pytest.raises(UsageError, match="no first prediction"):
        first.compare("softmax", stored, measured)


def test_the_published_errors_are_current():
    for path, text in report.first_page().items():
        assert path.read_text() == text, f"{path} is stale; run benchmarks/cost/report.py"
