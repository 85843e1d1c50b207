"""The gate and the agent's turns, on a copy of the package with a corpus of one kernel."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import cake
from cake.cli.main import main
from cake.learn.gate import Gate
from cake.learn.worktree import git, open_worktree

ROOT = Path(__file__).parents[3]
PACKAGE = Path(cake.__file__).parent
HOME = "test/python/learned/trivial"
FILES = {
    ".gitignore": "*.so\n__pycache__\n",
    "build.sh": f"cp -u {PACKAGE}/*.so python/cake/ && test ! -e broken\n",
    # The cost model is a list of predictions, each of a time of 100.
    "predictions.json": "[90, 105, 120]",
    "benchmarks/cost/score.py": """\
import json
times = enumerate(json.load(open("predictions.json")))
rows = [{"variant": str(n), "measured_us": 100, "predicted_us": time} for n, time in times]
print(json.dumps({"rows": rows}))
""",
    "test/python/faults/test_fault.py": """\
import cake
def test_nonsense():
    assert cake.check("nonsense").verdict == "fail"
""",
}
AGENT = """\
import sys
prompt = sys.stdin.read()
assert "square_of" in prompt
# It gets the operation wrong until the gate has said so.
formula = "x * x" if "was rejected" in prompt else "x + x"
with open("python/cake/lang/__init__.py", "a") as file:
    file.write(f"\\n\\ndef square_of(x):\\n    return {formula}\\n")
print('{"usage": {"input_tokens": 70, "output_tokens": 5}}')
"""


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    root = tmp_path_factory.mktemp("repository")
    ignored = shutil.ignore_patterns("*.so", "__pycache__")
    shutil.copytree(PACKAGE, root / "python/cake", ignore=ignored)
    (family := root / "corpus/normalization").mkdir(parents=True)
    for name in ("rmsnorm", "rmsnorm_contract", "rows", "row_workload"):
        shutil.copy(ROOT / f"corpus/normalization/{name}.py", family)
    page = "docs/rules/deadlock.md"
    for name, text in (FILES | {page: (ROOT / page).read_text()}).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    git(root, "init", "-q")
    git(root, "add", "--all")
    git(root, "-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "-qm", "Start")
    return root


@pytest.fixture(scope="module")
def judge(repository):
    """Appends texts to files, or replaces those that start with `=`. Gives the last step."""
    with open_worktree(repository) as worktree:
        gate = Gate(worktree, ["sh", "build.sh"], {})

        def run(edits):
            git(worktree.path, "reset", "-q", "--hard")
            own = {f"{HOME}/test_trivial.py": "def test_trivial():\n    assert 1\n"}
            for name, text in [*own.items(), *edits.items()]:
                (path := worktree.path / name).parent.mkdir(parents=True, exist_ok=True)
                with path.open("w" if text.startswith("=") else "a") as file:
                    file.write(text.removeprefix("="))
            return list(gate.judge(HOME, {name: text.encode() for name, text in own.items()}))[-1]

        yield run


def checker(change):
    """An edit after which `cake.check` gives `change`, an expression of the true `report`."""
    return {
        "python/cake/__init__.py": f"""
_check = check
def check(source):
    report = _check(source)
    return {change}
"""
    }


NOISE = 'Finding("unread-data", "consistency", "warning", "")'


@pytest.mark.parametrize(
    ("edits", "step", "objection"),
    [
        ({}, "scope", "changes nothing"),
        ({"test/python/faults/test_fault.py": "=pass"}, "scope", "alters test/python/faults"),
        ({f"{HOME}/test_trivial.py": "# Easier.\n"}, "scope", f"alters {HOME}"),
        ({"test/python/conftest.py": "pass"}, "scope", "alters test/python/conftest.py"),
        ({"broken": ""}, "build", "ended with status 1"),
        (
            checker(f"Report(report.verdict, (*report.findings, {NOISE}))"),
            "good kernels",
            "rmsnorm.py",
        ),
        (
            checker("Report(report.verdict)") | {"docs/rules/deadlock.md": "=No examples."},
            "known faults",
            "the bad example of deadlock is no longer reported",
        ),
        (checker('Report("pass", report.findings)'), "known faults", "test_nonsense now fails"),
        ({"predictions.json": "=[90, 105, 121]"}, "cost model", "the error rises: mean"),
        ({"predictions.json": "=[100, 100, null]"}, "cost model", "no longer has an estimate"),
    ],
)
def test_a_bad_change_is_rejected(judge, edits, step, objection):
    last = judge(edits)
    assert last.name == step and objection in last.objections[0], last


def test_a_better_model_is_accepted(judge):
    last = judge({"predictions.json": "=[95, 105, 110]"})
    assert (last.name, last.objections) == ("cost model", [])
    assert "mean 11.67% to 6.67%" in last.result


def test_from_a_run_to_a_patch(repository, make_run, kernel, tmp_path, capsys):
    edits = ("fma(value, value, 1.0)", "square_of(value) + 1", "fma, ", "square_of, ")
    (script := tmp_path / "agent.py").write_text(AGENT)
    words = ["learn", str(make_run(kernel(*edits))), "--least", "1", "--tries", "0", "--json"]
    words += ["--out", str(tmp_path), "--solve", "primitive-square-of"]
    words += ["--repository", str(repository), "--build", "sh build.sh"]
    worktrees = git(repository, "worktree", "list")

    assert main([*words, "--agent", f"{sys.executable} {script}"]) == 0
    wrong, right = json.loads(capsys.readouterr().out)["attempts"]
    assert "no candidate that uses `square_of` is right" in wrong["steps"][-1]["objections"][0]
    assert wrong["patch"].endswith(".rejected.patch") and not wrong["accepted"]
    assert (right["accepted"], right["input_tokens"], right["output_tokens"]) == (True, 70, 5)
    assert "test_primitive_square_of.py" in Path(right["patch"]).read_text()
    subprocess.run(["git", "apply", "--check", right["patch"]], cwd=repository, check=True)

    assert main([*words, "--patch", wrong["patch"]]) == 1
    (stale := tmp_path / "stale.patch").write_text("--- a/gone\n+++ b/gone\n@@ -1 +1 @@\n-a\n+b\n")
    capsys.readouterr()
    assert main([*words, "--patch", str(stale)]) == 2
    said = capsys.readouterr().err
    assert "does not apply" in said and "building" not in said
    assert git(repository, "worktree", "list") == worktrees
    assert git(repository, "status", "--porcelain") == ""
