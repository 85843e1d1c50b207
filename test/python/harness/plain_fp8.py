"""The FP8 workloads in plain fp32 NumPy, and their typical faults."""

import ml_dtypes
import numpy as np


def f32(array):
    return array.astype(np.float32)


def blocks(length):
    return enumerate(slice(first, first + 128) for first in range(0, length, 128))


def quantize_fp8(x, y, scales, magnitude=np.abs):
    for j, columns in blocks(x.shape[1]):
        scales[j] = magnitude(f32(x[:, columns])).max(-1).clip(2.0**-100) / 448
        y[:, columns] = (f32(x[:, columns]) / scales[j, :, None]).clip(-448, 448)


def product(a, b, a_scales, b_scales):
    return sum(
        f32(a[:, k]) @ f32(b[:, k]).T * a_scales[j, :, None] * b_scales[:, j].repeat(128)[: len(b)]
        for j, k in blocks(a.shape[1])
    )


def gemm_fp8(a, b, a_scales, b_scales, c):
    c[:] = product(a, b, a_scales, b_scales)


def moe_fused(x, x_scales, up, up_scales, down, down_scales, experts, weights, y, exact=False):
    for expert in range(len(up)):
        tokens, places = np.nonzero(experts == expert)
        gate, value = np.hsplit(
            product(x[tokens], up[expert], x_scales[:, tokens], up_scales[expert]), 2
        )
        hidden = gate * np.exp(-np.logaddexp(0, -gate)) * value
        rounded = np.empty(hidden.shape, np.float32 if exact else ml_dtypes.float8_e4m3fn)
        scales = np.empty((1, len(tokens)), np.float32)
        quantize_fp8(hidden, rounded, scales)
        result = product(rounded, down[expert], scales, down_scales[expert, :, None])
        np.add.at(y, tokens, weights[tokens, places, None] * result)


def forgets_the_sign(x, y, scales):
    quantize_fp8(x, y, scales, magnitude=np.positive)


def rounds_twice(x, y, scales):
    quantize_fp8(x, y, scales)
    y[:] = (f32(x) / scales.T.repeat(128, 1)[:, : x.shape[1]]).astype(x.dtype)


def keeps_the_first_scale(a, b, a_scales, b_scales, c):
    gemm_fp8(a, b, a_scales, b_scales[:1].repeat(len(b_scales), 0), c)


def does_not_requantise(**arguments):
    moe_fused(**arguments, exact=True)


def takes_absent_for_the_first(experts, **others):
    moe_fused(experts=experts.clip(0), **others)


def stops_after_a_group(experts, **others):
    moe_fused(experts=np.where(np.arange(len(experts))[:, None] < 16, experts, -1), **others)
