"""A coding agent's command line as the proposer. The agents here are shell scripts."""

import json
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from samples import RIGHT, UNSAFE, all_text

from cake.agents import briefing
from cake.agents.usage import read_usage
from cake.evolve import Budget, read_run

USAGE = json.dumps({"type": "result", "usage": {"input_tokens": 1000, "output_tokens": 50}})


@pytest.fixture
def evolve(cake, folder):
    (folder / "right.py").write_text(RIGHT)
    (folder / "unsafe.py").write_text(UNSAFE)

    def run(script, *options, status=0, command="sh agent.sh"):
        (folder / "agent.sh").write_text(f"here={folder}\n{script}")
        words = ["double_contract.py", "--out", "run", "--agent", command, *options]
        return cake("evolve", *words, status=status)

    return run


def turns(folder):
    logs = read_run(folder / "run").named("log")
    return [log["data"] for log in logs if log["kind"] == "turn"]


def test_an_agent_mends_its_kernel_from_the_feedback(evolve, folder, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "dummy-key-of-the-agent")
    summary = evolve(
        f"""
        prompt=$(cat)
        env | tee -a NOTES.md >&2
        case $prompt in
          *"Nothing has been tried"*) cp $here/unsafe.py kernel.py; echo remember >> NOTES.md ;;
          *"The last:"*"[out-of-bounds]"*)
            grep -q remember NOTES.md && sed -i 's/<=/</' kernel.py
            echo "# $SOME_API_KEY" >> kernel.py
            cake check kernel.py --set warps=2; cake bench kernel.py; cake check $here/absent.py
            cake build kernel.py ;;
        esac
        echo '{USAGE}'
        """
    )
    assert [(c["status"], c["parents"]) for c in summary["candidates"]] == [
        ("refused", []),
        ("validated", ["c0001"]),
    ]
    assert (summary["spent"]["input_tokens"], summary["spent"]["output_tokens"]) == (3000, 150)
    second = turns(folder)[1]
    assert [call["status"] for call in second["calls"]] == [0, 2, 0]
    assert ".entry double(" in second["stdout"]
    assert "only the judge has the GPU" in second["stderr"] and "cannot read" in second["stderr"]
    assert "SOME_API_KEY=[hidden]" in second["stderr"]
    assert "dummy-key-of-the-agent" not in all_text(folder / "run")


def test_a_failure_is_told_and_the_run_resumes(evolve):
    said = evolve("echo 'not logged in' >&2; exit 7", status=2)
    assert "exit status 7:\nnot logged in" in said
    script = 'case $1 in *"y = 2 x"*) cp $here/right.py kernel.py;; esac'
    assert evolve(script, "--candidates", 1, command="sh agent.sh {prompt}")["best"]


def test_what_the_last_tokens_bought_is_judged(evolve):
    summary = evolve(f"cp $here/right.py kernel.py; echo '{USAGE}'", "--output-tokens", 10)
    assert summary["best"] and "10 output tokens" in summary["stopped"]


def test_an_agent_that_runs_out_of_time_is_stopped_and_loses_nothing(evolve, folder):
    script = "cp $here/right.py kernel.py; sleep 600 & echo $! > $here/pid; wait"
    summary = evolve(script, "--seconds", 2, status=None)
    assert "2 seconds" in summary["stopped"]
    time.sleep(0.1)
    state = Path("/proc", (folder / "pid").read_text().strip(), "stat")
    assert not state.exists() or state.read_text().split()[2] == "Z"
    assert evolve("true", "--seconds", 600)["best"]["id"] == "c0001"


def test_the_budget_says_who_spends_the_gpu_runs():
    budget, judge = Budget(candidates=4, gpu_runs=3), SimpleNamespace(device="H100")
    search = SimpleNamespace(budget=budget, judge=judge, left=lambda: budget, runs_left=lambda: 2)
    said = briefing.budget(search)
    assert "tries 4, tries that are timed 2. The judge times" in said and "GPU runs" not in said


def test_bad_commands(evolve, cake):
    assert "cannot find the agent's program `no-such`" in evolve("", command="no-such", status=2)
    assert "No closing quotation" in evolve("", command="sh 'a", status=2)
    assert "needs one proposer" in evolve("", "--model", "openai:x", status=2)
    evolve("true", "--output-tokens", 5, status=1)
    assert "wrote no kernel.py" in cake.said and "reports no tokens" in cake.said


CLAUDE = {"input_tokens": 3, "cache_read_input_tokens": 90, "cache_creation_input_tokens": 7}
BY_MODEL = {"inputTokens": 4, "cacheReadInputTokens": 50, "outputTokens": 6}
CODEX = {"input_tokens": 100, "cached_input_tokens": 80, "output_tokens": 9}
GEMINI = {"prompt": 100, "cached": 60, "candidates": 5, "thoughts": 4, "tool": 0}


@pytest.mark.parametrize(
    ("output", "tokens"),
    [
        (json.dumps({"type": "result", "usage": CLAUDE | {"output_tokens": 9}}), (100, 9)),
        (
            json.dumps([{}, {"usage": CODEX, "modelUsage": {"a": BY_MODEL, "b": BY_MODEL}}]),
            (108, 12),
        ),
        ("starting\n" + json.dumps({"type": "turn.completed", "usage": CODEX}) + "\n{}", (100, 9)),
        ("hi\n" + json.dumps({"stats": {"models": {"m": {"tokens": GEMINI}}}}, indent=2), (100, 9)),
        (json.dumps({"type": "result", "stats": CODEX}), (100, 9)),
        ('{"usage": 3, "stats": {"models": [1]}}\n[{"a"\n{ prose }\n\n', None),
    ],
)
def test_token_reports(output, tokens):
    assert read_usage(output) == tokens
