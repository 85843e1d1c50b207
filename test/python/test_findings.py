import json
import pickle

from cake import CompileError, Finding, Location, Note, Report


def test_a_finding_as_text_and_as_json(tmp_path):
    path = tmp_path / "k.py"
    path.write_text("start()\n\tif x: release()\n")
    finding = Finding(
        "early-release",
        "safety",
        "error",
        "too soon",
        Location(str(path), 2, 8),
        (Note(Location(str(path), 1, 1), "it starts here"), Note(Location(), "somewhere")),
        "wait first",
        stage=0,
        shape={"M": 128},
    )
    assert str(pickle.loads(pickle.dumps(CompileError([finding])))).splitlines() == [
        f"{path}:2:8: error: [early-release] too soon",
        "\tif x: release()",
        "\t      ^",
        f"{path}:1:1: note: it starts here",
        "start()",
        "^",
        "note: somewhere",
        f"{path}:2:8: note: with M=128",
        f"{path}:2:8: note: help: wait first",
    ]
    report = Report("fail", (finding, Finding("undecided", "safety", "warning", "gave up")))
    assert report.errors == (finding,)
    assert Report.from_json(json.loads(json.dumps(report.to_json()))) == report
    assert "role" not in finding.to_json()


def test_a_missing_file_has_no_excerpt():
    finding = Finding("deadlock", "safety", "error", "stuck", Location("absent.py", 3, 1))
    assert finding.render() == "absent.py:3:1: error: [deadlock] stuck"
