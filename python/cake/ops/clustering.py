"""K-means and exact nearest neighbours by Euclidean distance, for points in bf16 or fp16."""

import torch
from torch import Tensor

from cake.errors import UsageError
from cake.ops import seeding
from cake.ops.kernels import dispatch, element_type, expect_shape, extents, launch
from cake.ops.operators import is_tracing, operator

# A search's workspace grows with its pairs, so a larger one goes in blocks of queries. These are
# the limits of the portfolios' tuned domains.
_MOST_QUERIES, _MOST_PAIRS = 2**14, 2**34


def _dtype(name: str, points: Tensor) -> str:
    return element_type(name, points, "bf16", "f16")


def _padded(points: Tensor) -> Tensor:
    """Rows of a multiple of 8 columns. Zeros change no distance."""
    missing = -points.shape[-1] % 8
    return torch.nn.functional.pad(points, (0, missing)) if missing else points


def _batched(x: Tensor, centroids: Tensor) -> tuple[Tensor, Tensor]:
    """Both as the kernels take them."""
    if x.ndim not in (2, 3):
        raise UsageError(f"`x` needs shape [N, D] or [B, N, D], but has {list(x.shape)}")
    K = extents("centroids", centroids, "K, D" if x.ndim == 2 else "B, K, D")[-2]
    expect_shape("centroids", centroids, *x.shape[:-2], K, x.shape[-1])
    element_type("centroids", centroids, _dtype("x", x))
    return (_padded(x), _padded(centroids)) if x.ndim == 3 else _batched(x[None], centroids[None])


def _like(means: Tensor, centroids: Tensor) -> Tensor:
    """Undoes `_batched`."""
    return means[..., : centroids.shape[-1]].reshape(centroids.shape).contiguous()


def _norms(c: Tensor) -> Tensor:
    return c.float().square().sum(-1)


def _step(x: Tensor, c: Tensor) -> tuple[Tensor, Tensor]:
    (B, N, D), K = x.shape, c.shape[1]
    labels, means = x.new_empty((B, N), dtype=torch.int32), c.new_empty(c.shape)
    sizes = {"B": B, "N": N, "K": K, "D": D}
    dispatch("kmeans", sizes, x, c, _norms(c), labels, means, dtype=_dtype("x", x))
    return labels, means


@operator()
def kmeans_assign(x: Tensor, centroids: Tensor) -> Tensor:
    """The int32 index of each point's nearest centroid. The lowest index wins a tie."""
    points, c = _batched(x, centroids)
    labels = x.new_empty(points.shape[:2], dtype=torch.int32)
    launch("kmeans_assign", points, c, _norms(c), labels, D=c.shape[2], dtype=_dtype("x", x))
    return labels.view(x.shape[:-1])


@operator()
def kmeans_update(x: Tensor, labels: Tensor, centroids: Tensor) -> Tensor:
    """The mean of each cluster's points. A cluster without any keeps its centroid."""
    points, c = _batched(x, centroids)
    expect_shape("labels", labels, *x.shape[:-1])
    means = c.new_empty(c.shape)
    launch("kmeans_update", points, torch.atleast_2d(labels), c, means, dtype=_dtype("x", x))
    return _like(means, centroids)


@operator()
def kmeans_step(x: Tensor, centroids: Tensor) -> tuple[Tensor, Tensor]:
    """One step of Lloyd's algorithm: the labels for `centroids`, and their clusters' means."""
    labels, means = _step(*_batched(x, centroids))
    return labels.view(x.shape[:-1]), _like(means, centroids)


def _first_centroids(x: Tensor, k: int, init: str, seed: int) -> Tensor:
    if init not in seeding.METHODS:
        raise UsageError(f"`init` needs to be one of {', '.join(seeding.METHODS)}, not {init!r}")
    if x.ndim == 2:
        return _first_centroids(x[None], k, init, seed)[0]
    B, N, D = extents("x", x, "B, N, D")
    if not 1 <= k <= N:
        raise UsageError(f"`k` needs to be from 1 to the {N} points, but is {k}")
    if is_tracing():
        return x.new_empty((B, k, D))
    return x.take_along_dim(seeding.METHODS[init](x, k, seed)[..., None], 1)


@operator()
def kmeans(
    x: Tensor,
    k: int,
    iterations: int = 25,
    centroids: Tensor | None = None,
    init: str = "random",
    seed: int = 0,
    tolerance: float | None = None,
) -> tuple[Tensor, Tensor]:
    """Clusters `x` of [N, D], or each batch of [B, N, D]. Returns the labels and the k centroids.

    It starts from `centroids`, or else from points that `init` picks: "random" or "k-means++". The
    labels are those of the returned centroids. With `tolerance`, it stops once no centroid moves
    further than that; it then waits for the GPU in each iteration.
    """
    if iterations < 0 or not (tolerance is None or tolerance >= 0):
        raise UsageError("`iterations` and `tolerance` cannot be negative")
    if centroids is None:
        centroids = _first_centroids(x, k, init, seed)
    points, c = _batched(x, centroids)
    expect_shape("centroids", centroids, *x.shape[:-2], k, x.shape[-1])
    # The result must not be the caller's tensor, and each step would copy scattered points again.
    points, c = points.contiguous(), c.clone(memory_format=torch.contiguous_format)
    labels, means = _step(points, c)
    for _ in range(0 if is_tracing() else iterations):
        if tolerance is not None and _norms(means.float() - c).max() <= tolerance**2:
            break
        c = means
        labels, means = _step(points, c)
    return labels.view(x.shape[:-1]), _like(c, centroids)


def _neighbours(queries: Tensor, points: Tensor, k: int, own: bool) -> tuple[Tensor, Tensor]:
    (N, D), (Q, _) = extents("points", points, "N, D"), extents("queries", queries, "Q, D")
    expect_shape("queries", queries, Q, D)
    dtype = element_type("queries", queries, _dtype("points", points))
    if not 1 <= k <= N:
        raise UsageError(f"`k` needs to be from 1 to the {N} points, but is {k}")
    found = points.new_empty((Q, k), dtype=torch.int32)
    distances = points.new_empty((Q, k), dtype=torch.float32)
    if is_tracing():
        return found, distances
    points = _padded(points).contiguous()
    sizes = {"N": N, "D": points.shape[1], "K": k}
    if own and N * N <= _MOST_PAIRS:
        dispatch("knn_build", sizes, points, found, distances, dtype=dtype)
        return found, distances
    queries = points if own else _padded(queries)
    step = min(_MOST_QUERIES, max(_MOST_PAIRS // N, 1))
    for first in range(0, Q, step):
        block, *results = (each[first : first + step] for each in (queries, found, distances))
        dispatch("knn_search", sizes | {"Q": len(block)}, block, points, *results, dtype=dtype)
    return found, distances


@operator()
def knn_search(queries: Tensor, points: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """Each query's k nearest points, nearest first: int32 indices, and fp32 squared distances."""
    return _neighbours(queries, points, k, own=False)


@operator()
def knn_build(points: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """`knn_search` with the points as their own queries, so each is among its own neighbours."""
    return _neighbours(points, points, k, own=True)


def knn(points: Tensor, k: int, queries: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """`knn_search`, or without `queries`, `knn_build`."""
    return knn_build(points, k) if queries is None else knn_search(queries, points, k)
