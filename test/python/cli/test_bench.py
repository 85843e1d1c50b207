import json

import pytest

from cake.arguments import parse_choices
from cake.cli.bench import plan_variants
from cake.cli.main import make_parser
from cake.harness.kernel import find_kernel


def test_choices_split_at_commas_outside_brackets():
    assert parse_choices("a=1,2,tile=(64,128),(8,8),dtype=f16,fast=true") == {
        "a": [1, 2],
        "tile": [(64, 128), (8, 8)],
        "dtype": ["f16"],
        "fast": [True],
    }


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("", [(1 << 28, {})]),
        ("--shape N=5 --shape N=6", [(5, {}), (6, {})]),
        ("--shape N=5 --set warps=1,2", [(5, {"warps": 1}), (5, {"warps": 2})]),
        ("--shape N=5 --variant warps=1 --variant warps=1,8", [(5, {"warps": w}) for w in (1, 8)]),
    ],
)
def test_variants(cake, words, expected):
    args = make_parser().parse_args(["bench", *words.split()])
    variants = plan_variants([find_kernel(str(cake.folder / "axpy.py"))], args)
    assert [(v.instance.shape["N"], v.settings) for v in variants] == expected


@pytest.mark.gpu
def test_sweep_survives_its_faulty_variants(cake_here):
    pytest.importorskip("torch")
    text = (cake_here.folder / "axpy.py").read_text()
    (cake_here.folder / "wrong.py").write_text(text.replace("+ load(y, i)", "- load(y, i)"))
    words = "bench wrong.py axpy.py --set warps=99,8 --shape N=67108864 --rounds 10 -o rows.json"
    rows = cake_here.json(*words.split(), status=1)
    assert [row["correct"] for row in rows] == [False, False, False, True]
    assert json.loads((cake_here.folder / "rows.json").read_text()) == rows
    best = rows[-1]
    assert best["floor_us"] < best["time_us"]
    assert best["ci95"][0] <= best["speedup"] <= best["ci95"][1]


@pytest.mark.gpu
def test_time_below_the_roofline_is_refused(cake_here):
    pytest.importorskip("torch")
    cake_here.edit("axpy_contract.py", "    small=", "    flops=lambda N: 1e15,\n    small=")
    [row] = cake_here.json("bench", "axpy.py", "--shape", "N=4096", "--rounds", "3", status=1)
    assert row["time_us"] is None
    assert "refused" in row["faults"][0]


@pytest.mark.gpu
def test_no_call_finds_what_an_earlier_one_kept_in_l2(cake_here):
    pytest.importorskip("torch")
    cake_here.edit("axpy.py", "*, warps", '*, cache: str = "normal", warps')
    cake_here.edit("axpy.py", "load(x, i)", "load(x, i, cache=cache)")
    cake_here.edit("axpy.py", "load(y, i)", "load(y, i, cache=cache)")
    words = "bench axpy.py --set cache=normal,evict_last --set warps=8 --shape N=1048576"
    plain, kept = cake_here.json(*words.split())
    assert kept["time_us"] > 0.95 * plain["time_us"]
