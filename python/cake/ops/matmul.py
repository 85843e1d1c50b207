"""Matrix products."""

import torch
from torch import Tensor

from cake.ops.kernels import extents, launch
from cake.ops.operators import operator


@operator()
def gemm(a: Tensor, b: Tensor) -> Tensor:
    """`a @ b.T` in bf16, for `a` of [..., K] and `b` of [N, K]. N and K are multiples of 8."""
    N, _ = extents("b", b, "N, K")
    c = a.new_empty((*a.shape[:-1], N))
    launch("gemm_bf16", torch.atleast_2d(a).flatten(0, -2), b, torch.atleast_2d(c).flatten(0, -2))
    return c


@operator()
def gemm_mxfp8(a: Tensor, b: Tensor, a_scales: Tensor, b_scales: Tensor) -> Tensor:
    """`a @ b.T` from e4m3 to bf16, on Blackwell. Each 32 elements along K share a power of two.

    The scales are bytes in cuBLAS's tiles, of shape [rows / 128, K / 128, 32, 16] rounded up.
    """
    (M, _), (N, _) = extents("a", a, "M, K"), extents("b", b, "N, K")
    c = a.new_empty((M, N), dtype=torch.bfloat16)
    launch("gemm_mxfp8", a, b, a_scales.view(torch.int8), b_scales.view(torch.int8), c)
    return c
