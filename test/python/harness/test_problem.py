"""The harness must catch each way in which a kernel can be wrong."""

import numpy as np
import pytest

from cake import DeviceError, UsageError
from cake.harness import Case, Contract, Input, Output, Tolerance
from cake.harness.arrays import NumpyArrays
from cake.harness.compare import compare
from cake.harness.prepare import make_instance
from cake.harness.problem import GUARD_BYTES, Problem

DOUBLE = {
    "arguments": '[Input("x", "f32", "N"), Output("y", "f32", "N"), Scalar("k", 2.0)]',
    "oracle": "lambda x, k: k * x",
    "small": '{"N": 64}',
}


@pytest.fixture
def make(tmp_path):
    def problem(seed=0, shape=None, case=None, **fields):
        path = tmp_path / "double_contract.py"
        listed = ", ".join(f"{name}={text}" for name, text in (DOUBLE | fields).items())
        path.write_text(f"from cake.harness import *\ncontract = Contract({listed})\n")
        return Problem(make_instance(path, shape or {}, {}, seed, case), NumpyArrays(seed))

    return problem


@pytest.fixture
def solved(make):
    problem = make()
    x, y, k = problem.arguments().values()
    y[:] = k * x
    return problem


def test_right_answer_passes(solved):
    assert solved.faults() == []


def test_unwritten_element_fails(make):
    problem = make()
    x, y, k = problem.arguments().values()
    y[:-1] = k * x[:-1]
    [fault] = problem.faults()
    assert "1 of 64 elements of `y`" in fault
    assert "[63]" in fault
    assert "NaN" in fault


def test_one_wrong_element_fails(solved):
    solved.arguments()["y"][5] += 0.01
    [fault] = solved.faults()
    assert "[5]" in fault


@pytest.mark.parametrize(("offset", "side"), [(GUARD_BYTES - 1, "before"), (-GUARD_BYTES, "after")])
def test_write_outside_fails(solved, offset, side):
    solved.buffers["y"].memory[offset] = 0
    assert solved.faults() == [f"1 bytes {side} `y` were overwritten"]


def test_changed_input_fails(solved):
    solved.arguments()["x"][0] += 1
    assert solved.faults() == ["the input `x` was changed"]


def test_reset_restores_inputs_and_poisons_outputs(solved):
    x, y, _ = solved.arguments().values()
    original = x.copy()
    x[:] = 0
    solved.reset()
    assert (x == original).all()
    assert np.isnan(y).all()


def test_seed_decides_the_inputs(make):
    first, again, other = (make(seed).arguments()["x"] for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).all()


def test_case_replaces_inputs(make):
    problem = make(case=0, cases='[Case("ramp", inputs={"x": lambda xp, N: xp.arange(N), "k": 3})]')
    assert problem.arguments()["k"] == 3
    assert list(problem.arguments()["x"]) == list(range(64))


def test_oracle_sees_the_rounded_inputs(make):
    problem = make(
        arguments='[Input("x", "bf16", "N"), Output("y", "f32", "N", tolerance=Tolerance(0, 0))]',
        oracle="lambda x: x",
    )
    x, y = problem.arguments().values()
    y[:] = x
    assert problem.faults() == []


def test_updated_argument(make):
    problem = make(arguments='[InOutput("x", "f32", "N")]', oracle="lambda x: x + 1")
    assert problem.faults() != []
    problem.arguments()["x"][:] += 1
    assert problem.faults() == []


def test_empty_tensors(make):
    assert make(shape={"N": 0}).faults() == []


def test_infinity_does_not_widen_the_bound():
    reference, tolerance = np.array([np.inf, 1.0]), Tolerance(0.01, 0.01)
    assert compare("y", reference.copy(), reference, tolerance) == []
    assert compare("y", np.array([np.inf, 2.0]), reference, tolerance) != []
    assert compare("y", np.array([5.0, 1.0]), reference, tolerance) != []


def test_large_rows_hide_no_small_ones():
    reference = np.array([[1e6, 1e6], [1.0, 1.0]])
    output = reference * [[1], [0]]
    assert compare("y", output, reference, Tolerance(0, 0.001)) == []
    assert compare("y", output, reference, Tolerance(0, 0.001, per_row=True)) != []


def test_a_floor_admits_rounding_in_rows_that_cancel():
    reference = np.array([[1.0, 1.0], [0.0, 0.0]])
    floored = Tolerance(0, 0.01, per_row=True, floor=0.1)
    assert compare("y", reference + 1e-4, reference, Tolerance(0, 0.01, per_row=True)) != []
    assert compare("y", reference + 1e-4, reference, floored) == []
    assert compare("y", reference + 1e-3, reference, floored) != []


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"oracle": "lambda z: z"}, "takes `z`"),
        ({"oracle": "lambda y: y"}, "takes the output `y`"),
        ({"oracle": "lambda x: x[:3]"}, r"needs shape \(64,\)"),
        ({"oracle": "lambda x: None"}, "needs shape"),
        ({"oracle": "lambda x: {'z': x}"}, r"needs to return \['y'\]"),
        ({"oracle": "lambda x: 1 // 0"}, r"double_contract.py:2: ZeroDivisionError"),
        ({"arguments": '[Input("x", "i32", "N"), Output("y", "f32", "N")]'}, "needs a `value`"),
        ({"arguments": '[InOutput("x", "f32", "N", value=lambda x: x)]'}, "depends on itself"),
        ({"arguments": '[Output("y", "f33", "N")]'}, "f33"),
        ({"shape": {"M": 1}}, "no size `M`"),
        ({"shape": {"N": 2**60}}, "cannot allocate"),
    ],
)
def test_faulty_contract_is_named(make, fields, message):
    with pytest.raises(UsageError, match=message):
        make(**fields)


def test_a_full_gpu_is_blamed_on_neither_contract_nor_kernel(make, monkeypatch):
    class OutOfMemoryError(RuntimeError):
        pass

    def fail(*_):
        raise OutOfMemoryError("Tried to allocate 16 GiB")

    for step in ("normal", "filled"):
        monkeypatch.setattr(NumpyArrays, step, fail)
        with pytest.raises(DeviceError, match=r"no room.*16 GiB"):
            make()


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"arguments": [Input("x", "f32", "N")]}, "at least one output"),
        ({"arguments": [Output("y", "f32", "M")]}, "`M`, which `small` lacks"),
        ({"arguments": [Output("y", "f32", "N")] * 2}, "different names"),
        ({"arguments": ["y"]}, "tensors and scalars"),
        ({"cases": [Case("odd", inputs={"z": 0})]}, "`z`, which is no argument"),
    ],
)
def test_malformed_contract_is_refused(fields, message):
    usual = {"arguments": [Output("y", "f32", "N")], "oracle": lambda: 0, "small": {"N": 1}}
    with pytest.raises(UsageError, match=message):
        Contract(**usual | fields)


def test_tolerance_that_admits_zeros_is_refused():
    with pytest.raises(UsageError, match="all-zero"):
        Tolerance(0.5, 0.5)
