"""Normalisation of rows."""

import torch
from torch import Tensor

from cake.ops.kernels import extents, launch
from cake.ops.operators import operator


def _rows(x: Tensor) -> Tensor:
    return torch.atleast_2d(x).flatten(0, -2)


@operator()
def rmsnorm(x: Tensor, weight: Tensor, eps: float = 1e-6) -> Tensor:
    """`x * weight / sqrt(mean(x^2) + eps)` along the last dimension, in bf16."""
    (N,), y = extents("weight", weight, "N"), x.new_empty(x.shape)
    launch("rmsnorm", _rows(x), weight, _rows(y), eps, N=N)
    return y


@operator()
def layernorm(x: Tensor, weight: Tensor, bias: Tensor, eps: float = 1e-5) -> Tensor:
    """`(x - mean) / sqrt(variance + eps) * weight + bias` along the last dimension, in bf16."""
    (N,), y = extents("weight", weight, "N"), x.new_empty(x.shape)
    launch("layernorm", _rows(x), weight, bias, _rows(y), eps, N=N)
    return y


@operator()
def softmax(x: Tensor) -> Tensor:
    """`exp(x) / sum(exp(x))` along the last dimension, in bf16."""
    rows, y = _rows(x), x.new_empty(x.shape)
    if rows.shape[1] > 0:
        launch("softmax", rows, _rows(y), N=rows.shape[1])
    return y
