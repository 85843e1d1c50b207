"""Matrix products."""

import torch
from torch import Tensor

from cake.errors import UsageError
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


@operator()
def grouped_gemm(x: Tensor, w: Tensor, ends: Tensor) -> Tensor:
    """`x[start:end] @ w[g].T` for each group g of rows, with `x` of [T, K] and `w` of [G, N, K].

    `ends` has the end of each group's rows, in order, and the last is T. Groups may be empty.
    """
    (T, _), (_, N, _) = extents("x", x, "T, K"), extents("w", w, "G, N, K")
    y = x.new_empty((T, N))
    launch("grouped_gemm", x, w, ends, y)
    return y


@operator()
def sparse_gemm(values: Tensor, places: Tensor, b: Tensor) -> Tensor:
    """`a @ b.T` for `b` of [N, K], where `sparsify(a)` gave `values` and `places`."""
    (M, _), (N, _) = extents("values", values, "M, K / 2"), extents("b", b, "N, K")
    c = values.new_empty((M, N))
    launch("sparse_gemm", values, places, b, c)
    return c


def sparsify(a: Tensor) -> tuple[Tensor, Tensor]:
    """Keeps the two of largest magnitude among each four along a row, as `sparse_gemm` takes them.

    A matrix that is already 2:4 sparse loses nothing. K is a multiple of 16.
    """
    M, K = extents("a", a, "M, K")
    if K % 16:
        raise UsageError(f"`a` needs a multiple of 16 columns, but has {K}")
    padded = torch.nn.functional.pad(a, (0, -K % 64, 0, -M % 16))
    fours = padded.unflatten(1, (padded.shape[1] // 4, 4))
    kept = fours.abs().topk(2).indices.sort().values
    values = fours.gather(2, kept).flatten(1)[:M, : K // 2].contiguous()
    # A lane's word has eight places of one row, and then eight of the row 8 below.
    tiles = (padded.shape[0] // 16, padded.shape[1] // 64)
    lanes = kept.reshape(tiles[0], 2, 8, tiles[1], 4, 8).permute(0, 3, 2, 4, 1, 5)
    shifted = lanes.reshape(*tiles, 32, 16) << torch.arange(0, 32, 2, device=a.device)
    return values, shifted.sum(-1).to(torch.int32)
