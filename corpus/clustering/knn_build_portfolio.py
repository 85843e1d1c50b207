"""`knn_build` for 1k to 128k points."""

from cake.portfolio import Domain, Fallback, Portfolio, Variants

portfolio = Portfolio(
    domain=Domain(N=(2**10, 2**17), D=(32, 256, 8), K=(1, 64)),
    shapes=112,
    padded={"width": ("D", (32, 64, 128, 192, 256))},
    variants=[Variants(group=(4, 8, 16, 32), fused=(False, True))],
    measures=["N / K"],
    fallback=Fallback(
        Domain(N=(1, 2**20), D=(8, 256, 8), K=(1, 64), where="K <= N"),
        group=32,
        fused=False,
    ),
)
