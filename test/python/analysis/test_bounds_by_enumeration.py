"""Random index arithmetic on a small domain, against trying every size, lane and trip."""

import os
import random

import numpy as np
import pytest

import cake

MOST = 12
TENSOR = "!cake.tensor<in [N] f32>"


def signed(value):
    return (value + 2**31) % 2**32 - 2**31


def unsigned(value):
    return value % 2**32


def towards_zero(a, b):
    return np.sign(a) * (abs(a) // b)


OPS = {
    "addi": np.add,
    "subi": np.subtract,
    "muli": np.multiply,
    "minsi": np.minimum,
    "maxsi": np.maximum,
    "minui": lambda a, b: np.minimum(unsigned(a), unsigned(b)),
    "andi": np.bitwise_and,
    "ori": np.bitwise_or,
    "xori": np.bitwise_xor,
}
# These take a positive right side.
DIVISIONS = {
    "divsi": towards_zero,
    "remsi": lambda a, b: a - towards_zero(a, b) * b,
    "floordivsi": np.floor_divide,
    "ceildivsi": lambda a, b: -(-a // b),
    "divui": lambda a, b: unsigned(a) // b,
    "remui": lambda a, b: unsigned(a) % b,
    "shli": np.left_shift,
    "shrsi": np.right_shift,
    "shrui": lambda a, b: unsigned(a) >> b,
}
COMPARISONS = {
    "eq": np.equal,
    "ne": np.not_equal,
    "slt": np.less,
    "sge": np.greater_equal,
    "ult": lambda a, b: unsigned(a) < unsigned(b),
}


def generate(seed, least):
    """A kernel's text, and for each N whether it reads outside its tensor."""
    rng = random.Random(seed)
    n, lane, trip = np.meshgrid(
        np.arange(least, least + MOST), np.arange(32), np.arange(MOST), indexing="ij"
    )
    step = rng.choice([1, 2, 3])
    values = {"%n": n, "%lane": lane, "%i": trip * step}
    lines = []

    def define(text, value):
        name = f"%v{len(lines)}"
        lines.append(f"{name} = arith.{text}")
        values[name] = signed(value.astype(np.int64))
        return name

    def constant(choices):
        number = rng.choice(choices)
        return define(f"constant {number} : i32", np.full_like(n, number))

    pool = list(values)

    def compare(a, b):
        name = rng.choice(list(COMPARISONS))
        return define(f"cmpi {name}, {a}, {b} : i32", COMPARISONS[name](values[a], values[b]))

    for _ in range(rng.randint(1, 4)):
        a = rng.choice([pool[-1], rng.choice(pool)])
        name = rng.choice([*OPS, *DIVISIONS, "select"])
        if name in DIVISIONS:
            b = constant([1, 2, 3, 4, 8])
            if least == 1 or not name.startswith("sh"):
                b = rng.choice(["%n", b])
        else:
            b = rng.choice([*pool, constant([-8, -1, 1, 3, 6, 7, 2**30])])
        if name == "select":
            flag = compare(rng.choice(pool), b)
            chosen = np.where(values[flag], values[a], values[b])
            pool.append(define(f"select {flag}, {a}, {b} : i32", chosen))
        else:
            result = (OPS | DIVISIONS)[name](values[a], values[b])
            pool.append(define(f"{name} {a}, {b} : i32", result))
    index, mask = pool[-1], compare(rng.choice(pool[-2:]), rng.choice(pool[:3]))
    runs = (values["%i"] <= n - least) & (values[mask] != 0)
    outside = runs & ((values[index] < 0) | (values[index] >= n))
    body = "\n".join(lines)
    text = f"""cake.kernel @random(%x: {TENSOR}) target "sm_90a" warps 1 {{
      %n = cake.size "N" from {least} to {least + MOST - 1}
      %below = arith.constant {least - 1} : i32
      %end = arith.subi %n, %below : i32
      %lane = cake.lane
      %zero = arith.constant 0 : i32
      %step = arith.constant {step} : i32
      scf.for %i = %zero to %end step %step : i32 {{
        {body}
        %read = cake.load %x[{index}] if {mask} : {TENSOR}
      }}
    }}"""
    return text, outside.any(axis=(1, 2))


@pytest.mark.parametrize("least", [1, 2**31 - MOST - 4])
def test_proofs_and_witnesses_agree_with_enumeration(least):
    proofs = witnesses = 0
    for seed in range(int(os.environ.get("CAKE_RANDOM_KERNELS", 200))):
        text, faulty = generate(seed, least)
        report = cake.check(text)
        assert {f.rule for f in report.findings} <= {"out-of-bounds", "index-overflow"}, text
        proved = {claim["name"] for claim in report.coverage["proved"]}
        if faulty.any():
            assert report.verdict == "fail", text
        if report.verdict == "pass" and "in-bounds" in proved:
            proofs += 1
        for finding in report.findings:
            if finding.rule == "out-of-bounds":
                assert faulty[finding.shape["N"] - least], text
                witnesses += 1
    assert min(proofs, witnesses) >= 20
