"""The command, on the cost model and on a made-up GPU."""

import json
from concurrent.futures import Future
from types import SimpleNamespace

import pytest

from cake import UsageError
from cake.cli import portfolio as command
from cake.harness import results
from cake.harness.bench import Measurement, Setting
from cake.harness.worker import KernelFailure
from cake.portfolio import files, load, tuning


class InlinePool:
    def __init__(self, *_):
        pass

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass

    def submit(self, rank, function, *args):
        future = Future()
        try:
            future.set_result(function(*args))
        except Exception as error:
            future.set_exception(error)
        return future


def best_warps(shape):
    return 1 if shape["M"] > 64 else 4 if shape["N"] < 256 else 16


class MadeUpGpu:
    """Calls take 10 us with the best number of warps, and twice that with any other."""

    lock = None

    def __init__(self):
        self.raced, self.scored, self.stop_at, self.hangs = [], [], None, None

    def find(self, target):
        return SimpleNamespace(name="NVIDIA H100")

    def start(self):
        pass

    def race(self, instance, programs):
        if len(self.raced) == self.stop_at:
            raise KeyboardInterrupt
        warps = {key: x.plan["kernels"][0]["threads"] // 32 for key, x in programs.items()}
        if self.hangs in warps.values():
            raise KernelFailure("no answer")
        self.raced.append(instance.shape)
        return {key: 10.0 if n == best_warps(instance.shape) else 20.0 for key, n in warps.items()}

    def score(self, instance, key, program, rounds):
        if len(self.raced) + len(self.scored) == self.stop_at:
            raise KeyboardInterrupt
        self.scored.append(instance.shape)
        return Setting({}), Measurement([], [10.0] * rounds, [25.0] * rounds)


@pytest.fixture
def gpu(monkeypatch, project):
    made_up = MadeUpGpu()
    monkeypatch.setattr(command, "Gpu", lambda *_: made_up)
    monkeypatch.setattr(command, "Pool", InlinePool)
    monkeypatch.setattr(tuning, "estimate", lambda _, sources: dict.fromkeys(sources, 5.0))
    monkeypatch.setattr("cake.portfolio.scoring.warm_baseline", lambda *_: None)
    return made_up


def test_tuning_on_the_cost_model(project):
    project.portfolio("--on", "cost")
    audit = project.portfolio()
    assert (audit["verdict"], audit["shapes"], audit["held_out"]) == ("pass", 30, 10)
    assert audit["tuning"]["device"] == "the cost model"
    assert sum(route["shapes"] for route in audit["routes"]) == 30
    project.cake("build", project.path, "--emit", "mlir", "-o", "row_sums.mlir")
    project.cake("check", "row_sums.mlir")
    project.cake("run", project.path, "--on", "sim", "--shape", "N=1001")
    refused = project.cake("run", project.path, "--on", "sim", "--shape", "N=5000", status=2)
    assert "4096" in refused.err


def test_routes_generalise_to_shapes_that_were_never_timed(project, gpu):
    project.edit("shapes=30", "shapes=90")
    report = project.portfolio()
    samples, dispatcher = files.find(project.path).samples, load(project.path)
    assert gpu.raced == [sample.shape for sample in samples if not sample.held_out]
    assert report["tuning"]["time_over_best"] < 1.02
    held_out = [sample.shape for sample in samples if sample.held_out]
    right = [dispatcher.route(shape).settings["warps"] == best_warps(shape) for shape in held_out]
    assert sum(right) >= 0.9 * len(right)
    compiled = dispatcher.compile_for({"M": 1, "N": 2048})
    assert [kernel["threads"] for kernel in compiled.plan["kernels"]] == [512]
    assert dispatcher.compile_for({"M": 2, "N": 2044}) is compiled


def test_pruned_variants_are_not_timed(project, gpu, monkeypatch):
    def estimate(_, sources):
        return {key: 900.0 if "warps 1 " in x.text else 50.0 for key, x in sources.items()}

    monkeypatch.setattr(tuning, "estimate", estimate)
    report = project.portfolio()
    assert report["tuning"]["timed"] == report["tuning"]["candidates"] - 20
    assert 1 not in {route["settings"]["warps"] for route in report["routes"]}


def test_nothing_is_pruned_without_a_calibration(project, gpu, monkeypatch):
    monkeypatch.setattr(tuning, "estimate", lambda _, sources: dict.fromkeys(sources))
    assert "not calibrated" in project.portfolio("--on", "cost", status=2)["error"]
    summary = project.portfolio()["tuning"]
    assert summary["timed"] == summary["candidates"] > 40


def test_it_resumes(project, gpu):
    for gpu.stop_at in 7, 31:
        project.cake("portfolio", project.path, "--bench", status=130)
        (journal,) = (project.folder / "cake-portfolio").glob("*.jsonl")
        journal.write_bytes(journal.read_bytes() + b'["times", [{"M"')
    gpu.stop_at = None
    report = project.portfolio("--bench")
    assert (len(gpu.raced), len(gpu.scored)) == (20, 30)
    assert report["results"]["speedup"] == report["results"]["held_out_speedup"] == 2.5
    rows = results.read(project.folder / "cake-portfolio/h100.json")
    assert [row["shape"] for row in rows] == gpu.scored
    assert sum(row["held_out"] for row in rows) == 10
    assert {row["portfolio"] for row in rows} == {"row_sums"}
    head = json.loads(journal.read_text().partition("\n")[0])
    assert (head["split_sha256"], len(head["shapes"])) == (report["split_sha256"], 30)


def test_variants_that_fail_are_dropped(project, gpu):
    project.edit("warps=(1, 4)", "warps=(1, 4, 40)")
    gpu.hangs = 1
    report = project.portfolio()
    assert {route["settings"]["warps"] for route in report["routes"]} == {4, 16}
    assert {name.partition(",")[0] for name in report["tuning"]["dropped"]} == {
        "warps=1",
        "warps=40",
    }


def test_the_next_best_variant_fills_a_gap(project, gpu):
    project.edit('"N >= 256"', '"N >= 256 and M != 37"')
    assert project.portfolio()["verdict"] == "pass"
    assert load(project.path).route({"M": 37, "N": 2048}).settings["warps"] != 16


def test_a_variant_is_used_where_only_its_own_condition_sets_it_apart(project, gpu):
    project.edit("shapes=30", "shapes=60, most_regions=2")
    project.edit(
        '(1, 4)), Variants(warps=16, where="N >= 256"', '4), Variants(warps=1, where="N < 256"'
    )
    project.portfolio()
    shapes = [{"M": M, "N": N} for M, N in [(2000, 64), (2, 64), (2000, 1024)]]
    assert [load(project.path).route(shape).settings["warps"] for shape in shapes] == [1, 4, 4]


def test_a_guard_that_admits_too_much_is_not_stored(project, gpu):
    project.edit(
        "    for first", '    require(x.shape[0] != 37, "no")\n    for first', "row_sums.py"
    )
    project.edit("load, size", "load, require, size", "row_sums.py")
    findings = project.portfolio(status=1)["findings"]
    assert {(f["rule"], f["shape"]["M"]) for f in findings} == {("weak-guard", 37)}
    assert not project.stored.exists()


def test_without_a_fallback_other_shapes_are_refused(project, gpu):
    project.edit("    fallback=", "    # ")
    project.portfolio()
    with pytest.raises(UsageError, match="N % 4 == 0"):
        load(project.path).route({"M": 1, "N": 17})
    refused = project.cake("run", project.path, "--on", "sim", "--shape", "N=17", status=2)
    assert "multiple of 4" in refused.err


def test_a_fallback_must_hold_the_domain(project, gpu):
    project.edit("M=(1, 2**20)", "M=(1, 4000)")
    assert "lacks M=4001" in project.portfolio(status=2)["error"]


def test_stored_routes_are_checked(project, gpu):
    with pytest.raises(UsageError, match="not tuned yet"):
        load(project.path)
    project.portfolio()
    text = project.stored.read_text()
    for damaged, message in [
        (text[:50], "not JSON"),
        (text.replace('"version": 1', '"version": 2'), "reads up to version 1"),
        (text.replace('"guard"', '"gourd"'), "damaged"),
    ]:
        project.stored.write_text(damaged)
        assert message in project.portfolio(status=2)["error"]
    record = json.loads(text)
    del record["routes"][-1]
    project.stored.write_text(json.dumps(record))
    assert [f["rule"] for f in project.portfolio(status=1)["findings"]] == ["uncovered-shape"]
    project.edit("shapes=30", "shapes=30, seed=1")
    with pytest.raises(UsageError, match="tuned on other shapes"):
        load(project.path)


def test_without_a_gpu_it_says_what_to_do(project, monkeypatch):
    monkeypatch.setenv("CAKE_CUDA_DRIVER", str(project.folder / "libcuda.so.1"))
    assert "--on cost" in project.portfolio(status=2)["error"]
