"""The oracles and baselines of the two halves of a KMeans step."""

from distances import FP32_ROUNDOFF, flashlib_module, scores

from cake.harness import Output, Tolerance

# One unit in the last place of bf16, and the error of long sums in fp32.
RELATIVE, ABSOLUTE = 2**-7, 1e-4
# Atomics choose the order of the sums.
MEANS = Output(
    "means", "dtype", "B", "K", "D", tolerance=Tolerance(RELATIVE, ABSOLUTE), repeatable=False
)


def repeats_an_earlier_row(rows, squares, xp):
    apart = squares[:, None] + squares - 2 * rows @ rows.T > 2.0**-40 * squares[:, None]
    first_close = (apart * 1).argmin(-1)
    index = xp.arange(len(rows), device=rows.device)
    return (first_close < index) & (rows[first_close] == rows).all(-1)


def label_oracle(x, c, xp, B, K, D):
    """Accepts a label whose distance is within fp32 rounding of the least."""
    squares = (c * c).sum(-1)
    # With small whole numbers fp32 makes no error, so exactly one label is right.
    whole = bool((x == x.round()).all() and (c == c.round()).all())
    exact = whole and 3 * D * max(abs(x).max(), abs(c).max()) ** 2 < 2**24
    nearest = [
        xp.concatenate([block.argmin(-1) for block in scores(x[b], c[b], squares[b], xp)])
        for b in range(B)
    ]
    repeats = [repeats_an_earlier_row(c[b], squares[b], xp) for b in range(B)]

    def score(b, labels):
        """The squared distance less the point's own norm, and a bound on its error in fp32."""
        products = x[b] * c[b][labels]
        error = D * FP32_ROUNDOFF * (squares[b][labels] + 2 * abs(products).sum(-1))
        return squares[b][labels] - 2 * products.sum(-1), error

    best = [score(b, nearest[b]) for b in range(B)]

    def right(b, labels):
        if exact:
            return labels == nearest[b]
        valid = labels.clip(0, K - 1)
        (found, error), (least, least_error) = score(b, valid), best[b]
        # Equal centroids tie however the arithmetic rounds.
        return (labels == valid) & ~repeats[b][valid] & (found <= least + error + least_error)

    return lambda labels: xp.stack([right(b, labels[b]) for b in range(B)])


def means_oracle(x, labels, c, xp):
    """A label outside 0 to K - 1 belongs to no cluster."""
    B, K, D = c.shape
    batches = xp.arange(B, device=x.device)[:, None]
    rows = xp.where((labels >= 0) & (labels < K), batches * K + labels, B * K).reshape(-1)
    sums = xp.zeros((B * K + 1, D), dtype=x.dtype, device=x.device)
    if xp.__name__ == "torch":
        sums.index_add_(0, rows, x.reshape(-1, D))
    else:
        xp.add.at(sums, rows, x.reshape(-1, D))
    counts = xp.bincount(rows, minlength=B * K + 1)[:-1].reshape(B, K, 1)
    return xp.where(counts > 0, sums[:-1].reshape(B, K, D) / counts.clip(1, None), c)


def flashlib_update(x, labels, c, **options):
    """A call of flashlib's update, with its buffers made beforehand. It returns the means."""
    import torch

    step = flashlib_module("kmeans", "update").triton_lloyd_centroid_step_euclid
    buffers = {
        "sums_buf": torch.empty_like(c, dtype=torch.float32),
        "cnts_buf": torch.empty_like(c[..., 0], dtype=torch.int32),
        "new_buf": torch.empty_like(c),
        "shift_buf": torch.empty_like(c[..., 0], dtype=torch.float32),
    }
    return lambda: {"means": step(x, labels, c, **buffers, **options)[0]}
