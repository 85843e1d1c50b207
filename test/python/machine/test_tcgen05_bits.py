"""Pins the encodings of `tcgen05`, on derived kernels whose bits are written by hand.

Sections are those of 9.7.16, "TensorCore 5th Generation Family Instructions", in the PTX ISA 9.1.
It gives the layouts in tensor memory only as figures, so their tests follow CUTLASS 4.7.

9.7.16.4.1, "Shared memory descriptor":
address / 16 in bits 0-13, leading offset / 16 in 16-29, stride / 16 in
32-45, 1 in 46-48, and in 61-63 the swizzle: 0 none, 2 for 128 bytes, 4 for 64 and 6 for 32.

9.7.16.4.2, "Instruction descriptor":
result type in bits 4-5 (1 is f32), types of A and B in 7-9 and 10-12 (0
is f16 or e4m3, 1 is bf16 or e5m2), their negation in 13 and 14, MN-major in 15 and 16, N / 8 in
17-22, M / 16 in 24-28. With block scales, bits 4-5 and 29-30 are the bytes of B's and A's scales,
and bit 23 says ue8m0.
"""

import ml_dtypes
import numpy as np
import pytest
from twins import blank, expect_clean, small

import cake

N = 64
B_AT, SCALES_AT, IMAGE = 16384, 24576, 25600
BF16, E4M3, E5M2 = ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2

KERNEL = """
cake_hw.kernel @bits
    plan "{'name':'bits','target':'sm_100a','arguments':[\
{'name':'image','dtype':'i32','shape':[CTAS,6400]},\
{'name':'d','dtype':'f32','shape':[CTAS,128,64],'access':'out'}],'grid':[CTAS],'cluster':[CTAS],\
'threads':128,'shared':25612,'registers':128,'parameters':['image','d']}"
    roles []
    buffers [#cake_hw.buffer<name = "s", address = 0, bytes = 25600, stage_bytes = 0, layout = "">]
    mbarriers [#cake_hw.mbarrier<name = "done", address = 25600, count = 1>] named [] {
^bb0(%image: !cake_hw.pointer, %d: !cake_hw.pointer):
  CONSTANTS
  %true = arith.constant true
  %false = arith.constant false
  %thread = cake_hw.thread_id
  %cta = cake_hw.cta_id x
  %base = arith.muli %cta, %c6400 : i32
  scf.for %word = %thread to %c6400 step %c128 : i32 {
    %index = arith.addi %base, %word : i32
    %offset = arith.extsi %index : i32 to i64
    %bits = cake_hw.load_global %image[%offset] if %true else %c0 : i32
    %byte = arith.muli %word, %c4 : i32
    cake_hw.store_shared %bits, %byte in %c0 if %true : i32
  }
  %first = arith.cmpi eq, %thread, %c0 : i32
  scf.if %first { cake_hw.mbarrier_init %c25600 arrivals 1 }
  %leads = arith.cmpi slt, %thread, %c32 : i32
  cake_hw.cluster_arrive
  cake_hw.cluster_wait
  scf.if %leads { cake_hw.tmem_alloc %c25608 columns 128 {GROUP} }
  cake_hw.fence_proxy shared
  cake_hw.barrier %c0 threads 128
  cake_hw.tmem_attach %c25608
  %lane = arith.andi %thread, %c96 : i32
  %lanes = arith.shli %lane, %c16 : i32
  SETUP
  SYNC
  %row = arith.muli %cta, %c128 : i32
  %global = arith.addi %row, %thread : i32
  %issuer = arith.cmpi eq, %global, %c0 : i32
  scf.if %issuer {
    PRODUCT
    cake_hw.tcgen05_commit %c25600 multicast %cRANKS {GROUP}
  }
  cake_hw.mbarrier_wait cta %c25600 phase %c0
  cake_hw.tmem_fence after
  scf.for %column = %c0 to %c64 step %c4 : i32 {
    %address = arith.addi %lanes, %column : i32
    %pending = cake_hw.tmem_load %address : vector<4xf32>
    %values = cake_hw.tmem_wait_load (%pending : vector<4xf32>) -> vector<4xf32>
    %start = arith.muli %global, %c64 : i32
    %index = arith.addi %start, %column : i32
    %offset = arith.extsi %index : i32 to i64
    cake_hw.store_global %values, %d[%offset] if %true : vector<4xf32>
  }
  SYNC
  scf.if %leads { cake_hw.tmem_dealloc columns 128 {GROUP} }
}
"""
SYNC = "cake_hw.tmem_fence\ncake_hw.cluster_arrive\ncake_hw.cluster_wait\ncake_hw.tmem_fence after"


def place(image, start, matrix, locate, span=0):
    """Puts byte `k` of each row at `locate(row, k)`, and swizzles bits 4-6 with bits 7-9."""
    data = matrix.view(np.uint8)
    address = start + locate(*np.indices(data.shape))
    image[address ^ (address >> 7) % max(span // 16, 1) << 4] = data


def plain(row, k):
    return row // 8 * 256 + k // 16 * 128 + row % 8 * 16 + k % 16


PLAIN = 0x0000_4010_0008_0000


def multiply(images, form, a=PLAIN, b=PLAIN, *, flags=(), setup="", copies="", scales=""):
    """`a` is a descriptor, or else the name of an address in tensor memory."""
    ctas = len(images)
    group = ["pair"] * (ctas - 1)
    operand, kind = (a, "i32") if isinstance(a, str) else ("%a", "i64")
    numbers = (0, 1, 3, 4, 16, 32, 64, 68, 96, 128, 6400, 25600, 25608)
    constants = [f"%c{n} = arith.constant {n} : i32" for n in numbers] + [
        f"%form = arith.constant {form:#x} : i32",
        f"%a = arith.constant {0 if isinstance(a, str) else a:#x} : i64",
        f"%b = arith.constant {b + B_AT // 16:#x} : i64",
    ]
    text = KERNEL
    for name, value in {
        "CONSTANTS": "\n".join(constants),
        "SETUP": setup,
        "SYNC": SYNC,
        "PRODUCT": f"{copies}\ncake_hw.tcgen05_mma %c0, {operand} in %c0, %b in %c0 as %form "
        f"accumulate %false {scales} {{{', '.join([*flags, *group])}}} : {kind}",
        "CTAS": str(ctas),
        "RANKS": str(2**ctas - 1),
        "GROUP": "".join(group),
    }.items():
        text = text.replace(name, value)
    result = blank(ctas, 128, N)
    expect_clean(cake.simulate(text, images.view(np.int32), result))
    return result.reshape(-1, N)


def factors(left, right, ctas=1):
    depth = 32 // np.dtype(left).itemsize
    a, b = small(128 * ctas, depth, dtype=left), small(N, depth, dtype=right, seed=1)
    images = np.zeros((ctas, IMAGE), np.uint8)
    for image, rows, columns in zip(images, np.split(a, ctas), np.split(b, ctas), strict=True):
        place(image, 0, rows, plain)
        place(image, B_AT, columns, plain)
    return a, b, images, a.astype(np.float32) @ b.astype(np.float32).T


@pytest.mark.parametrize(
    ("form", "left", "right", "flags", "sign"),
    [
        (0x0810_0010, np.float16, np.float16, (), 1),
        (0x0810_0490, BF16, BF16, (), 1),
        (0x0810_2490, BF16, BF16, (), -1),
        (0x0810_6490, BF16, BF16, (), 1),
        (0x0810_0410, E4M3, E5M2, ("f8",), 1),
    ],
)
def test_instruction_descriptors(form, left, right, flags, sign):
    _, _, images, expected = factors(left, right)
    np.testing.assert_array_equal(multiply(images, form, flags=flags), sign * expected)


@pytest.mark.parametrize(
    ("span", "bits"),
    [(128, 0x4000_4040_0001_0000), (64, 0x8000_4020_0001_0000), (32, 0xC000_4010_0001_0000)],
)
def test_swizzled_k_major_operands(span, bits):
    a, b, images, expected = factors(BF16, BF16)
    for start, matrix in ((0, a), (B_AT, b)):
        place(images[0], start, matrix, lambda row, k: row * span + k, span)
    np.testing.assert_array_equal(multiply(images, 0x0810_0490, bits, bits), expected)


@pytest.mark.parametrize(
    ("span", "bits"),
    [(128, 0x4000_4080_0040_0000), (64, 0x8000_4080_0020_0000), (32, 0xC000_4080_0010_0000)],
)
def test_mn_major_operands(span, bits):
    """9.7.16.3.3: the leading offset steps along MN, and the stride along K."""
    a, b, images, expected = factors(BF16, BF16)

    def locate(k, m):
        return m % span + m // span * 8 * span + k % 8 * span + k // 8 * 2048

    for start, matrix in ((0, a), (B_AT, b)):
        place(images[0], start, matrix.T.copy(), locate, span)
    np.testing.assert_array_equal(multiply(images, 0x0811_8490, bits, bits), expected)


def test_a_in_tensor_memory():
    """9.7.16.10.2 and 9.7.16.2.3.1.1; CUTLASS's `tmem_frg` and `SM100_TMEM_STORE_32dp32b`.

    A lane holds a row, with two elements in each column and the first in the low half. Thread t of
    a warp stores to lane t of its quarter, and register j to column j.
    """
    a, _, images, expected = factors(BF16, BF16)
    place(images[0], 0, a, lambda row, k: row * 32 + k)
    setup = """
      %line = arith.muli %thread, %c32 : i32
      scf.for %column = %c0 to %c32 step %c16 : i32 {
        %byte = arith.addi %line, %column : i32
        %nothing = arith.constant dense<0> : vector<4xi32>
        %words = cake_hw.load_shared %byte in %c0 if %true else %nothing : vector<4xi32>
        %step = arith.divsi %column, %c4 : i32
        %start = arith.addi %lanes, %c64 : i32
        %address = arith.addi %start, %step : i32
        cake_hw.tmem_store %address, %words : vector<4xi32>
      }
      cake_hw.tmem_wait_store"""
    np.testing.assert_array_equal(multiply(images, 0x0810_0490, "%c64", setup=setup), expected)


def test_a_pair():
    """9.7.16.10.5.1, layout A; CUTLASS's `tmem_frg` and `SM100_MMA_F16BF16_2x1SM_SS`.

    The even CTA has the first half of A's rows and of B's. Each gets 128 rows of all the columns.
    """
    _, _, images, expected = factors(BF16, BF16, ctas=2)
    np.testing.assert_array_equal(multiply(images, 0x1010_0490), expected)


@pytest.mark.parametrize(
    ("ctas", "form", "bytes_"),
    [(1, 0x0890_0000, (0, 0)), (1, 0x6890_0010, (3, 1)), (2, 0x3090_0020, (1, 2))],
)
def test_block_scales(ctas, form, bytes_):
    """9.7.16.10.7.2.1 and 9.7.16.10.7.3.1; CUTLASS's `tmem_sf_frg` and `SM100_UTCCP_4x32dp128bit`.

    Row r has lane r % 32 of each quarter and column r / 32, with one byte for each id. Each CTA of
    a pair has the scales of its own rows of A, and of all of B.
    """
    _, _, images, expected = factors(E4M3, E4M3, ctas)
    *of_a, of_b = np.random.default_rng(0).integers(124, 131, (ctas + 1, 128, 4), dtype=np.uint8)
    for image, own in zip(images, of_a, strict=True):
        for n, part in enumerate((own, of_b)):
            place(image, SCALES_AT + 512 * n, part, lambda r, k: r % 32 * 16 + r // 32 * 4 + k)
    copies = """
      %of_a = arith.constant 0x0000400800000600 : i64
      %of_b = arith.constant 0x0000400800000620 : i64
      cake_hw.tcgen05_copy %c64, %of_a in %c0 {GROUP}
      cake_hw.tcgen05_copy %c68, %of_b in %c0 {GROUP}"""
    exponents = np.concatenate(of_a)[:, bytes_[0], None] - 254.0 + of_b[:N, bytes_[1]]
    np.testing.assert_array_equal(
        multiply(images, form, flags=("f8",), copies=copies, scales="scales %c64, %c68"),
        expected * np.exp2(exponents),
    )


def test_a_pair_allocates_only_once_both_have_started(monkeypatch):
    """9.7.16.7.1: the issuing warp must make sure that the peer CTA is launched."""
    hasty = KERNEL.replace("cake_hw.cluster_arrive\n  cake_hw.cluster_wait", "")
    monkeypatch.setitem(globals(), "KERNEL", hasty)
    with pytest.raises(AssertionError, match="before both of its CTAs have started"):
        multiply(factors(BF16, BF16, ctas=2)[2], 0x1010_0490)
