"""What the front end emits, and where it says that it came from."""

import re

import pytest

import cake
from cake.lang import In, bf16


def ops(text):
    return re.findall(r"\b(?:arith|math|scf|vector)\.(?!constant|yield)\w+", text)


@cake.kernel
def typed(x: In["dtype", "B", "D"], *, dtype=bf16, D=128):
    assert x.dtype is dtype and x.shape[1] == D


def test_annotations_take_parameters():
    assert typed.parameters == {"dtype": bf16, "D": 128}
    assert "!cake.tensor<in [B, 128] bf16>" in typed.ir()
    assert "!cake.tensor<in [B, 64] f16>" in typed.ir(dtype="f16", D=64)
    with pytest.raises(cake.CompileError, match="unknown target `sm_1`"):
        typed.ir("sm_1")


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("thread_id() // 3", ["arith.divui"]),
        ("thread_id() % x.shape[0]", ["arith.remui"]),
        ("n // 8", ["arith.shrsi"]),
        ("n % 8", ["arith.andi"]),
        ("n // 3", ["arith.floordivsi"]),
        ("cdiv(x.shape[0], 64)", ["arith.addi", "arith.divui"]),
        ("1 * n + 0", []),
        ("n if n > 2 else 0", ["arith.cmpi", "arith.select"]),
    ],
)
def test_integer_arithmetic_is_cheap(with_body, expression, expected):
    assert ops(with_body(f"y[{expression}] = 0.0").ir()) == expected


def test_float_arithmetic_is_as_written(with_body):
    text = with_body("v = x[0, 0]\ny[0] = fma(v * v + 0, 1, divide(v, 3, approximate=True))").ir()
    assert ops(text) == ["arith.mulf", "arith.addf", "arith.divf", "math.fma"]
    assert "fastmath<afn>" in text


@pytest.mark.parametrize(
    ("number", "dtype", "expected"),
    [
        ("-float('inf')", "bf16", "0xFF80 : bf16"),
        ("float('nan')", "f32", "0x7FC00000 : f32"),
        ("1e-30", "f32", "1.000000e-30 : f32"),
        ("0xFFFFFFFF", "i32", "-1 : i32"),
        ("2**40", "i64", "1099511627776 : i64"),
    ],
)
def test_constants(with_body, number, dtype, expected):
    assert expected in with_body(f"smem({dtype}, 1)[0] = {dtype}({number})").ir()


def test_range_is_a_loop_and_unroll_is_not(with_body):
    text = with_body("for i in range(4):\n    for j in unroll(3):\n        y[i] = x[i, j]").ir()
    assert (text.count("scf.for"), text.count("cake.load")) == (1, 3)


def test_a_loop_carries_only_what_it_must(with_body):
    body = """
        view, total, last = smem(f32, 8), 0, x[0, 0]
        for i in range(n):
            if stages > 2:
                view = view[0:4]
            last = view[i]
            total += last
        y[0] = total
    """
    assert re.findall(r"iter_args.* -> \((.*)\) ", with_body(body).ir()) == ["f32"]


def test_a_number_becomes_a_fragment_in_a_loop(with_body):
    body = """
        best = -float("inf")
        for i in range(n):
            best = maximum(best, load_fragment(x, 64, 8, at=(0, i)).max(partial=True))
        store_fragment(y, best.max(), at=0)
    """
    assert "-> (!cake.fragment<64x1xf32, wgmma_acc, partial>)" in with_body(body).ir()


def test_an_early_return_guards_the_rest(with_body):
    text = with_body("if n < 0:\n    return\ny[0] = 1.0").ir()
    assert ops(text) == ["arith.cmpi", "scf.if"]


def test_a_domain_may_follow_the_use_of_its_size(with_body):
    text = with_body("a = x.shape[1]\nb = size('N', multiple_of=8)\nassert a is b").ir()
    assert re.findall(r'cake\.size "N"(.*) loc', text) == [" multiple_of 8"]


def test_roles_start_from_the_same_values(with_body):
    body = """
        first = 3
        for name in ("a", "b"):
            with role(name, warps=2):
                first += 1
                y[first] = 0.0
    """
    assert re.findall(r"arith.constant (\d+) : i32", with_body(body).ir()) == ["4", "4"]


def test_resources_are_named_after_their_variables(with_body):
    body = """
        a, b = smem(f32, 8), smem(f32, 8)
        c = [smem(f32, 8) for _ in range(2)]
        smem(f32, 8, name="d")
    """
    assert re.findall(r'shared "(\w+)"', with_body(body).ir()) == ["a", "b", "c", "c_1", "d"]


def test_lambdas_on_one_line_are_told_apart(with_body):
    before = "PAIR = (lambda v: v + 1, lambda v: (lambda w: w * w)(v), lambda v: 3)\n"
    text = with_body("y[PAIR[2](n)] = PAIR[0](PAIR[1](x[0, 0]))", before).ir()
    assert ops(text) == ["arith.mulf", "arith.addf"]


def test_postponed_annotations(define):
    kernel = define(
        "@cake.kernel\ndef k(x: In[f16, 'N'], s: f32): pass",
        encode=lambda text: f"from __future__ import annotations\n{text}".encode(),
    )
    assert "[N] f16>" in kernel.ir()


SOURCE = """\
def größe(é):
\treturn 'ü' and é + 1

@cake.kernel(warps=1)
def naïve(ñ: Out[i32, "Ñ"]):
\tñ[ñ.shape[0] - 1] = größe(thread_id())
k = naïve
"""


@pytest.mark.parametrize(
    "encode",
    [
        lambda text: text.encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode(),
    ],
    ids=["plain", "bom", "crlf"],
)
def test_saved_ir_keeps_lines_columns_and_callers(define, encode):
    text = define(SOURCE, encode=encode).ir()
    places = dict(re.findall(r"^(#loc\d*) = loc\((.*)\)$", text, re.MULTILINE))
    site = places[re.search(r"arith.addi .* loc\((#loc\d*)\)", text)[1]]
    callee, caller = (
        places[name] for name in re.fullmatch(r"callsite\((\S+) at (\S+)\)", site).groups()
    )
    assert callee.endswith('kernel_1.py":4:17')
    assert caller.endswith('kernel_1.py":8:22')
    assert "cake.kernel @na_u00efve" in cake.emit(text, "mlir")


def test_an_edit_after_import_does_not_change_a_kernel(with_body, tmp_path):
    kernel = with_body("y[f(n)] = 0.0", "def f(v):\n    return 41 if v else 0\n")
    (tmp_path / "kernel_1.py").write_text("this is not Python")
    assert "arith.constant 41" in kernel.ir()
