"""Each faulty kernel gives one finding, at the line that is marked `# here`."""

import linecache

import pytest

import cake
from cake.lang import In, f32, thread_id

PYTHON, TYPES = "invalid-python", "type-mismatch"

BODIES = [
    # Names and syntax.
    ("y[0] = stage  # here", PYTHON, "did you mean `stages`"),
    ("y[0] = z  # here\nz = 1", PYTHON, "`z` is used before it is assigned"),
    ("try:  # here\n    pass\nfinally:\n    pass", PYTHON, "`try` is not supported"),
    ("import math  # here", PYTHON, "top of the file"),
    ("match n:  # here\n    case 1: pass", PYTHON, "`match`"),
    ("for i in range(n):  # here\n    pass\nelse:\n    pass", PYTHON, "`else` after a loop"),
    ("with open('f'):  # here\n    pass", PYTHON, "FileNotFoundError"),
    ("with x:  # here\n    pass", PYTHON, "`with` takes"),
    ("yield 1  # here", PYTHON, "cannot yield"),
    ("elect()  # here", PYTHON, "`with` statement"),
    ("ring = pipeline(2, producer='a', consumer='b')\nring.drain  # here", PYTHON, "add `()`"),
    ("x.shap  # here", PYTHON, "did you mean `shape`"),
    ("smem(f32, 8, swizle=32)  # here", PYTHON, "swizle"),
    ("a, b, c = x.shape  # here", TYPES, "needs 3 values"),
    ("{}['a']  # here", PYTHON, "no key 'a'"),
    ("(1, 2)[stages]  # here", PYTHON, "out of range"),
    ("raise SystemExit('no')  # here", PYTHON, "no"),
    ("assert stages > 2, f'needs 3 stages, not {stages}'  # here", PYTHON, "3 stages, not 2"),
    ("assert n > 2  # here", PYTHON, "`require`"),
    # Numbers.
    ("y[0] = x[0, 0] * n  # here", TYPES, "f32 and i32"),
    ("y[0] = n  # here", TYPES, ".to(f32)"),
    ("n * 0.5  # here", TYPES, "0.5 is not a value of i32"),
    ("n < 2**31  # here", TYPES, "2147483648"),
    ("n / 2  # here", TYPES, "`//`"),
    ("n % 0  # here", "division-by-zero", "zero"),
    ("n << 32  # here", PYTHON, "0 to 31"),
    ("(n > 0) + 1  # here", TYPES, "truth values"),
    ("float(n)  # here", TYPES, ".to(f32)"),
    ("exp2(n)  # here", TYPES, "needs floats"),
    ("[1, 2][n]  # here", TYPES, "`unroll(...)`"),
    ("vector([n, n])[2]  # here", "out-of-bounds", "position 2"),
    ("vector([n, n]) + vector([n])  # here", TYPES, "one length"),
    ("if accumulator(f32, 64, 8) > 0:  # here\n    pass", TYPES, "`where`"),
    ("x + 1  # here", TYPES, "tensor"),
    # Variables across run-time control flow.
    ("if n > 0:\n    z = 1.0\ny[0] = z  # here", PYTHON, "only on one path"),
    ("for i in range(n):\n    z = x[i, 0]\ny[0] = z  # here", PYTHON, "only inside a run-time"),
    ("z = n\nfor i in range(n):\n    z = z.to(f32)  # here", TYPES, "i32 before a run-time loop"),
    ("z = n\nif n > 0:\n    z = x[0, 0]\ny[0] = z  # here", TYPES, "on the other"),
    ("z = 'a' if n > 0 else 'b'  # here", TYPES, "on the other"),
    (
        "z = None\nfor i in range(n):\n    y[0] = z or 0.0  # here\n    z = i",
        TYPES,
        "first iteration",
    ),
    ("z = []\nfor i in range(n):  # here\n    z.append(i)", PYTHON, "has 1 at its end"),
    ("z = iter([1, 2])\nfor i in range(n):\n    next(z)  # here", PYTHON, "iterator"),
    ("z = 0.0\nwith elect():\n    z = x[0, 0]\ny[0] = z  # here", PYTHON, "inside `elect`"),
    ("with elect():  # here\n    return", PYTHON, "cannot leave"),
    ("[i for i in range(n)]  # here", PYTHON, "run-time bound"),
    ("[i for i in range(4) if i < n]  # here", PYTHON, "comprehension"),
    ("for i in unroll(n):  # here\n    pass", TYPES, "compile-time bounds"),
    ("for i in n:  # here\n    pass", TYPES, "cannot iterate"),
    ("while True:  # here\n    y[0] = 1.0", "endless-loop", "never ends"),
    ("while stages:  # here\n    pass", "endless-loop", "never ends"),
    ("for i in unroll(10**9):  # here\n    pass", PYTHON, "more than"),
    ("def f(i):\n    return f(i - 1) if i else 0  # here\nf(n)", PYTHON, "nested more than"),
    # The vocabulary, and rules that C++ holds.
    ("x[0, 0] = 1.0  # here", "wrong-access", "`x` is an input"),
    ("x[0]  # here", TYPES, "2 indices"),
    ("smem(f32, n)  # here", TYPES, "compile-time integer"),
    ("smem(f32, 8, 32, swizzle=100)  # here", "invalid-ir", "32, 64 or 128"),
    ("smem(f32, 64, 8)[n : 2 * n]  # here", PYTHON, "length of a slice"),
    ("smem(f32, 8, name='a')\nsmem(f32, 8, name='a')  # here", PYTHON, "already taken"),
    ("load(x, at=(0, 0), width=3)  # here", "instruction-form", "16 bytes"),
    ("load(x, at=(0, 0), cache='keep')  # here", PYTHON, "evict_first"),
    ("accumulator(f32, 64, 8) + accumulator(f32, 64, 16)  # here", TYPES, "broadcast"),
    ("accumulator(f32, 60, 8)  # here", "invalid-ir", "whole blocks"),
    ("wgmma(x, x)  # here", "invalid-ir", "buffer"),
    ("elementwise(lambda e: e + x[0, 0], accumulator(f32, 64, 8))  # here", "misplaced", "load"),
    ("pipeline(2, producer='a', consumer='b').acquire().release()  # here", "not-a-party", "slot"),
    ("with role('a', warps=4, registers=41):  # here\n    pass", "register-budget", "41"),
    ("if n:\n    with role('a', warps=4):  # here\n        pass", "misplaced", "top level"),
    ("size('Q')  # here", PYTHON, "the sizes are n, M, N"),
    ("size('N', min=2)\nsize('N', min=3)  # here", PYTHON, "declared twice"),
    ("size('stages', multiple_of=3)  # here", PYTHON, "but is 2"),
    ("require(stages > 2, 'too few stages')  # here", PYTHON, "too few stages"),
    ("for _ in persistent_tiles(x.shape, (2, 2)):  # here\n    pass", PYTHON, "got 2x2"),
    ("k(x, y, n)  # here", "misplaced", "only a program"),
]

MODULES = [
    ("@cake.kernel\ndef k(x):  # here\n    pass", "needs an annotation"),
    ("@cake.kernel\ndef k(x: int):  # here\n    pass", "but got `int`"),
    ("@cake.kernel\ndef k(n: i32 = 3):  # here\n    pass", "after `*`"),
    ("@cake.kernel\ndef k(*x: i32):  # here\n    pass", "`*args`"),
    ("@cake.kernel\ndef k(x: In['N']):  # here\n    pass", "element type"),
    ("@cake.kernel\ndef k(x: In[f32, 'N + 1']):  # here\n    pass", "`require`"),
    ("@cake.kernel\ndef k(x: In[f32, 4, align(3)]):  # here\n    pass", "power of two"),
    ("@cake.kernel\ndef k(n: i32):  # here\n    return n", "cannot return"),
    ("@cake.kernel  # here\nasync def k():\n    pass", "`async`"),
    ("@cake.kernel(target='sm_1')\ndef k():  # here\n    pass", "sm_90a"),
    ("@cake.kernel(warps=lambda w: w)\ndef k():  # here\n    pass", "names `w`"),
    ("@cake.kernel(grid=lambda Q: Q)\ndef k(x: In[f32, 'N']):  # here\n    pass", "N, sms"),
    ("@cake.kernel\ndef j(n: i32): pass\n@cake.program\ndef k():\n    j()  # here", "takes 1"),
    ("@cake.kernel\ndef j(): pass\n@cake.program\ndef k():\n    j(s=1)  # here", "parameter `s`"),
    (
        "def f():\n    import os\n    with elect(): pass\n@cake.kernel\ndef k():\n    f()  # here",
        "only inlined code",
    ),
    ("@cake.program\ndef k():\n    k()  # here", "nested more than"),
]


def only_finding(definition):
    with pytest.raises(cake.CompileError) as raised:
        definition.ir()
    (finding,) = raised.value.findings
    assert "# here" in linecache.getline(finding.location.file, finding.location.line), finding
    return finding


@pytest.mark.parametrize(("body", "rule", "words"), BODIES, ids=[row[2] for row in BODIES])
def test_faulty_body(with_body, body, rule, words):
    finding = only_finding(with_body(body))
    assert finding.rule == rule
    assert words in f"{finding.message} {finding.help}"


@pytest.mark.parametrize(("text", "words"), MODULES, ids=[row[1] for row in MODULES])
def test_faulty_definition(define, text, words):
    finding = only_finding(define(text))
    assert words in f"{finding.message} {finding.help}"


@pytest.mark.parametrize("fault", ["missing", "load(x, at=0)"])
def test_an_error_in_a_helper_names_its_callers(with_body, fault):
    helpers = f"def inner(x):\n    return {fault}  # here\ndef outer(x):\n    return inner(x)\n"
    finding = only_finding(with_body("outer(x)", helpers))
    callers = [linecache.getline(n.location.file, n.location.line).strip() for n in finding.notes]
    assert callers == ["return inner(x)", "outer(x)"]


def test_a_list_from_the_module_cannot_grow_at_run_time(with_body):
    finding = only_finding(
        with_body("for i in range(n):  # here\n    SEEN.append(i)", "SEEN = []\n")
    )
    assert "has 1 at its end" in finding.message


def test_runaway_unrolling_is_stopped(with_body, monkeypatch):
    monkeypatch.setattr("cake.lang.trace.MAX_OPS", 1000)
    finding = only_finding(with_body("for i in unroll(10**4):\n    y[i] = x[0, i]  # here"))
    assert "unrolls to more than 1000 ops" in finding.message


def test_a_value_cannot_outlive_its_compilation(with_body):
    before = "import functools\nthread = functools.cache(thread_id)\n"
    kernel = with_body("y[thread()] = 0.0  # here", before)
    kernel.ir()
    assert "earlier compilation" in only_finding(kernel).message


@cake.kernel
def typed(x: In["dtype", "D"], *, dtype=f32, D=8):
    pass


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: typed.ir(d=3), "no compile-time parameter `d`"),
        (lambda: typed.ir(dtype="f64"), "needs an element type"),
        (lambda: typed.ir(D="eight"), "needs a number"),
        (lambda: typed.ir(3), "a target is a name"),
        (lambda: typed(None), "must be compiled first"),
        (lambda: cake.kernel(3), "must be a function"),
        (lambda: cake.kernel(eval("lambda: 0")).ir(), "cannot read the source"),
        (thread_id, "no kernel is being compiled"),
    ],
)
def test_bad_usage(call, words):
    with pytest.raises(cake.UsageError, match=words):
        call()
