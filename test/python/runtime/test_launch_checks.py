"""Every check of a launch names the argument and the cause, and queues nothing."""

import re

import numpy as np
import pytest

from cake import UsageError
from cake.runtime import DeviceArray

empty = DeviceArray.empty


def view(dtype, shape, offset=0, strides=None):
    return empty(1 << 16, "u8").view(dtype, shape, offset, strides)


def refused(mock, message, kernel, *args, **options):
    with pytest.raises(UsageError, match=re.escape(message)):
        kernel(*args, **options)
    assert mock.launches == []


@pytest.fixture
def kernel(mock):
    return mock.kernel(
        sizes=[{"name": "M", "max": 64}, {"name": "N", "multiple_of": 4}],
        arguments=[
            {"name": "x", "dtype": "f32", "shape": ["M", "N"], "strided": True},
            {"name": "w", "dtype": "bf16", "shape": ["N", 8]},
            {"name": "y", "dtype": "f32", "shape": ["M", "N"], "strided": True, "access": "out"},
            {"name": "count", "dtype": "i32"},
            {"name": "scale", "dtype": "f16"},
        ],
        requirements=[{"condition": ["le", "N", ["mul", "M", 2]], "message": "N is at most 2M"}],
    )


def arguments(**changes):
    good = {"x": view("f32", (8, 8)), "w": view("bf16", (8, 8)), "y": view("f32", (8, 8))}
    return (good | {"count": 1, "scale": 1.0} | changes).values()


def test_the_good_twin(mock, kernel):
    kernel(*arguments())
    assert len(mock.launches) == 1


CASES = [
    ("x", lambda: view("f16", (8, 8)), "k: `x` needs dtype f32, but got f16"),
    ("w", lambda: view("f16", (8, 8)), "`w` needs dtype bf16, but got f16"),
    ("x", lambda: view("u8", (8, 8)), "`x` needs dtype f32, but got u8"),
    ("x", lambda: np.zeros((8, 8), "f4"), "`x` needs to be on a CUDA device, but is on the CPU"),
    ("y", lambda: empty((8, 8), "f32", 1), "`y` is on GPU 1, but `x` is on GPU 0"),
    ("x", lambda: 1.0, "`x` needs a tensor, but got a scalar"),
    ("x", lambda: [1.0], "`x` needs a DLPack tensor or a number, but got list"),
    ("x", lambda: None, "`x` needs a DLPack tensor or a number, but got NoneType"),
    ("x", lambda: view("f32", 64), "`x` needs shape [M, N], but got [64]"),
    ("w", lambda: view("bf16", (8, 16)), "`w` needs shape [N, 8], but got [8, 16]"),
    ("y", lambda: view("f32", (4, 8)), "`y` has M=4, but `x` has M=8"),
    ("x", lambda: view("f32", (65, 8)), "`x` needs M from 1 to 64, but got 65"),
    ("x", lambda: view("f32", (0, 8)), "`x` needs M from 1 to 64, but got 0"),
    ("x", lambda: view("f32", (8, 6)), "`x` needs N to be a multiple of 4, but got 6"),
    ("w", lambda: view("bf16", (8, 8), 0, (16, 1)), "`w` needs to be contiguous"),
    ("x", lambda: view("f32", (8, 8), 0, (4, 32)), "`x` needs a last stride of 1"),
    ("x", lambda: view("f32", (8, 8), 0, (9, 1)), "of 16 bytes, but that of dimension 0 is 36"),
    ("x", lambda: view("f32", (8, 8), 4), "`x` needs an address that is a multiple of 16 bytes"),
    ("y", lambda: view("f32", (8, 8), 0, (4, 1)), "the output `y` overlaps itself"),
    ("y", lambda: view("f32", (8, 8), 0, (0, 1)), "the output `y` overlaps itself"),
    ("count", lambda: view("i32", ()), "`count` needs a scalar, but got a tensor"),
    ("count", lambda: 1.0, "`count` needs an integer, but got a float"),
    ("count", lambda: 2**31, "`count` needs an integer that fits in i32, but got 2147483648"),
    ("count", lambda: 2**64, "`count` needs a number that fits in 64 bits"),
    ("scale", lambda: 1e6, "`scale` needs a number that fits in f16"),
    ("scale", lambda: "1.0", "`scale` needs a DLPack tensor or a number, but got str"),
]


@pytest.mark.parametrize(("name", "make", "message"), CASES, ids=[case[2] for case in CASES])
def test_one_bad_argument(mock, kernel, name, make, message):
    refused(mock, message, kernel, *arguments(**{name: make()}))


@pytest.mark.parametrize("count", [0, 4, 6])
def test_the_number_of_arguments(mock, kernel, count):
    message = f"needs 5 arguments (x, w, y, count, scale), but got {count}"
    refused(mock, message, kernel, *[*arguments(), 1][:count])


def test_a_requirement(mock, kernel):
    given = arguments(x=view("f32", (2, 8)), y=view("f32", (2, 8)))
    refused(mock, "a requirement does not hold: N is at most 2M, with M=2, N=8", kernel, *given)


@pytest.mark.parametrize("stream", ["default", -1, 1.0, True])
def test_a_bad_stream(mock, kernel, stream):
    refused(mock, "`stream` needs a CUDA stream", kernel, *arguments(), stream=stream)


def test_an_input_may_be_broadcast(mock, kernel):
    kernel(*arguments(x=view("f32", (8, 8), 0, (0, 1))))
    assert len(mock.launches) == 1


@pytest.mark.parametrize("pitches", [(8, 8), (16, 16), (24, 24), (16, 32), (20, 12)])
def test_overlap_is_never_missed_and_exact_for_blocks_of_one_array(mock, kernel, pitches):
    pool = empty(1024, "f32")
    for start in range(0, 512, 4):
        places = list(zip((256, start), pitches, strict=True))
        x, y = (pool.view("f32", (8, 8), 4 * at, (pitch, 1)) for at, pitch in places)
        cells = [{at + r * pitch + c for r in range(8) for c in range(8)} for at, pitch in places]
        if cells[0] & cells[1]:
            with pytest.raises(UsageError, match="the output `y` overlaps `x`"):
                kernel(*arguments(x=x, y=y))
        elif pitches[0] == pitches[1]:
            kernel(*arguments(x=x, y=y))


def mapped(mock, *, stores):
    x = {"name": "x", "dtype": "bf16", "shape": ["M", "N"], "strided": True, "alignment": 2}
    return mock.kernel(
        sizes=["M", "N"],
        arguments=[x | {"access": "inout"}],
        parameters=[{"map": "x", "box": [8, 64], "stores": stores}],
    )


def test_tma_needs_aligned_strides(mock):
    message = "`x` needs strides that are multiples of 16 bytes for TMA, but that of dimension 0"
    refused(mock, message + " is 1022", mapped(mock, stores=False), view("bf16", (4, 511)))


def test_tma_needs_an_aligned_address(mock):
    message = "`x` needs an address that is a multiple of 16 bytes for TMA"
    refused(mock, message, mapped(mock, stores=False), view("bf16", (4, 64), 2))


def test_a_tma_store_needs_whole_chunks_but_a_load_does_not(mock):
    columns = view("bf16", (4, 233), 0, (256, 1))
    refused(mock, "clips no finer, but has rows of 466 bytes", mapped(mock, stores=True), columns)
    mapped(mock, stores=False)(columns)
    assert len(mock.launches) == 1


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"grid": [1, "n"]}, "grid.y needs 0 to 65535 CTAs, but got 65536, with n=65536"),
        ({"grid": [["mul", "n", "n"]]}, "grid.x needs 0 to 2147483647 CTAs, but got 4294967296"),
        ({"grid": [["sub", 1, "n"]]}, "grid.x needs 0 to 2147483647 CTAs, but got -65535"),
        ({"grid": [3], "cluster": [2]}, "grid.x needs whole clusters of 2 CTAs, but got 3"),
        ({"grid": [["ceildiv", "n", 0]]}, "the grid: divides 65536 by zero"),
        ({"grid": [["shl", "n", 60]]}, "overflows 64 bits"),
    ],
)
def test_the_grid(mock, fields, message):
    kernel = mock.kernel(sizes=["n"], arguments=[{"name": "n", "dtype": "i32"}], **fields)
    refused(mock, message, kernel, 65536)
