import re
import shutil
from pathlib import Path

import pytest

from cake import tactics
from cake.judge import STAGES, Candidate, Task

ROOT = Path(__file__).parents[3]


def example(page, language):
    return re.search(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)[1]


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
def test_cuda_example_compiles(make_judge, tmp_path):
    (contract := tmp_path / "axpy_contract.py").write_text(example("contracts.md", "python"))
    with make_judge(task=Task.of(contract), languages=["cuda"]) as judge:
        e = judge.evaluate(Candidate(example("judge.md", "cuda"), "cuda"))
    assert e.passed("compile"), judge.feedback(e)


def test_names_every_stage_and_tactic():
    text = (ROOT / "docs/judge.md").read_text() + (ROOT / "docs/evolve.md").read_text()
    names = [*STAGES, *(tactic.name for tactic in tactics.catalogue())]
    assert [name for name in names if f"`{name}" not in text] == []
