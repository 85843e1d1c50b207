"""A step of `kmeans` for 1k to 1M points in up to 32 batches."""

from cake.portfolio import Domain, Fallback, Portfolio, Variants

portfolio = Portfolio(
    # Beyond 2^30 elements the oracle's fp64 tensors fill the card. Beyond 2^42 products, a call
    # takes tens of milliseconds.
    domain=Domain(
        B=(1, 32),
        N=(2**10, 2**20),
        K=(16, 2**14),
        D=(32, 512, 8),
        where="K <= N and B * N * D <= 2**30 and B * N * K * D <= 2**42",
    ),
    shapes=124,
    padded={"width": ("D", (32, *range(64, 513, 64)))},
    # The schedule for wider points has no such choice.
    variants=[Variants(teams=4), Variants(teams=(1, 2), where="D <= 128")],
    measures=["B * N"],
    fallback=Fallback(Domain(B=(1, 65535), N=(1, 2**24), K=(1, 2**17), D=(8, 512, 8)), teams=4),
)
