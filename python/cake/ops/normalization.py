"""Normalisation of rows."""

import torch
from torch import Tensor

from cake.ops.kernels import extents, launch
from cake.ops.operators import operator


@operator()
def rmsnorm(x: Tensor, weight: Tensor, eps: float = 1e-6) -> Tensor:
    """`x * weight / sqrt(mean(x^2) + eps)` along the last dimension, in bf16."""
    (N,), y = extents("weight", weight, "N"), x.new_empty(x.shape)
    rows, results = (torch.atleast_2d(each).flatten(0, -2) for each in (x, y))
    launch("rmsnorm", rows, weight, results, eps, N=N)
    return y
