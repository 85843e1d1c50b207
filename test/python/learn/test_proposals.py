import json
import subprocess
import sys
from pathlib import Path

import pytest

from cake import tactics
from cake.cli.main import main
from cake.learn import Proposal, learn, reduce, unmet
from cake.learn.evidence import read_runs

RECORDED = Path(__file__).with_name("runs")
MISSING = ("fma(value, value, 1.0)", "square_of(value) + 1")


@pytest.fixture
def propose(replay):
    return lambda kind, *folders, **options: learn(read_runs(folders), replay, [kind], **options)


def reproducer(proposal):
    return proposal.named("reproducer")[0].candidate.text


def test_a_wrong_result_is_narrowed_to_the_edit_that_causes_it(make_run, kernel, propose):
    harmless = ("# One element", "# An element", "y[i] = result", "y[i] = result + 0.0")
    slip = ("fma(value, value, 1.0)\n", "fma(value, 2.0, 1.0)\n\n")
    run = make_run(kernel(), kernel(*harmless[:2], *slip), kernel("warps=2", "warps=4", *slip))
    [proposal] = propose("rule", run)
    assert (proposal.name, len(proposal.occurrences)) == ("rule-wrong-result-at-fma", 2)
    assert reproducer(proposal) == kernel(*slip).text
    assert proposal.named("twin")[0].candidate.text == kernel().text
    assert propose("rule", run, least=3) == []


def test_a_finding_of_the_simulator_is_cut_down(make_run, kernel, propose):
    def assuming(bound):
        return kernel(
            "        result =", f'        assume(value > {bound}, "large")\n        result ='
        )

    [proposal] = propose("rule", make_run(assuming(0), assuming(1)), tries=12)
    assert proposal.signature == "broken-assumption"
    assert "assume(" in reproducer(proposal) and "# One" not in reproducer(proposal)


def test_what_the_gates_report_is_no_proposal(make_run, kernel, propose):
    past_the_end = [kernel("i < x.shape[0]", f"i < x.shape[0] + {n}") for n in (1, 2)]
    assert propose("rule", make_run(kernel(), *past_the_end)) == []


def test_a_missing_operation_is_one_group_however_it_is_spelled(make_run, kernel, propose):
    run = make_run(
        kernel(*MISSING),
        kernel(*MISSING, "fma, ", "square_of, "),
        kernel(MISSING[0], "value.square_of()"),
        # A slip of the pen, and an import that was forgotten.
        kernel("value, 1.0", "valeu, 1.0"),
        kernel("fma, ", ""),
    )
    [proposal] = propose("primitive", run, least=1)
    assert (proposal.name, len(proposal.occurrences)) == ("primitive-square-of", 3)
    assert "square_of(" in reproducer(proposal)
    assert len(reproducer(proposal).splitlines()) < len(kernel().text.splitlines()) - 3


def test_an_agent_s_own_calls_count(make_run, propose):
    said = "kernel.py:2: ImportError: cannot import name 'square_of' from 'cake.lang' (...)"
    [proposal] = propose("primitive", make_run(log=said), make_run(log=said))
    assert "from cake.lang import square_of\n" in reproducer(proposal)


def test_only_a_misprediction_becomes_a_calibration(make_run, kernel, propose, replay):
    candidates = [kernel(settings={"warps": warps}) for warps in (2, 4)]
    slow = make_run(*((candidate, 5000) for candidate in candidates))
    [proposal] = propose("calibration", slow, least=1)[:1]
    assert proposal.name.startswith("calibration-h100-") and proposal.name.endswith("-too-low")
    right = [(s.candidate, 1.2 * replay.estimate(s).time_us) for s in proposal.samples]
    assert propose("calibration", make_run(*right), least=1) == []


@pytest.mark.parametrize(
    ("times", "expected"),
    [((30, 20, 10), ["larger warps"]), ((10, 20, 30), ["smaller warps"]), ((10, 10.1, 10.2), [])],
)
def test_a_parameter_that_keeps_winning(make_run, kernel, propose, times, expected):
    candidates = [kernel(settings={"warps": warps}) for warps in (1, 2, 4)]
    proposals = propose("tactic", make_run(*zip(candidates, times, strict=True)))
    assert [proposal.signature for proposal in proposals] == expected


def test_a_tactic_needs_its_evidence_and_a_pass_that_does_it(
    propose, replay, tmp_path, monkeypatch
):
    [own] = [tactic for tactic in tactics.catalogue() if tactic.name == "unroll-loads"]
    catalogue = []
    monkeypatch.setattr(tactics, "catalogue", lambda: catalogue)
    [proposal] = propose("tactic", RECORDED)
    assert (proposal.signature, len(proposal.occurrences)) == (own.covers[0], 4)
    proposal.write(folder := tmp_path / proposal.name)
    catalogue.append(tactics.Tactic("advice", "", "When.", "Do.", covers=own.covers))
    assert "lacks the evidence" in unmet(folder, replay)[0]
    other = vars(own) | {"name": "take-turns", "flag": "--cake-take-turns", "option": None}
    catalogue[0] = tactics.Tactic(**other)
    assert "does not do to `reproducer` what `after` does" in unmet(folder, replay)[0]


def test_the_recorded_runs_have_all_been_learned_from(replay):
    assert learn(read_runs([RECORDED]), replay, ["rule", "primitive", "tactic"]) == []


def test_the_command_writes_a_test_that_fails(make_run, kernel, tmp_path, capsys):
    run = make_run(kernel(*MISSING), kernel(*MISSING, "warps=2", "warps=4"))
    assert main(["learn", str(run), str(run), "--out", str(tmp_path), "--json"]) == 0
    [described] = json.loads(capsys.readouterr().out)["proposals"]
    assert (described["kind"], described["count"]) == ("primitive", 2)
    proposal = Proposal.read(tmp_path / described["name"])
    assert reproducer(proposal) == Path(described["reproducer"]).read_text()
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", described["test"]]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 1 and "still lacks `square_of`" in done.stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("missing", "is not a folder"),
        (".", "holds no run"),
        ("RUNS --solve rule-x", "either --agent COMMAND or --patch FILE"),
        ("RUNS --solve rule-x --patch missing.patch", "cannot read the patch"),
        ("RUNS --solve rule-x --agent no-such-agent", "cannot find the agent's program"),
        ("RUNS --solve rule-x --agent true --repository .", "needs a git checkout of CAKE"),
    ],
)
def test_bad_input(words, message, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["learn", *(str(RECORDED) if w == "RUNS" else w for w in words.split())]) == 2
    assert message in capsys.readouterr().err


def test_a_folder_of_the_user_s_is_not_replaced(make_run, kernel, tmp_path, capsys):
    (own := tmp_path / "primitive-square-of").mkdir()
    (own / "notes.txt").write_text("mine")
    run = make_run(kernel(*MISSING))
    assert main(["learn", str(run), "--least", "1", "--tries", "0", "--out", str(tmp_path)]) == 2
    assert "is in the way" in capsys.readouterr().err and (own / "notes.txt").exists()


def test_minimising_leaves_no_part_that_can_go():
    assert reduce.minimise(range(40), lambda kept: {3, 17, 18} <= set(kept)) == [3, 17, 18]


def test_cutting_down_keeps_the_names_that_are_used():
    text = "import a, b\nx = 1\nz = 2\nif z:\n    y = 3 * f(x) + a.g\n"
    assert reduce.cut_down(text, "python", lambda t: "f(" in t) == "x = 1\ny = f(x)\n"
    assert reduce.cut_down("one\ntwo\nthree\n", "mlir", lambda t: "two" in t) == "two\n"
