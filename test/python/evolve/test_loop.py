import errno
import json
import os
import shutil
from html.parser import HTMLParser

import pytest

from cake.errors import UsageError
from cake.evolve import Budget, ProposerError, RunFolder, evolve, read_run
from cake.evolve.folder import StorageError
from cake.evolve.tuner import Tuner


def by_warps(e, fresh):
    return {1: 30.0, 2: 20.0, 4: 10.0}[e.candidate.settings.get("warps", 2)]


class Scripted:
    """Proposes its candidates in order, as children of the best, for some tokens each."""

    name = "scripted"

    def __init__(self, *candidates):
        self.candidates = list(candidates)

    def step(self, search):
        search.spend(input_tokens=100, output_tokens=10, model="none")
        if isinstance(candidate := self.candidates.pop(0), Exception):
            raise candidate
        search.log("turn", said=candidate.note)
        search.submit(candidate)
        return bool(self.candidates)


@pytest.fixture
def run(tmp_path, task, make_judge):
    """One sitting, in `tmp_path / "run"` unless another `path` is given."""

    def sit(proposer, script=by_warps, start=None, path=tmp_path / "run", device="GPU", **limits):
        opened = RunFolder.open(path) if RunFolder.exists(path) else RunFolder.create(path, task)
        with opened as folder, make_judge(script, device, task=folder.history.task) as judge:
            return evolve(folder, judge, proposer, Budget(**limits), start)

    return sit


@pytest.fixture
def variants(kernel):
    return [kernel(settings={"warps": warps}) for warps in (2, 4, 1)]


def statuses(summary):
    return [row["status"] for row in summary["candidates"]]


def test_searches_the_declared_space_and_confirms_the_winner(run, kernel, tmp_path):
    summary = run(Tuner(use_tactics=False), start=kernel())
    assert statuses(summary) == ["timed", "timed", "timed", "refused"]
    assert summary["candidates"][3]["rules"] == ["launch-limit"]
    best = summary["best"]
    assert (best["settings"], best["confirmed"], best["lineage"]) == (
        {"warps": 4},
        True,
        ["c0001", "c0003"],
    )
    assert (summary["spent"]["gpu_runs"], summary["ranked_by"]) == (4, "time")
    assert "warps 4" in (tmp_path / "run/best.mlir").read_text()
    again = run(Tuner(use_tactics=False), start=kernel())
    assert (again["spent"]["gpu_runs"], again["candidates"]) == (4, summary["candidates"])


@pytest.mark.parametrize("second_time", [None, 25.0], ids=["wrong", "slow"])
def test_a_leader_that_fails_its_fresh_measurement_does_not_win(run, variants, second_time):
    def lucky(e, fresh):
        return second_time if fresh and e.id == "c0002" else by_warps(e, fresh)

    best = run(Scripted(*variants), lucky)["best"]
    assert (best["id"], best["time_us"], best["confirmed"]) == ("c0001", 20.0, True)


@pytest.mark.parametrize(
    ("limits", "candidates", "said"),
    [
        ({"input_tokens": 150}, 2, "150 input tokens"),
        ({"output_tokens": 10}, 1, "10 output tokens"),
        ({"gpu_runs": 3}, 2, "3 GPU runs"),
        ({"candidates": 1}, 1, "1 candidates"),
        ({"seconds": 0}, 0, "0 seconds"),
    ],
)
def test_stops_at_each_budget(run, variants, limits, candidates, said):
    summary = run(Scripted(*variants), **limits)
    assert statuses(summary) == ["timed"] * candidates and said in summary["stopped"]
    assert summary["spent"]["gpu_runs"] == candidates + bool(candidates)


@pytest.mark.parametrize(("series", "best"), [("ab", "c0001"), ("aa", "c0002")])
def test_neither_drift_nor_the_baselines_noise_picks_the_winner(run, variants, series, best):
    def drifting(e, fresh):
        second = e.id == "c0002"
        time_us, baseline_us = (567.0, 660.0) if second else (582.0, 690.0)
        return {"time_us": time_us, "baseline_us": baseline_us, "series": series[second]}

    summary = run(Scripted(*variants[:2]), drifting)
    assert (summary["best"]["id"], summary["best"]["confirmed"]) == (best, True)
    assert ("levelled" in summary["ranking"]) == (series == "ab")


def test_stops_on_a_plateau(run, variants, kernel):
    times = iter([20.0, 19.9, 19.85, 19.85])
    summary = run(
        Scripted(*variants, kernel(settings={"warps": 8})), lambda *_: next(times), patience=2
    )
    assert len(summary["candidates"]) == 3 and summary["stopped"].startswith("a plateau")


def test_repeats_cost_no_gpu_run(run, kernel):
    same_ir, same_code = (
        kernel("N.to(f32)\n", "N.to(f32)  # said\n"),
        kernel("import cake", "\nimport cake"),
    )
    summary = run(Scripted(kernel(), kernel(note="again"), same_ir, same_code))
    assert statuses(summary) == ["timed", "repeat", "repeat"]
    assert summary["candidates"][2]["time_us"] == 20.0
    assert (summary["spent"]["gpu_runs"], summary["spent"]["input_tokens"]) == (2, 400)


def test_another_machine_times_what_this_one_only_validated(run, variants, tmp_path):
    first = run(Scripted(*variants), script=None)
    assert statuses(first) == ["validated"] * 3 and "nothing was timed" in first["ranking"]
    moved = shutil.move(tmp_path / "run", tmp_path / "elsewhere")
    second = run(Scripted(variants[0]), path=moved)
    assert statuses(second) == ["timed"] * 3 and second["best"]["id"] == "c0002"
    # Times from two kinds of GPU are never compared.
    third = run(
        Scripted(variants[0]), lambda e, _: 1000 / by_warps(e, _), path=moved, device="Other"
    )
    assert (third["best"]["id"], third["device"]) == ("c0003", "Other")


def test_a_models_error_keeps_the_run_and_its_tokens(run, variants, tmp_path):
    with pytest.raises(ProposerError, match=r"overloaded\nthe run is kept in"):
        run(Scripted(variants[0], ProposerError("the model is overloaded")))
    summary = json.loads((tmp_path / "run/summary.json").read_text())
    assert (summary["stopped"], summary["spent"]["input_tokens"]) == (
        "the model is overloaded",
        200,
    )
    assert run(Scripted(variants[1]))["spent"]["input_tokens"] == 300


def test_secrets_never_reach_the_folder(run, kernel, tmp_path, monkeypatch):
    key = 'made-up-<key>&"0123456789'
    monkeypatch.setenv("SOME_API_KEY", key)
    leaky = kernel("import cake", f"import cake  # {key}", note=key)
    with pytest.raises(ProposerError) as error:
        run(Scripted(leaky, kernel("import cake", f"raise Exception({key!r})"), ProposerError(key)))
    texts = [path.read_text() for path in (tmp_path / "run").rglob("*") if path.is_file()]
    assert not any("0123456789" in text for text in [*texts, str(error.value)])
    assert sum("[hidden]" in text for text in texts) >= 5


def test_a_full_disk_says_so_and_loses_nothing(run, variants, tmp_path, monkeypatch):
    run(Scripted(variants[0]))
    write = os.write

    def fill_up(descriptor, data):
        if b'"evaluated"' in data:
            write(descriptor, data[:40])
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return write(descriptor, data)

    with monkeypatch.context() as patch:
        patch.setattr(os, "write", fill_up)
        with pytest.raises(
            StorageError, match="No space left on device; what was recorded is safe"
        ):
            run(Scripted(variants[1]))
    assert [row["time_us"] for row in run(Scripted(variants[1]))["candidates"]] == [20.0, 10.0]


def test_refuses_folders_that_it_would_spoil(run, task, variants, tmp_path):
    path = tmp_path / "run"
    with RunFolder.create(path, task), pytest.raises(UsageError, match="another process"):
        RunFolder.open(path)
    with pytest.raises(UsageError, match="needs an empty folder"):
        RunFolder.create(tmp_path, task)
    run(Scripted(variants[0]))
    journal = (path / "journal.jsonl").read_text()
    (path / "journal.jsonl").write_text(journal + '{"event": "evalu')
    assert run(Scripted(variants[0]))["best"]["time_us"] == read_run(path).best.time_us == 20.0
    (path / "journal.jsonl").write_text("nonsense\n" + journal)
    with pytest.raises(UsageError, match=r"journal\.jsonl:1: the run is damaged"):
        RunFolder.open(path)
    (path / "run.json").write_text('{"format": "cake-run", "version": 2}')
    with pytest.raises(
        UsageError, match="version 2 of cake-run, but this CAKE reads up to version 1"
    ):
        read_run(path)


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.text = [], [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data


def test_the_report_keeps_a_candidates_text_as_text(run, kernel, tmp_path):
    markup = '</pre><script>alert(1)</script><img src=x onerror="alert(2)">'
    child = kernel(
        "total = 0.0",
        f"total = 0.0  # {markup}",
        note=markup,
        parents=["c0001", markup],
        settings={"warps": 4},
    )
    run(Scripted(kernel(), child, kernel("import cake", f"raise Exception({markup!r})")))
    page = Page((tmp_path / "run/report.html").read_text())
    assert not {"script", "img"} & set(page.tags) and "onerror" not in dict(page.attributes)
    assert f"+        total = 0.0  # {markup}" in page.text and f"Exception: {markup}" in page.text
    # One chart for each of GPU runs, time, input tokens and output tokens.
    assert (page.tags.count("svg"), page.tags.count("circle")) == (4, 8)
    assert {("id", "c0002"), ("href", "#c0001")} <= set(page.attributes)
