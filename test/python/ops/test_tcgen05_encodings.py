"""The descriptors that kernels get, beside those of the PTX ISA, version 9.1.

The expected bits are worked out from the ISA's tables. `machine/test_tcgen05_bits.py` does the same
for the simulator, which reads them.
"""

import re

import pytest

import cake
from cake import lang as c
from cake.lang import bf16, f8e4m3, f8e5m2, f16, f32, i8


@cake.kernel(target="sm_100a", warps=4, cluster=lambda pair: 1 + pair)
def product(*, dtype=bf16, a="MxK", b="NxK", swizzle=128, pair=False, scaled=False):
    """Four steps of depth, with A at address 0 and B, or B alone, after it."""
    depth = 128 // dtype.bytes

    def operand(transposed):
        shape = (depth, 128) if transposed else (128, depth)
        view = c.smem(dtype, *shape, swizzle=swizzle)
        return view.T if transposed else view

    sums = c.tmem(f32, 128, 256 if pair else 128, pair=pair)
    left = c.tmem(dtype, 128, depth, pair=pair) if a == "tmem" else operand(a == "KxM")
    right, scales = operand(b == "KxN").T, ()
    if scaled:
        cells = c.tmem(i8, 128, 48 if pair else 32, pair=pair)
        c.tmem_copy(cells, c.smem(i8, 2 * cells.shape[1], 16))
        scales = cells.columns(0, 16), cells.columns(16, cells.shape[1] - 16)
    c.tmem_mma(left, right, into=sums, scales=scales)


def operands(pattern, **parameters):
    """The constants that `pattern` names, as one list for each of its groups."""
    text = cake.emit(product, "derived", **parameters)
    values = {
        name: int(value) % 2 ** int(bits)
        for name, value, bits in re.findall(r"(%\S+) = arith\.constant (-?\d+) : i(\d+)", text)
    }
    found = re.findall(pattern.replace("@", r"(%[\w-]+)"), text)
    return [[values[name] for name in group] for group in zip(*found, strict=True)]


def products(**parameters):
    """Operand A, operand B and the instruction descriptor of each step."""
    return operands(r"tcgen05_mma \S+, @ in \S+, @ in \S+ as @", **parameters)


@pytest.mark.parametrize(
    ("parameters", "bits"),
    [
        ({"dtype": f16}, 0x0820_0010),
        ({"dtype": bf16}, 0x0820_0490),
        ({"dtype": f8e4m3}, 0x0820_0010),
        ({"dtype": f8e5m2}, 0x0820_0490),
        ({"a": "KxM"}, 0x0820_8490),
        ({"b": "KxN"}, 0x0821_0490),
        ({"a": "tmem"}, 0x0820_0490),
        ({"pair": True}, 0x1040_0490),
    ],
    ids=str,
)
def test_instruction_descriptor(parameters, bits):
    """9.7.16.4.2, table 42.

    Bits 4-5 are 1 for f32. 7-9 and 10-12 are 0 for f16 or e4m3, and 1 for bf16 or e5m2. 15 and 16
    transpose A and B. 17-22 are N / 8, and 24-28 are M / 16.
    """
    assert products(**parameters)[2] == [bits] * 4


@pytest.mark.parametrize(
    ("parameters", "bits"),
    [
        ({"dtype": f8e4m3}, 0x08A0_0000),
        ({"dtype": f8e5m2}, 0x08A0_0480),
        ({"dtype": f8e4m3, "pair": True}, 0x10C0_0000),
    ],
    ids=str,
)
def test_instruction_descriptor_with_scales(parameters, bits):
    """9.7.16.4.2, table 43.

    Bit 23 is 1 for ue8m0, and 27-28 are M / 128. The byte of B's scale is in 4-5, and A's in 29-30.
    """
    steps = [0, 0x2000_0010, 0x4000_0020, 0x6000_0030]
    assert products(scaled=True, **parameters)[2] == [bits | step for step in steps]


@pytest.mark.parametrize(
    ("swizzle", "transposed", "bits", "starts"),
    [
        (128, False, 0x4000_4040_0001_0000, [0, 32, 64, 96]),
        (64, False, 0x8000_4020_0001_0000, [0, 32, 8192, 8224]),
        (32, False, 0xC000_4010_0001_0000, [0, 4096, 8192, 12288]),
        (128, True, 0x4000_4040_0200_0000, [0, 2048, 4096, 6144]),
        (64, True, 0x8000_4020_0100_0000, [0, 1024, 2048, 3072]),
        (32, True, 0xC000_4010_0080_0000, [0, 512, 1024, 1536]),
    ],
)
def test_shared_memory_descriptor(swizzle, transposed, bits, starts):
    """9.7.16.4.1, table 40, with the offsets of 9.7.16.3.

    In units of 16 bytes, bits 0-13 are the start, 16-29 the leading offset and 32-45 the stride.
    46-48 are 1, and 61-63 are 2, 4 or 6 for a swizzle of 128, 64 or 32. The stride spans 8 stored
    rows. The leading offset is 1 if K-major, and otherwise spans one swizzle's width of M or N.
    """
    a, b, _ = products(swizzle=swizzle, **({"a": "KxM", "b": "KxN"} if transposed else {}))
    assert a == [bits + start // 16 for start in starts]
    assert b == [bits + (16384 + start) // 16 for start in starts]


def test_operand_a_advances_by_eight_columns():
    """9.7.16.2.1: a step is 16 deep. Two elements share a column, after the 128 of the result."""
    assert products(a="tmem")[0] == [128, 136, 144, 152]


def test_copy_of_scales():
    """9.7.16.9.2 and 9.7.16.3.2: no swizzle, and 128 bytes from each 8 rows to the next."""
    columns, sources = operands(r"tcgen05_copy @, @", dtype=f8e4m3, scaled=True)
    assert columns == [128, 132]
    assert sources == [0x0000_4008_0000_0800, 0x0000_4008_0000_0820]
