from cake.portfolio import Domain, Fallback, Portfolio, Variants

portfolio = Portfolio(
    domain=Domain(N=(32, 2**20, 4), where="N <= 2**19"),
    shapes=6,
    seed=0,
    variants=[Variants(warps=1, where="N <= 4096"), Variants(warps=(4,), where="N > 4096")],
    fallback=Fallback(Domain(N=(1, 2**24)), warps=8),
    most_variants=6,
    most_regions=12,
)
