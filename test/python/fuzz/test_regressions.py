"""What fuzzing and generated kernels have found. Faults of verifiers are among the lit tests."""

import numpy as np
import pytest

import cake
from cake.lang import InOut, cdiv, i8, i32, i64, lane_id, minimum


@pytest.mark.timeout(120, method="thread")
def test_the_search_for_a_zero_divisor_ends_on_64_bits():
    @cake.kernel(warps=1)
    def k(x: InOut[i64, 32], a: i64, b: i64):
        x[lane_id()] = 100 % (minimum(a, b) | 1)

    assert not cake.check(k).errors


def test_a_loop_in_a_kernel_that_has_no_sites():
    @cake.kernel(warps=1)
    def k(x: InOut[i32, 32], n: i32):
        total = lane_id()
        for _ in range(n):
            total = total ^ 1
        x[lane_id()] = total

    assert cake.check(k).verdict == "pass"


def test_narrow_integers_wrap():
    @cake.kernel(warps=1)
    def k(x: InOut[i8, 2, 32]):
        x[0, lane_id()] = abs(x[0, lane_id()]) // 3
        x[1, lane_id()] = cdiv(x[1, lane_id()] & 127, 3) + cdiv(x[1, lane_id()] & 127, 4)

    x = np.array([[-128] * 32, [127] * 32], np.int8)
    cake.simulate(k, x)
    assert x[:, 0].tolist() == [-128 // 3, 43 + 32]
