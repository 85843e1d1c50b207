"""`cake.check`, `cake.simulate` and their commands, on good and bad input."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import cake
from cake import lang as c
from cake.cli.main import main
from cake.lang import In, Out, f32, i32
from cake.rules import all_rules, find_rule

DOCS = Path(__file__).parents[3] / "docs"


@cake.kernel(warps=1, grid=lambda N: c.cdiv(N, 32))
def scale(x: In[f32, "N"], y: Out[f32, "N"], alpha: f32, shift: i32, *, guarded=True):
    N = c.size("N", max=4096, multiple_of=2)
    i = c.cta_id() * 32 + c.lane_id()
    if not guarded or i < N:
        y[i] = alpha * x[i] + shift.to(f32)


def arguments():
    return [np.arange(40, dtype=np.float32), np.empty(40, np.float32), 0.5, -3]


@pytest.mark.parametrize("timing", ["early", "late", "random"])
def test_a_simulation_writes_its_outputs_in_place(timing):
    x, y, *scalars = arguments()
    report = cake.simulate(scale, x, y, *scalars, warps=timing, copies=timing, seed=7)
    assert (report.verdict, report.coverage["bounded"]) == ("pass", False)
    np.testing.assert_array_equal(y, 0.5 * x - 3)


def read_only(array):
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    ("position", "value", "message"),
    [
        (0, np.zeros(40), "`x` needs dtype f32, but got float64"),
        (0, np.zeros(42, np.float32), "N=40, but `x` has N=42"),
        (0, np.zeros(80, np.float32)[::2], "`x` needs to be contiguous"),
        (0, np.zeros(40, ">f4"), "byte order"),
        (0, [1.0], "needs a NumPy array or a number, but got list"),
        (0, 1.0, "`x` needs a tensor"),
        (1, read_only(np.zeros(40, np.float32)), "`y` is read-only"),
        (2, np.zeros(1, np.float32), "`alpha` needs a scalar"),
        (3, 1.5, "`shift` needs a value of type i32"),
        (3, 2**31, "`shift` needs a value of type i32"),
        (3, 2**70, "does not fit in 64 bits"),
    ],
)
def test_an_argument_that_does_not_fit_is_named(position, value, message):
    values = arguments()
    values[position] = value
    with pytest.raises(cake.UsageError, match=re.escape(message)):
        cake.simulate(scale, *values)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"warps": "soon"}, "`warps` needs"),
        ({"seed": -1}, "`seed` needs an integer"),
        ({"multiprocessors": 0}, "`multiprocessors` needs an integer"),
        ({"lazy_role": "nobody"}, "there is no role `nobody`"),
        ({"seed": object()}, "needs an integer, a flag or a name"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(cake.UsageError, match=message):
        cake.simulate(scale, *arguments(), **options)


def test_a_wrong_count_of_arguments_is_refused():
    with pytest.raises(cake.UsageError, match="needs 4 arguments"):
        cake.simulate(scale, *arguments()[:2])


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ({"Q": 2}, "there is no size `Q`; the sizes are: N"),
        ({"N": 5000}, "needs N from 1 to 4096"),
        ({"N": 7}, "multiple of 2"),
        ({"N": 2.5}, "`N` needs a 64-bit integer"),
        ([128], "`shape` needs a value for each name"),
    ],
)
def test_a_shape_outside_the_domain_is_refused(shape, message):
    with pytest.raises(cake.UsageError, match=message):
        cake.check(scale, shape=shape)


@pytest.mark.parametrize("text", ["", "cake.kernel @", "%x = arith.constant 1 : i32"])
def test_text_that_is_no_kernel_fails(text):
    assert [finding.rule for finding in cake.check(text).errors] == ["invalid-ir"]


def test_derived_ir_is_checked_alone_but_not_beside_authored_ir():
    derived = cake.emit(scale, "derived", guarded=False)
    assert [finding.rule for finding in cake.check(derived).errors] == ["out-of-bounds"]
    mixed = """
      cake.kernel @authored() target "sm_90a" warps 1 {}
      cake_hw.program @derived plan "{'name':'derived'}"
    """
    assert [finding.rule for finding in cake.check(mixed).errors] == ["unsupported-op"]
    inside = 'cake.kernel @k() target "sm_90a" warps 1 { cake_hw.warp_sync }'
    assert [finding.rule for finding in cake.check(inside).errors] == ["unsupported-op"]


def test_checks_on_several_threads_agree():
    text = scale.ir(guarded=False)
    with ThreadPoolExecutor(4) as pool:
        reports = [report.to_json() for report in pool.map(cake.check, [text] * 8)]
    assert reports[0]["verdict"] == "fail"
    assert all(report == reports[0] for report in reports)


@pytest.fixture
def example(tmp_path):
    def write(rule, which):
        path = tmp_path / "example.py"
        path.write_text(re.findall(r"```python\n(.*?)```", find_rule(rule).page(), re.S)[which])
        return str(path)

    return write


@pytest.mark.parametrize(
    ("rule", "which", "verdict", "status"),
    [
        ("early-release", 1, "pass", 0),
        ("unfenced-release", 0, "pass", 0),
        ("early-release", 0, "fail", 1),
        ("wrong-access", 0, "fail", 1),
        ("undecided", 0, "undecided", 3),
    ],
)
def test_the_command_exits_by_its_verdict(example, capsys, rule, which, verdict, status):
    path = example(rule, which)
    assert main(["check", path, "--json"]) == status
    result = json.loads(capsys.readouterr().out)
    assert (result["verdict"], sorted(result)) == (verdict, ["coverage", "findings", "verdict"])
    assert main(["check", path, "--coverage"]) == status
    assert capsys.readouterr().out.splitlines()[-1].startswith(verdict)


def test_the_command_shows_the_line_and_a_caret(example, capsys):
    main(["check", example("out-of-bounds", 0)])
    heading, source, caret = capsys.readouterr().out.splitlines()[:3]
    assert "error: [out-of-bounds]" in heading
    assert source[caret.index("^") :].startswith("store(y")


def test_the_command_refuses_an_unknown_size(example, capsys):
    assert main(["check", example("out-of-bounds", 1), "--shape", "Z=1"]) == 2
    assert "there is no size `Z`" in capsys.readouterr().err


def test_explain(capsys):
    assert main(["explain", "--json"]) == 0
    listed = json.loads(capsys.readouterr().out)
    assert [entry["rule"] for entry in listed] == [rule.rule for rule in all_rules()]
    assert main(["explain", "deadlock"]) == 0
    assert capsys.readouterr().out == (DOCS / "rules" / "deadlock.md").read_text()
    assert main(["explain", "dedlock"]) == 2
    assert "did you mean `deadlock`?" in capsys.readouterr().err
