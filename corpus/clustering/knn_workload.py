"""The contract of `knn_search` and of `knn_build`, whose queries are its own points."""

from distances import BLOCK, FP32_ROUNDOFF, flashlib_module, normal, scores, small_integers


def least(values, k, xp):
    """The k least of each row, in order."""
    if xp.__name__ == "torch":
        return values.topk(k, largest=False).values
    return xp.sort(values, axis=-1)[:, :k]


def nearest_oracle(queries, points, K, xp):
    """Accepts K different points, each within fp32 rounding of the true distance of its rank."""
    N, D = points.shape
    squares, own = (points * points).sum(-1), (queries * queries).sum(-1)[:, None]
    blocks = scores(queries, points, squares, xp)
    true = (xp.concatenate([least(block, K, xp) for block in blocks]) + own).clip(0, None)
    # A point at distance d has a norm of at most |q| + d, which bounds the terms of its score.
    error = 2 * D * FP32_ROUNDOFF * (2 * own**0.5 + true**0.5) ** 2

    def right_neighbours(found):
        valid = found.clip(0, N - 1)
        rows = range(0, len(found), step := max(BLOCK // (K * D), 1))
        apart = xp.concatenate(
            [
                ((points[valid[i : i + step]] - queries[i : i + step, None]) ** 2).sum(-1)
                for i in rows
            ]
        )
        repeated = (found[:, :, None] == found[:, None]).sum(-1) > 1
        return (found == valid) & ~repeated & (abs(apart - true) <= error)

    def right_distances(found):
        rising = found >= xp.concatenate([found[:, :1], found[:, :-1]], -1)
        return rising & (abs(found - true) <= error)

    return {"neighbours": right_neighbours, "distances": right_distances}


def flashlib_search(queries, points, K):
    """flashlib's own choice of tiles. It gives no distances; these are added untimed."""
    import torch

    search = flashlib_module("knn", "dispatch").flash_knn_triton

    def call():
        found = search(queries[None], points[None], K)[0]

        def distances():
            apart = [points[column].float() - queries for column in found.T]
            return torch.stack([x.square().sum(-1) for x in apart], -1).sort().values

        return {"neighbours": found, "distances": distances}

    return call


def repeated_points(random, shape):
    return random.normal((7, shape[1]))[random.integers(0, 7, shape[:1])]


def approaching(random, shape, xp):
    """Each point lies nearer the origin than those before, so the best so far keeps changing."""
    x = random.normal(shape)
    steps = xp.arange(shape[0], 0, -1, device=x.device)[:, None]
    return x / (x * x).sum(-1)[:, None] ** 0.5 * (1 + steps / 8)


STRESS = {
    "exact ties": small_integers,
    "all tied": 1,
    "repeated points": repeated_points,
    "approaching points": approaching,
    "far from the origin": normal(1, mean=10),
    "huge": normal(1e17),
    "tiny": normal(1e-15),
}
