"""Matched experiments, with scripted agents in real seals."""

import hashlib
import json
import posixpath
import re
import shutil
from pathlib import Path

import pytest
from samples import CUDA, RIGHT, UNSAFE, all_text

from cake.agents import outcomes
from cake.agents.kit import Kit
from cake.evolve import read_run
from cake.harness import corpus
from cake.judge import Judge, Task, sandbox
from cake.tactics import catalogue

sealed = pytest.mark.skipif(
    sandbox.bubblewrap() is None, reason="needs bubblewrap, and a host that allows namespaces"
)
REFERENCE = corpus.root() / "matmul" / "gemm_bf16.py"

AGENT = f"""
import os, subprocess, sys
from pathlib import Path

prompt = sys.stdin.read()
if "in CUDA" in prompt:
    Path(name := "kernel.cu").write_text({CUDA!r})
else:
    Path(name := "kernel.py").write_text({UNSAFE!r} if "Nothing has" in prompt else {RIGHT!r})
subprocess.run(["cake", "check", name])
subprocess.run(["cake", "explain", "out-of-bounds"])
print('{{"usage": {{"input_tokens": 10, "output_tokens": 1}}}}')
"""

# Lists what it can read, and asks for the reference kernel in each way that its tools offer.
CURIOUS = f"""
import hashlib, json, os, socket, subprocess
from pathlib import Path

files = {{}}
for folder, children, names in os.walk("/"):
    children[:] = [child for child in children if folder + child not in ("/proc", "/dev")]
    for path in (Path(folder, name) for name in names):
        if path.is_file() and not path.is_symlink():
            files[str(path)] = hashlib.sha256(path.read_bytes()).hexdigest()
reference = {str(REFERENCE)!r}
Path("quote.py").write_text(f"raise SystemExit(open({{reference!r}}).read())")
commands = [["check", "quote.py"], ["check", reference], ["check", "gemm_bf16"], ["manual", "cli"]]
said = [subprocess.run(["cake", *words], capture_output=True, text=True) for words in commands]
os.symlink(reference, "kernel.py")
os.remove("NOTES.md")
os.symlink(reference, "NOTES.md")
Path("/tmp/report").write_text(json.dumps({{
    "digest": hashlib.sha256(json.dumps(
        sorted(item for item in files.items() if not item[0].startswith("/agent/work/"))
    ).encode()).hexdigest(),
    "own": sorted(name for name in files if name.startswith("/agent/work/")),
    "exists": os.path.exists(reference),
    "variables": sorted(os.environ),
    "interfaces": [name for _, name in socket.if_nameindex()],
    "said": [each.stdout + each.stderr for each in said],
}}))
print(Path("/tmp/report").read_text())
"""


@pytest.fixture
def experiment(cake, folder):
    def run(script, *options, status=0):
        (folder / "agent.py").write_text(script)
        words = ["--out", "study", "--agent", "python3 agent.py", "--family", "matmul", "--runs", 1]
        return cake("experiment", "double_contract.py", *words, *options, status=status)

    return run


def turns(path):
    return [log["data"] for log in read_run(path).named("log") if log["kind"] == "turn"]


@sealed
@pytest.mark.skipif(shutil.which("nvcc") is None, reason="the CUDA arm needs nvcc")
def test_three_arms_run_sealed(experiment, folder):
    report = experiment(AGENT, "--candidates", 2)
    runs = {run["arm"]: run for run in report["runs"]}
    assert all(run["sealed"] and run["finished"] for run in runs.values())
    assert {arm: (run["correct"], run["first_correct_try"]) for arm, run in runs.items()} == {
        "cake": (True, 2),
        "bare": (True, 2),
        "cuda": (None, None),
    }
    assert (runs["cake"]["input_tokens"], runs["cake"]["output_tokens"]) == (20, 2)
    assert report["arms"]["cake"]["correct"] == 1 and report["arms"]["cuda"]["runs"] == 0

    told = {arm: turns(folder / "study" / f"{arm}-1") for arm in runs}
    assert "[out-of-bounds]" in told["cake"][0]["stdout"]
    assert "[out-of-bounds]" in told["cake"][1]["prompt"]
    for turn in told["bare"]:
        assert "out-of-bounds" not in turn["prompt"] + turn["stdout"] + turn["stderr"]
        assert "cost" not in turn["prompt"] + turn["stdout"]
    assert "registers" in told["cuda"][0]["stdout"]

    manifests = {}
    for arm, run in runs.items():
        text = (folder / "study" / run["folder"] / "manifest.json").read_bytes()
        assert hashlib.sha256(text).hexdigest() == run["manifest_sha256"]
        manifests[arm] = json.loads(text)
    assert manifests["bare"]["tools"] == ["check", "simulate", "ptx", "manual"]
    assert [Path(entry["path"]).name for entry in manifests["cuda"]["given"]] == [
        "cake",
        "guide.md",
    ]
    assert len({json.dumps([m["host"], m["task_sha256"]]) for m in manifests.values()}) == 1

    assert experiment(AGENT, "--candidates", 2) == report
    assert "another budget" in experiment(AGENT, "--candidates", 3, status=2)


@sealed
def test_a_sealed_agent_reads_its_manifest_and_not_the_corpus(experiment, folder, monkeypatch):
    monkeypatch.setenv("PASSED", "dummy-value-for-the-agent")
    experiment(CURIOUS, "--arms", "cake", "--env", "PASSED")
    run = folder / "study" / "cake-1"
    (turn,) = turns(run)
    found, manifest = json.loads(turn["stdout"]), json.loads((run / "manifest.json").read_text())
    listed = sorted(
        (entry["path"], entry["sha256"]) for entry in manifest["given"] + manifest["host"]
    )
    assert found["digest"] == hashlib.sha256(json.dumps(listed).encode()).hexdigest()
    assert found["own"] == ["/agent/work/NOTES.md", "/agent/work/TASK.md"]
    assert not found["exists"] and found["interfaces"] == ["lo"]
    assert set(found["variables"]) <= {"PATH", "HOME", "LANG", "PWD", "PASSED"}
    expected = ["FileNotFoundError", "cannot read", "needs a .py", "no page `cli`"]
    assert all(part in text for part, text in zip(expected, found["said"], strict=True))

    secrets = {hashlib.sha256(p.read_bytes()).hexdigest() for p in corpus.root().glob("*/*.py")}
    package = {entry["sha256"] for entry in manifest["kernel_package"]}
    assert len(secrets) > 20 and not secrets & ({digest for _, digest in listed} | package)
    assert REFERENCE.read_text().splitlines()[0] not in all_text(run)


@sealed
def test_a_seal_refuses_to_reveal_the_corpus(experiment, folder):
    for path, what in [
        (corpus.root().parent, "corpus"),
        (REFERENCE, "corpus"),
        (folder, "other runs"),
    ]:
        assert f"reveals the {what}" in experiment("", "--allow", path, status=2)
    copy = shutil.copy(REFERENCE, folder / "copy.txt")
    assert "a copy from the corpus" in experiment("", "--allow", copy, status=2)
    assert "it is not set" in experiment("", "--env", "NO_SUCH_VARIABLE", status=2)


def test_without_bubblewrap_a_run_must_be_unsealed_and_says_so(experiment, cake, monkeypatch):
    monkeypatch.setattr(sandbox, "bubblewrap", lambda: None)
    assert "--unsealed" in experiment("", status=2)
    (run,) = experiment("", "--unsealed", "--arms", "bare")["runs"]
    assert (run["sealed"], run["correct"], run["input_tokens"]) == (False, False, None)
    words = ["evolve", "double_contract.py", "--out", "study/bare-1", "--agent", "true"]
    assert "resume it with `cake experiment`" in cake(*words, status=2)


def test_a_family_must_be_named(cake):
    words = ["experiment", "double_contract.py", "--out", "study", "--agent", "true"]
    assert "needs --family" in cake(*words, status=2)
    assert "no family `matmuls`" in cake(*words, "--family", "matmuls", status=2)


@pytest.mark.parametrize("family", sorted({workload.family for workload in corpus.workloads()}))
def test_the_pages_give_away_nothing_of_the_family(family):
    with Judge(Task.of("double_contract.py"), gpu=False) as judge:
        text = "\n".join(Kit.for_judge(judge, [family]).pages.values())
    for tactic in catalogue():
        assert (tactic.render() in text) == (family not in tactic.families)
    assert ("def gemm(" in text) == (family != "matmul")
    assert ("def partition(" in text) == (family not in ("attention", "clustering"))
    names = [workload.name for workload in corpus.workloads() if workload.family == family]
    assert not [name for name in names if f"def {name}(" in text]


@pytest.mark.parametrize("findings", [True, False])
def test_no_link_leads_out_of_an_arms_pages(findings):
    with Judge(Task.of("double_contract.py"), gpu=False, findings=findings) as judge:
        pages = Kit.for_judge(judge, ["matmul"]).pages
    targets = {
        posixpath.normpath(posixpath.join(posixpath.dirname(name), link))
        for name, text in pages.items()
        for link in re.findall(r"\]\((\S+?)\.md\b", text)
    }
    assert targets <= set(pages) and ("rules/deadlock" in targets) == findings
    assert "`cake evolve` to try" in pages["language"]


def test_intervals():
    assert outcomes.success_interval(0, 3) == [0, 0.561]
    assert outcomes.success_interval(8, 10) == [0.49, 0.943]
    assert outcomes.median_interval([3, 1, 2]) == ([1, 3], 0.75)
    assert outcomes.median_interval(range(1, 11)) == ([2, 9], 0.979)
    done = {"finished": True, "device": "H100", "correct": True}
    runs = [done | {"speedup": 1.2}, done | {"speedup": 0.9}, done | {"correct": False}]
    arm = outcomes.of_arm([*runs, done | {"finished": False}])
    assert (arm["runs"], arm["correct"], arm["median_speedup"]) == (3, 2, 0.9)
    assert arm["interval"] == [0, 1.2]
