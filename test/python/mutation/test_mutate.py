"""`cake mutate`, on a kernel whose mutants meet each fate."""

import json
import re

import pytest

import cake
from cake.cli.main import main
from cake.compiler import Source
from cake.findings import Report
from cake.harness import corpus, mutation
from cake.harness.kernel import find_kernel
from cake.harness.mutation import Fate
from cake.harness.prepare import find_contract, make_instance

WORKLOADS = [workload.name for workload in corpus.workloads()]

# y is the sum of the rows of x, which pass from one warp to another.
KERNEL = """
!X = !cake.tensor<in [4, 32] f32>
!Y = !cake.tensor<out [32] f32>
!Rows = !cake_res.buffer<2x32xf32>
!Filling = !cake_pipe.slot<"ring", producer>
!Full = !cake_pipe.slot<"ring", consumer>
cake.kernel @total(%x: !X, %y: !Y) target "sm_90a" {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c4 = arith.constant 4 : i32
  %zero = arith.constant 0.0 : f32
  %lane = cake.lane
  %rows = cake_res.shared "rows" : !Rows
  cake_pipe.ring "ring" stages 2 producers ["load"] consumers ["add"]
  cake_role.role "load" warps 1 {
    scf.for %i = %c0 to %c4 step %c1 : i32 {
      %slot = cake_pipe.acquire "ring"
      %stage = cake_pipe.stage %slot : !Filling
      %value = cake.load %x[%i, %lane] : !X
      cake.store %value, %rows[%stage, %lane] : f32, !Rows
      cake_pipe.commit %slot : !Filling
    }
  }
  cake_role.role "add" warps 1 {
    %total = scf.for %i = %c0 to %c4 step %c1 iter_args(%sum = %zero) -> f32 : i32 {
      %slot = cake_pipe.wait "ring"
      %stage = cake_pipe.stage %slot : !Full
      %value = cake.load %rows[%stage, %lane] : !Rows
      cake_pipe.release %slot : !Full
      %more = arith.addf %sum, %value : f32
      scf.yield %more : f32
    }
    cake.store %total, %y[%lane] : f32, !Y
  }
}
"""
CONTRACT = """
from cake.harness import Contract, Input, Output

contract = Contract(
    arguments=[Input("x", "f32", "M", "N"), Output("y", "f32", "N")],
    oracle=lambda x: x.sum(0),
    small={"M": 4, "N": 32},
)
"""


@pytest.fixture
def total(tmp_path):
    (tmp_path / "total_contract.py").write_text(CONTRACT)
    (tmp_path / "total.mlir").write_text(KERNEL)
    return tmp_path / "total.mlir"


@pytest.fixture
def mutate(capsys):
    def run(*args):
        status = main(["mutate", *map(str, args), "--json"])
        out, err = capsys.readouterr()
        return status, json.loads(out) if out else err

    return run


# Each mutant is the whole module again, so a program of many like kernels gives one of each kind.
ONE_OF_EACH = {
    "gemm_stream_k": [("gemm_stream_k", {"tile_n": 128})],
    "tiny_gemm": [("tiny_gemm::direct", {"splits": 2}), ("tiny_gemm::streamed", {"splits": 2})],
}


@pytest.mark.parametrize(
    ("name", "settings"),
    [each for name in WORKLOADS for each in ONE_OF_EACH.get(name, [(name, {})])],
    ids=str,
)
def test_every_mutant_is_well_formed_and_differs(name, settings):
    source = find_kernel(name).named_ir({}, settings)
    original = cake.emit(source, "mlir")
    for mutant in mutation.mutants_of(source):
        if mutant.level == "authored":
            try:
                assert cake.emit(mutant.source(), "mlir") != original, mutant.description
            except cake.CompileError as error:
                assert "invalid-ir" not in {f.rule for f in error.findings}, mutant.description


def test_each_mutant_meets_its_fate(mutate, total):
    status, report = mutate(total)
    fates = {
        (m["location"]["line"], m["description"]): (m["fate"], m["rule"]) for m in report["mutants"]
    }
    assert status == 0
    assert len(report["mutants"]) == report["total"] == sum(report["counts"].values())
    assert fates[29, "delete `release`"] == ("reported", "deadlock")
    assert fates[29, "move `release` before `load`"] == ("reported", "early-release")
    assert fates[17, "delete `mbarrier_wait`"][0] == "reported"
    assert fates[14, "alter `ring`: `add` by thread"] == ("correct", None)
    assert fates[25, "alter `for`: without its last trip"] == ("wrong", None)


SCAN = """
import cake
import cake.lang as c
from cake.lang import In, Out, f32


@cake.kernel(warps=1, grid=lambda N: N)
def scan(x: In[f32, "N", 32], y: Out[f32, "N", 32]):
    N, lane, order, done = c.size("N"), c.lane_id(), c.counter(), c.counter()
    row = c.minimum(order.ticket(N), N - 1)
    c.dependency_wait()
    done.wait_until(row)
    y[row, lane] = x[row, lane] + c.load(y, at=(row - 1, lane), mask=row > 0)
    c.sync_warp()
    with c.elect():
        done.signal()
"""
SCAN_CONTRACT = """
from cake.harness import Contract, Input, Output

contract = Contract(
    arguments=[Input("x", "f32", "N", "W"), Output("y", "f32", "N", "W")],
    oracle=lambda x: x.cumsum(0),
    small={"N": 5, "W": 32},
)
"""


def test_mutants_of_tickets_signals_and_waits(mutate, tmp_path):
    (tmp_path / "scan_contract.py").write_text(SCAN_CONTRACT)
    (tmp_path / "scan.py").write_text(SCAN)
    status, report = mutate(tmp_path / "scan.py")
    assert status == 0, report
    rules = {m["description"]: m["rule"] for m in report["mutants"]}
    assert report["counts"]["wrong"] == 0
    assert rules["delete `signal`"] == rules["alter `wait_until`: the target + 1"] == "deadlock"
    assert rules["delete `wait_until`"] == "global-race"
    assert rules["move `dependency_wait` after `load`"] == "global-race"
    assert rules["duplicate `ticket`"] is not None


def test_a_new_warning_reports_a_wrong_result():
    source = find_kernel("rmsnorm").named_ir({"N": 2048}, {})
    (mutant,) = [m for m in mutation.mutants_of(source) if "`load`: index 0 = 0" in m.description]
    instance = make_instance(find_contract(find_kernel("rmsnorm"), None), {"N": 2048}, {}, 0)
    judgement = mutation.judge_mutant(mutant, instance)
    assert (judgement.fate, judgement.rule) == (Fate.REPORTED, "unread-data")


def test_a_checker_that_passes_everything_is_found_out(total, monkeypatch):
    monkeypatch.setattr(cake, "check", lambda source: Report("pass"))
    instance = make_instance(total.with_name("total_contract.py"), {}, {}, 0)
    mutants = {m.description: m for m in mutation.mutants_of(Source(KERNEL))}
    for description in ("delete `release`", "move `release` before `load`"):
        assert mutation.judge_mutant(mutants[description], instance).fate == Fate.MISSED


def test_adverse_timings_change_the_result_of_a_race(total, monkeypatch):
    """Even a simulator that reported nothing would show the race."""
    simulate = cake.simulate
    monkeypatch.setattr(cake, "simulate", lambda *a, **k: simulate(*a, **k) and Report("pass"))
    instance = make_instance(total.with_name("total_contract.py"), {}, {}, 0)
    mutants = {m.description: m for m in mutation.mutants_of(Source(KERNEL))}
    mutant = mutants["move `release` before `load`"]
    judgement = mutation.simulate_adversely(mutant.source(), mutant.roles, instance)
    assert judgement.fate == Fate.MISSED
    assert "results by timing" in judgement.detail


def test_a_seed_picks_the_same_sample(mutate, total):
    first, again, other = (mutate(total, "--sample", 5, "--seed", seed)[1] for seed in (1, 1, 2))
    assert len(first["mutants"]) == 5
    assert first == again
    assert first["mutants"] != other["mutants"]


def test_saves_the_mutants_that_pass(mutate, total, tmp_path):
    _, report = mutate(total, "--sample", 30, "--save", tmp_path / "saved")
    passing = {m["name"] for m in report["mutants"] if m["fate"] != "reported"}
    paths = list((tmp_path / "saved").glob("*.mlir"))
    assert passing and {path.stem for path in paths} == passing
    assert all(cake.check(path.read_text()).verdict == "pass" for path in paths)
    assert json.loads((tmp_path / "saved" / "mutants.json").read_text()) == report


def test_refuses_a_kernel_that_is_wrong_already(mutate, total):
    total.write_text(KERNEL.replace("arith.addf", "arith.subf"))
    status, report = mutate(total)
    assert status == 1
    assert "`total` itself needs to pass" in report["error"]


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        ("[", "is not JSON"),
        ('{"format": "cake-mutants", "version": 1, "kernel": "total"}', "is not a report"),
        ('{"format": "cake-mutants", "version": 2}', "has version 2 of cake-mutants"),
        ('{"format": "cake-mutants", "version": 1, "kernel": "other"}', "mutants of `other`"),
    ],
)
def test_replay_refuses_a_bad_folder(mutate, total, manifest, message):
    total.with_name("mutants.json").write_text(manifest)
    status, report = mutate(total, "--replay", total.parent)
    assert status == 2
    assert re.search(message, report["error"])


@pytest.mark.gpu
def test_correct_mutants_are_correct_on_the_gpu(mutate, total, tmp_path):
    mutate(total, "--save", tmp_path / "saved")
    status, report = mutate(total, "--replay", tmp_path / "saved", "--sample", 4)
    assert (status, report["correct"]) == (0, 4)
