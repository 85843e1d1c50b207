import json

import pytest

from cake.errors import UsageError
from cake.judge import Judge, Task

DEFINITION = {
    "name": "power_n8",
    "op_type": "reduction",
    "description": "The mean of each row's squares.",
    "axes": {"M": {"type": "var"}, "N": {"type": "const", "value": 8}},
    "inputs": {
        "x": {"shape": ["M", "N"], "dtype": "float32"},
        "offset": {"shape": None, "dtype": "float32"},
    },
    "outputs": {"y": {"shape": ["M"], "dtype": "float32"}},
    "constraints": ["M >= 2", "M == x.shape[0]"],
    "reference": "import torch\n\ndef run(x, offset):\n    return x.pow(2).mean(dim=-1) + offset\n",
}


@pytest.fixture
def load(tmp_path):
    def task(shape=(("M", 4096),), settings=(("offset", 2),), **changes):
        (path := tmp_path / "definition.json").write_text(json.dumps(DEFINITION | changes))
        return Task.of(path, dict(shape), settings=dict(settings))

    return task


def test_a_definition_becomes_a_contract(load):
    task = load()
    assert (task.name, task.shape) == ("power_n8", {"M": 4096})
    assert "- x: f32[M, 8], in\n- offset: f32 scalar\n- y: f32[M], out" in task.describe()
    assert "x.pow(2)" in task.describe()
    # One row would break a constraint.
    assert [trial.shape["M"] for trial in task.trials()] == [8, 17]


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"shape": {}}, "use --shape with M=..."),
        ({"shape": {"M": 1}}, "breaks the constraints"),
        ({"settings": {}}, "use --set offset=VALUE"),
        ({"axes": []}, "needs `axes`"),
        ({"axes": {"M": {"type": "const"}}}, "the axis `M`"),
        ({"reference": "def other(): pass"}, "needs a function `run`"),
        ({"outputs": {"y": {"shape": ["Q"], "dtype": "float32"}}}, "the axis `Q`"),
        ({"outputs": {"y": {"shape": ["M"], "dtype": "float4_e2m1"}}}, "the dtype float4_e2m1"),
        ({"inputs": {"x": {"shape": ["M"], "dtype": "int32"}}}, "the integer tensor `x`"),
    ],
)
def test_says_what_a_definition_lacks(load, changes, said):
    with pytest.raises(UsageError, match=said):
        load(**changes)


@pytest.mark.parametrize("gpu", [False, pytest.param(True, marks=pytest.mark.gpu)])
def test_the_reference_is_oracle_and_baseline(load, kernel, gpu):
    pytest.importorskip("torch")
    edits = ('"M", "N"], y', '"M", 8], offset: f32, y', 'size("N")', "8", "N.to(f32)")
    with Judge(load(), gpu=gpu, rounds=5) as judge:
        right, wrong = (judge.evaluate(kernel(*edits, end)) for end in ("8 + offset", "8"))
    assert right.passed("validate") and bool(right.speedup) == gpu, judge.feedback(right)
    assert wrong.refused and "are wrong" in wrong.faults[0]
