"""Matrix products."""

import torch
from torch import Tensor

from cake.ops.kernels import extents, launch
from cake.ops.operators import operator


def _project(kernel: str, x: Tensor, weight: Tensor, *others: Tensor) -> Tensor:
    y = x.new_empty((*x.shape[:-1], weight.shape[0]))
    rows, results = (torch.atleast_2d(each).flatten(0, -2) for each in (x, y))
    launch(kernel, rows, weight, *others, results)
    return y


@operator()
def gemm(a: Tensor, b: Tensor) -> Tensor:
    """`a @ b.T` in bf16, for `a` of [..., K] and `b` of [N, K]. N and K are multiples of 8."""
    extents("b", b, "N, K")
    return _project("gemm_bf16", a, b)


@operator()
def gemm_stream_k(a: Tensor, b: Tensor) -> Tensor:
    """As `gemm`, and faster where K is long and the result has few tiles of 128 x 256."""
    extents("b", b, "N, K")
    return _project("gemm_stream_k", a, b)


@operator()
def tiny_gemm(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`torch.nn.functional.linear` in bf16, tuned for up to 64 rows. K is a multiple of 8."""
    N, _ = extents("weight", weight, "N, K")
    return _project("tiny_gemm", x, weight, weight.new_zeros(N) if bias is None else bias)


@operator()
def gemm_mxfp8(a: Tensor, b: Tensor, a_scales: Tensor, b_scales: Tensor) -> Tensor:
    """`a @ b.T` from e4m3 to bf16, on Blackwell. Each 32 elements along K share a power of two.

    The scales are bytes in cuBLAS's tiles, of shape [rows / 128, K / 128, 32, 16] rounded up.
    """
    (M, _), (N, _) = extents("a", a, "M, K"), extents("b", b, "N, K")
    c = a.new_empty((M, N), dtype=torch.bfloat16)
    launch("gemm_mxfp8", a, b, a_scales.view(torch.int8), b_scales.view(torch.int8), c)
    return c
