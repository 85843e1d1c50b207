"""What a release stored still opens, and what a later one stores is refused and left alone."""

import json
import re
import tomllib
from dataclasses import asdict
from pathlib import Path

import pytest
from frozen import RELEASES, lost, outline
from names import ROOT

import cake
from cake import _cake, formats
from cake.cli.mutate import read_manifest
from cake.evolve import read_run
from cake.harness import results
from cake.harness.kernel import find_kernel
from cake.learn import Proposal
from cake.portfolio import files, load
from cake.portfolio.journal import Journal
from cake.tactics import read_tactic

STORED = Path("../stored")
EVOLVE = ("evolve", "scale_contract.py", "--out", STORED / "run", "--on", "sim", "--jobs", 1)
EXPERIMENT = (
    *("experiment", "scale_contract.py", "--out", STORED / "experiment", "--arms", "bare"),
    *("--runs", 1, "--candidates", 1, "--family", "none", "--on", "sim", "--jobs", 1),
    *("--unsealed", "--agent", "sh -c 'cp $KERNEL kernel.py'"),
)
COST = ("cost", "scale.py", "--no-assemble", "--calibration", STORED / "calibration.json")
EXPORT = ("export", "scale.py", "--set", "warps=1", "-o", STORED / "export")


def read(name):
    return json.loads((STORED / name).read_text())


def holds(whole, part):
    """Whether `whole` has every value of `part`, in the same place."""
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


def open_mutants():
    return read_manifest(
        STORED / "mutants.json", find_kernel("gram.mlir"), Path("gram_contract.py")
    )


def open_journal():
    return Journal(STORED / "journals", files.find("scale_portfolio.py"))


def test_saved_ir_with_every_op(release):
    texts = [path.read_text() for path in STORED.glob("ir/*.mlir")]
    ops = {op for op in (release / "names/ops.txt").read_text().split() if "::" not in op}
    assert ops - set(re.findall(r"\bcake\w*\.\w+", "".join(texts))) == set()
    for text in texts:
        count = len(re.findall(r"\bcake\w*\.\w+", text))
        assert len(re.findall(r"\bcake\w*\.\w+", cake.emit(text, "mlir"))) >= count


def test_ir_that_is_saved_today_states_its_version(release):
    assert f"cake.version = {formats.IR.version} " in find_kernel("scale.py").source.ir()


def test_a_plan(release):
    assert holds(json.loads(_cake.normalize_plan(json.dumps(read("plan.json")))), read("plan.json"))


def test_a_calibration_and_an_estimate(release, command):
    estimate = json.loads(command(*COST, "--json", "--trace", "trace.json").out)
    assert estimate["calibrated"] and estimate["device"] == read("calibration.json")["device"]
    assert lost(outline(read("cost.json")), estimate) == []
    assert cake.Estimate.from_json(read("cost.json")).to_json() == read("cost.json")
    assert lost(outline(read("trace.json")), json.loads(Path("trace.json").read_text())) == []
    wgmma = cake.cost(Path("gram.mlir").read_text(), shape={"K": 256}, calibration=COST[-1])
    assert wgmma.calibrated


def test_a_run_resumes_with_all_that_it_had(release, command):
    journal, summary = (STORED / "run/journal.jsonl").read_bytes(), read("run/summary.json")
    history = read_run(STORED / "run")
    events = [e for e in map(json.loads, journal.splitlines()) if e["event"] == "evaluated"]
    for event in {event["id"]: event for event in events}.values():
        (found,) = (e.to_json() for e in history.evaluations if e.id == event["id"])
        assert all(found[key] == event[key] for key in ("stage", "findings", "estimate", "cases"))
    resumed = json.loads(command(*EVOLVE, "--json").out)
    assert lost(outline(summary), resumed) == []
    assert holds(resumed["candidates"][: len(summary["candidates"])], summary["candidates"])
    assert (STORED / "run/journal.jsonl").read_bytes().startswith(journal)


def test_an_experiment_takes_another_run(release, command):
    before, manifest = read("experiment/experiment.json"), read("experiment/bare-1/manifest.json")
    after = json.loads(command(*EXPERIMENT, "--runs", 2, "--json").out)
    assert holds(after["runs"][0], before["runs"][0]) and after["runs"][1]["correct"]
    assert lost(outline(before), after) == []
    assert lost(outline(manifest), read("experiment/bare-2/manifest.json")) == []


def test_a_proposal(release):
    Proposal.read(STORED / "proposal").write(Path("again"))
    assert holds(
        json.loads(Path("again/proposal.json").read_text()), read("proposal/proposal.json")
    )


def test_a_portfolio_and_its_journal(release):
    stored = json.loads(Path("scale_portfolio.json").read_text())
    assert holds([asdict(route) for route in load("scale_portfolio.py").routes], stored["routes"])
    journal = open_journal()
    _, *entries = map(json.loads, journal.path.read_text().splitlines())
    assert entries and all(journal.get(kind, *about) == value for kind, about, value in entries)
    journal.close()


def test_an_export_is_replaced_without_force(release, command):
    command(*EXPORT)
    assert read("export/export.json")["settings"] == {"warps": "1"}


def test_rows_are_kept_beside_new_ones(release):
    (row,) = before = read("rows.json")
    results.update(STORED / "rows.json", [row | {"workload": "zeros"}])
    assert holds(results.read(STORED / "rows.json")[:1], before)


def test_a_tactic(release):
    stored = tomllib.loads((STORED / "tactic.toml").read_text())
    assert holds(asdict(read_tactic(STORED / "tactic.toml")) | {"format": 1}, stored)


def test_saved_mutants(release):
    instance, names = open_mutants()
    saved = read("mutants.json")
    assert instance.shape == saved["shape"] and len(names) == saved["counts"]["correct"]


@pytest.mark.parametrize(
    ("file", "reader"),
    [
        ("scale_contract.py", ("run", "scale.py")),
        ("scale_portfolio.json", ("portfolio", "scale_portfolio.py")),
        ("../stored/calibration.json", COST),
        ("../stored/run/run.json", EVOLVE),
        ("../stored/experiment/experiment.json", EXPERIMENT),
        ("../stored/export/export.json", EXPORT),
        ("../stored/proposal/proposal.json", lambda: Proposal.read(STORED / "proposal")),
        ("../stored/journals/*", open_journal),
        ("../stored/mutants.json", open_mutants),
        ("../stored/rows.json", lambda: results.update(STORED / "rows.json", [])),
        ("../stored/tactic.toml", lambda: read_tactic(STORED / "tactic.toml")),
        ("../stored/plan.json", lambda: _cake.normalize_plan((STORED / "plan.json").read_text())),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_later_version_is_refused(release, command, file, reader):
    (path,) = Path().glob(file)
    later, count = re.subn(r'((?:version|format)"? ?[:=] ?)1\b', r"\g<1>99", path.read_text())
    assert count
    # It may also have what this release does not know.
    path.write_text(later := later.replace("version=99,", "version=99, novelty=True,"))
    if callable(reader):
        with pytest.raises(cake.UsageError) as error:
            reader()
    said = str(error.value) if callable(reader) else command(*reader, status=2).err
    assert re.search(r"version 99 of cake-.* up to version 1|version 1, but got 99", said)
    assert path.read_text() == later


@pytest.mark.parametrize(
    ("version", "body", "complaint"),
    [
        (99, "cake.novelty", "version 99 of cake-ir, but this CAKE reads up to version 1"),
        (0, "", "must be a positive integer"),
        ('"1"', "", "must be a positive integer"),
    ],
)
def test_ir_of_a_later_version_is_refused_before_its_body_is_read(version, body, complaint):
    stated = f"attributes {{cake.version = {version}}} {{ {body} }}"
    for text in (
        f'cake.kernel @k() target "sm_90a" warps 1 {stated}',
        f"cake.program @p() {stated}",
    ):
        (finding,) = cake.check(text).findings
        assert finding.rule == "invalid-ir" and complaint in finding.message


def test_each_format_has_a_sample_and_a_row_in_the_manual():
    names = {each.name for each in vars(formats).values() if type(each) is formats.Format}
    page = (ROOT / "docs/compatibility.md").read_text().partition("## Stored formats")[2]
    assert set(re.findall(r"`(cake-[a-z-]+)`", page)) == names
    text = "".join(path.read_text() for release in RELEASES for path in release.rglob("*.json*"))
    without_header = {"cake-ir", "cake-contract", "cake-row", "cake-tactic"}
    assert set(re.findall(r'"format": ?"(cake-[\w-]+)"', text)) | without_header == names
