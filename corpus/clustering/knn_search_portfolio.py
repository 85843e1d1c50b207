"""`knn_search` from one query to 16k, in 4k to 2M points."""

from cake.portfolio import Domain, Fallback, Portfolio, Variants

GROUPS = (4, 8, 16, 32)

portfolio = Portfolio(
    # Beyond 2^34 pairs the workspace passes 16 GB, and a call can take tens of milliseconds.
    domain=Domain(
        Q=(1, 2**14), N=(2**12, 2**21), D=(32, 256, 8), K=(1, 64), where="Q * N <= 2**34"
    ),
    shapes=198,
    padded={"width": ("D", (32, 64, 128, 192, 256))},
    variants=[
        Variants(group=GROUPS, fused=True, abreast=1, warps=(1, 4, 8)),
        Variants(group=GROUPS, fused=True, abreast=2, warps=8, where="Q <= 64 and D <= 128"),
        Variants(group=GROUPS, fused=False, abreast=1, warps=(1, 4), where="Q > 128"),
    ],
    measures=["Q * N", "Q * K", "N / K"],
    most_variants=8,
    most_regions=14,
    fallback=Fallback(
        Domain(Q=(1, 2**20), N=(1, 2**23), D=(8, 256, 8), K=(1, 64), where="K <= N"),
        group=16,
        fused=True,
        abreast=1,
        warps=4,
    ),
)
