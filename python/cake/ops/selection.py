"""Selection from rows."""

import torch
from torch import Tensor

from cake.errors import UsageError
from cake.ops.kernels import launch
from cake.ops.operators import operator

_MOST = 4096


@operator()
def topk(x: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """The `k` largest fp32 elements along the last dimension and their int32 indices.

    They come in no fixed order, and ties go either way. A NaN is the largest.
    """
    x = torch.atleast_1d(x)
    *outer, N = x.shape
    if k < 0 or k > _MOST or k > N:
        raise UsageError(f"`k` needs to be from 0 to {min(N, _MOST)}, but is {k}")
    values, columns = x.new_empty((*outer, k)), x.new_empty((*outer, k), dtype=torch.int32)
    if k > 0:
        rows = (torch.atleast_2d(each).flatten(0, -2) for each in (x, values, columns))
        launch("topk", *rows, K=k, width=1 if N % 4 else 4)
    return values, columns
