"""Past each limit of docs/limits.md, the refusal is quick and names the limit."""

import textwrap

import numpy as np
import pytest

import cake
from cake.harness import loading
from cake.harness.kernel import find_kernel
from cake.lang import InOut, cta_id, i32, lane_id, smem, unroll

pytestmark = pytest.mark.timeout(120)

KERNEL = 'cake.kernel @k() target "sm_90a" warps 1 {{\n{}\n}}\n'
BITS, ITEMS = "more than 65536 bits", "more than 100000 items"


def refusal(source):
    (finding,) = cake.check(source).errors
    return finding


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("(1 << 60000) ** 60000", BITS),
        ("pow(10, 10**10)", BITS),
        ("1 << 10**10", BITS),
        ("a = 3\nfor _ in unroll(60): a *= a", BITS),
        ("[0] * 10**10", ITEMS),
        ("10**10 * 'x'", ITEMS),
        ("a = [1]\nfor _ in unroll(60): a = a + a", ITEMS),
        ("sum(range(10**12))", ITEMS),
        ("set(itertools.count())", ITEMS),
        ("unroll(10**9)", ITEMS),
        ("for _ in itertools.count(): pass", "after 500000 steps"),
        ("spin()", "`spin` still runs after 5000000 lines"),
        ("stand()", "`stand` still runs after 5000000 lines"),
        ("inlined()", "more than 40 deep"),
        ("in_python()", "recurses without end"),
        ("+".join(["lane_id()"] * 900), "nested too deeply"),
        ("smem(f32, 64, stages=10**9)", "at most 67108864 elements"),
        ("pipeline(1025, producer='a', consumer='b')", "1024"),
        ("mbarrier('cta', count=1025)", "1024"),
        ("accumulator(f32, 64 * 10**6, 256)", "cannot fit in registers"),
        ("x[0] = (vector([1.0] * 1025) + 1)[0]", "vector<1025xf32>"),
        ("size('N', max=2**31)", "must fit in 32 bits"),
    ],
    ids=lambda text: text[:30],
)
def test_compile_time_work(tmp_path, body, message):
    text = """\
        import itertools
        import cake
        from cake.lang import *
        def spin():
            while True:
                try: pass
                except Exception: pass
        def stand():
            try: pass
            finally: pass
            while True: pass
        def inlined(): inlined()
        def in_python():
            try: in_python()
            finally: pass
        @cake.kernel(warps=4)
        def k(x: InOut[f32, "N"]):
    """
    head = textwrap.dedent(text.rstrip(" "))
    (path := tmp_path / "k.py").write_text(head + textwrap.indent(body, "    "))
    finding = refusal(loading.load_module(path).k)
    assert message in finding.message and finding.location.file == str(path)


def test_constants_just_within_the_limits():
    @cake.kernel(warps=1)
    def k(x: InOut[i32, 32]):
        bits = (2**65535).bit_length() + (1 << 65535).bit_length() + 1 ** (10**10) + (0 << 10**10)
        x[lane_id()] = bits + sum([1] * 100_000) + pow(3, 10**10, 7)

    x = np.zeros(32, np.int32)
    cake.simulate(k, x)
    assert x[0] == 2 * 65536 + 1 + 100_000 + 4


def doubling_aliases(count, form):
    return "".join(f"#a{n + 1} = {form.replace('@', f'#a{n}')}\n" for n in range(count))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("module {" * 257, "nested more than 256 deep"),
        ("#a0 = [1]\n" + doubling_aliases(300, "[@]"), "nested more than 256 deep"),
        ('#a0 = loc("a")\n' + doubling_aliases(60, "loc(callsite(@ at @))"), "more than 65536"),
        ("#m = affine_map<(d) -> (" + "- " * 200_000 + "d)>", "`affine_map` is not part"),
        (KERNEL.format("%0 = arith.addi %a#4000000000, %a#1 : i32"), "must be below 65536"),
        ("#a = array<index: 1>", "an `array` needs"),
        (KERNEL.format(r'cake_role.role "\FF" warps 1 {}'), "this string is not UTF-8"),
    ],
    ids=[
        "brackets",
        "deep aliases",
        "doubling aliases",
        "affine",
        "result number",
        "array",
        "bytes",
    ],
)
def test_text_that_the_parser_would_not_survive(text, message):
    assert message in refusal(text).message


def test_what_only_looks_deep_is_read():
    uses = "\n".join(f'%v{n} = arith.constant {{note = "{"[" * 9}"}} 0 : !T' for n in range(300))
    assert cake.check(f"!T = i32 // {'(' * 300}\n" + KERNEL.format(uses)).verdict == "pass"


def test_an_endless_file(tmp_path):
    (path := tmp_path / "endless.mlir").symlink_to("/dev/zero")
    with pytest.raises(cake.UsageError, match="larger than 64 MiB"):
        find_kernel(str(path))


def test_a_grid_beyond_the_budget_is_not_started():
    @cake.kernel(warps=1, grid=(2**31 - 1, 65535, 65535))
    def k(x: InOut[i32, 1]):
        if cta_id() + cta_id(1) + cta_id(2) + lane_id() == 0:
            x[0] = 1

    x = np.zeros(1, np.int32)
    report = cake.simulate(k, x)
    assert (report.verdict, x[0]) == ("undecided", 0)
    assert "more than the budget of 1073741824" in report.findings[0].message


def test_an_index_that_doubles_is_followed_in_linear_time():
    @cake.kernel(warps=1)
    def k():
        i = lane_id()
        for _ in unroll(50):
            i = i + i
        assert smem(i32, 128)[i : i + 4].shape == (4,)

    assert "cake_res" in k.ir()
