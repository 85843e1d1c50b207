import json
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from cake.evolve import read_run
from cake.judge import Candidate, Judge, LocalPool, Task, sandbox

WORDS = ("evolve", "axpy_contract.py", "--out", "run", "--jobs", "1", "--no-tactics")


@pytest.fixture
def tunable(cake):
    cake.edit("axpy.py", "@cake.kernel(", '@cake.kernel(space={"warps": (1, 2, 4, 8, 16, 64)}, ')
    return cake


def test_a_killed_run_resumes_and_loses_nothing(tunable):
    journal = tunable.folder / "run/journal.jsonl"
    with subprocess.Popen(
        [sys.executable, "-m", "cake", *WORDS],
        cwd=tunable.folder,
        env=tunable.environment,
        stderr=subprocess.DEVNULL,
    ) as process:
        while not journal.exists() or journal.read_text().count('"stage": "cost"') < 1:
            assert process.poll() is None
            time.sleep(0.002)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    before = read_run(journal.parent)
    assert not before.named("stopped")
    # The run has its own copies of both.
    for name in ("axpy.py", "axpy_contract.py"):
        (tunable.folder / name).unlink()

    result = tunable(*WORDS, "--json")
    summary, after = json.loads(result.stdout), read_run(journal.parent)
    assert after.events[: len(before.events)] == before.events
    later = after.events[len(before.events) :]
    redone = [
        e for e in later if e["event"] == "evaluated" and before.by_id[e["id"]].passed(e["stage"])
    ]
    assert redone == []
    assert [row["status"] == "refused" for row in summary["candidates"]] == [False] * 5 + [True]
    assert summary["best"]["status"] == "validated" and summary["best"]["time_us"] is None
    assert "no GPU" in result.stderr and summary["ranked_by"] == "cost model"
    estimates = [row["estimate_us"] for row in summary["candidates"][:5]]
    assert summary["best"]["estimate_us"] == min(estimates)

    assert "ranked by the cost model" in tunable(*WORDS).stdout
    assert "whose N is 268435456, not 64" in tunable(*WORDS, "--shape", "N=64", status=2).stderr
    assert "whose arm is cake" in tunable(*WORDS, "--arm", "bare", status=2).stderr
    assert "whose warps is not set" in tunable(*WORDS, "--set", "warps=2", status=2).stderr


def test_a_resumed_run_keeps_its_budget_and_warns_of_edits(tunable):
    words = (*WORDS, "--start", "axpy.py")
    assert "warning" not in tunable(*words, "--candidates", "1").stderr
    tunable.edit("axpy.py", "a * load", "2 * load")
    result = tunable(*words, "--exhaustive")
    assert "axpy.py is not what the run began with" in result.stderr
    assert "spent: 1 candidates" in result.stdout


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (("gem_bf16",), "did you mean `gemm_bf16`?"),
        (("gemm_bf16", "--shape", "Q=1"), "no size `Q`"),
        (("gemm_bf16", "--from-scratch"), "needs a kernel to start from"),
        (("gemm_bf16", "--start", "absent.py"), "cannot read absent.py"),
        (("gemm_bf16", "--agent", "no-such-program"), "cannot find the agent's program"),
        (("gemm_bf16", "--agent", "true", "--exhaustive"), "for the default proposer"),
        (("gemm_bf16", "--arm", "cuda", "--start", "axpy.py"), "a .cu file goes with --arm cuda"),
    ],
)
def test_bad_usage_makes_no_folder(cake, words, said):
    assert said in cake("evolve", *words, "--out", "run", status=2).stderr
    assert not (cake.folder / "run").exists()


def test_a_wrong_start_is_the_kernels_fault(cake):
    cake.edit("axpy.py", "a * load", "2 * load")
    said = cake(*WORDS, status=1).stdout
    assert "elements of `y` are wrong" in said and "a mended one needs a new --out" in said


@pytest.mark.skipif(not sandbox.bubblewrap(), reason="needs bubblewrap, for a small disk")
def test_a_full_disk_gives_a_clear_message(tunable):
    (disk := tunable.folder / "run").mkdir()
    small = [sandbox.bubblewrap(), "--dev-bind", "/", "/", "--size", "32768", "--tmpfs", disk]
    result = subprocess.run(
        [*small, sys.executable, "-m", "cake", *WORDS],
        cwd=tunable.folder,
        env=tunable.environment,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 2 and "Traceback" not in result.stderr
    assert (
        "cannot write to run: No space left on device; what was recorded is safe" in result.stderr
    )


@pytest.mark.parametrize(
    ("behaviour", "said"),
    [
        ("hangs", "no answer within 1 s"),
        ("crashes", "the child process died"),
        ("overwrites", "the input `x` was changed"),
        ("overruns", "bytes after `y` were overwritten"),
    ],
)
def test_what_goes_wrong_on_a_gpu_costs_one_candidate(
    cake, scripted_driver, monkeypatch, behaviour, said
):
    monkeypatch.setenv("CAKE_CUDA_DRIVER", scripted_driver)
    monkeypatch.setenv("MOCK_GPU", behaviour)
    task, candidate = (
        Task.of(cake.folder / "axpy_contract.py"),
        Candidate.from_file(cake.folder / "axpy.py"),
    )
    with Judge(task, pool=LocalPool("sm_90a", True, jobs=1, timeout_s=1)) as judge:
        spoiled = judge.evaluate(candidate, "validate")
        assert (spoiled.refused, spoiled.stage) == (True, "validate") and said in spoiled.faults[0]
        if behaviour not in ("hangs", "crashes"):
            return
        # The next child process finds a GPU that behaves.
        monkeypatch.delenv("MOCK_GPU")
        assert judge.evaluate(candidate, "validate").cases["gpu"] == ["small", "tail", "huge"]


def test_ray_outlives_a_worker_and_gives_each_gpu_one_job(cake_mock):
    pytest.importorskip("ray")
    # Where it can be had, the cluster's network is its own loopback and nothing else.
    alone = [
        sandbox.bubblewrap(),
        "--dev-bind",
        "/",
        "/",
        "--unshare-net",
        "--unshare-pid",
        "--proc",
        "/proc",
    ]
    script = shutil.copy(Path(__file__).with_name("ray_cluster.py"), cake_mock.folder)
    result = subprocess.run(
        [*(alone if sandbox.bubblewrap() else []), sys.executable, script],
        cwd=cake_mock.folder,
        env=cake_mock.environment,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    assert "a Ray worker was lost" in result.stderr
    seen = json.loads(result.stdout.splitlines()[-1])
    assert seen["validated"] == [True] * 4 and seen["device"] == "Mock GPU"
    assert sorted(seen["spans"]) == ["0", "1"]
    for spans in seen["spans"].values():
        times = [time for span in sorted(spans) for time in span]
        assert times == sorted(times)
