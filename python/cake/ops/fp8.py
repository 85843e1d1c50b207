"""Quantisation to e4m3 with a scale for each block of 128, and the products that take it."""

import torch
from torch import Tensor

from cake.errors import UsageError
from cake.ops.kernels import element_type, expect_shape, extents, launch
from cake.ops.operators import operator

_BLOCK = 128
_WIDEST_TOKEN = 10240


@operator()
def quantize_fp8(x: Tensor) -> tuple[Tensor, Tensor]:
    """bf16 of [M, K] as e4m3, and the fp32 scales of [K / 128, M], rounded up, that restore it."""
    M, K = extents("x", x, "M, K")
    y = x.new_empty((M, K), dtype=torch.float8_e4m3fn)
    scales = x.new_empty(((K + _BLOCK - 1) // _BLOCK, M), dtype=torch.float32)
    launch("quantize_fp8", x, y, scales, N=K)
    return y, scales


@operator()
def gemm_fp8(a: Tensor, b: Tensor, a_scales: Tensor, b_scales: Tensor) -> Tensor:
    """`a @ b.T` from e4m3 to bf16. N is a multiple of 8, and K of 16.

    The scales are fp32, of [K / 128, M] and [N / 128, K / 128] rounded up.
    """
    (M, _), (N, _) = extents("a", a, "M, K"), extents("b", b, "N, K")
    c = a.new_empty((M, N), dtype=torch.bfloat16)
    launch("gemm_fp8", a, b, a_scales, b_scales, c)
    return c


@operator()
def moe_fused(
    x: Tensor,
    x_scales: Tensor,
    up: Tensor,
    up_scales: Tensor,
    down: Tensor,
    down_scales: Tensor,
    experts: Tensor,
    weights: Tensor,
    residual: Tensor | None = None,
) -> Tensor:
    """`residual` plus the weighted sum of each token's gated experts of width 128, in fp32.

    `up` is [E, 256, K], with the gate's rows first, and `down` is [E, K, 128]. Each has a scale for
    each 128x128 block. `experts` and `weights` are [T, top], and an expert of -1 is none.
    """
    (T, K), (_, top) = extents("x", x, "T, K"), extents("experts", experts, "T, top")
    if K % _BLOCK or K > _WIDEST_TOKEN:
        raise UsageError(
            f"`x` needs a multiple of {_BLOCK} columns, up to {_WIDEST_TOKEN}, but has {K}"
        )
    if residual is None:
        y = x.new_zeros((T, K), dtype=torch.float32)
    else:
        element_type("residual", residual, "f32")
        expect_shape("residual", residual, T, K)
        y = residual.clone(memory_format=torch.contiguous_format)
    matrices = up, up_scales, down, down_scales
    launch("moe_fused", x, x_scales, *matrices, experts, weights, y, K=K, top=top)
    return y
