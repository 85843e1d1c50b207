"""Picks the points that k-means starts from.

The random numbers are a hash of the seed and a position. So an op is a pure function of its
arguments, which a graph can capture, and it leaves PyTorch's generators alone.
"""

import torch
from torch import Tensor


def _signed(number: int) -> int:
    return (number + 2**63) % 2**64 - 2**63


def _hashes(x: Tensor, seed: int, draw: int) -> Tensor:
    """63 bits for each point, from SplitMix64."""
    B, N, _ = x.shape
    z = torch.arange(draw * B * N, (draw + 1) * B * N, device=x.device).view(B, N)
    z = z * _signed(0x9E3779B97F4A7C15) + _signed((seed + 1) * 0xD1342543DE82EF95)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        z = (z ^ ((z >> shift) & (2 ** (64 - shift) - 1))) * _signed(factor)
    return z & (2**63 - 1)


def at_random(x: Tensor, k: int, seed: int) -> Tensor:
    """k different indices for each batch of `x`."""
    return _hashes(x, seed, 0).topk(k).indices


def far_apart(x: Tensor, k: int, seed: int) -> Tensor:
    """k-means++: a point's chance goes with its squared distance to the nearest one picked."""
    picked, points = [at_random(x, 1, seed)], x.float()
    nearest = points.new_full(x.shape[:2], torch.inf)
    for draw in range(1, k):
        last = points.take_along_dim(picked[-1][..., None], 1)
        nearest = nearest.minimum((points - last).square_().sum(-1))
        # Of exponential clocks, each is the first to ring in proportion to its rate.
        delays = -((_hashes(x, seed, draw).double() + 1) * 2.0**-63).log()
        picked.append((nearest / delays).argmax(1, keepdim=True))
    return torch.cat(picked, 1)


METHODS = {"random": at_random, "k-means++": far_apart}
