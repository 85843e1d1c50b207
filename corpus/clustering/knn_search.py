"""Each query's k nearest points, exactly, with no branch on data beside the tensor cores.

The k nearest lie in the k groups of points whose nearest members are nearest. So `knn_scan` ranks
all pairs, but keeps only the least of each group and of each tile. `knn_choose` goes down that
tree, and measures the true distance to the members of the best groups. Larger groups mean less
workspace, and more points to measure again.
"""

from knn_choose import choose
from knn_scan import GROUPS, TILE, domain, measure, scan
from ranking import MOST, QUAD

import cake
from cake.lang import (
    DType,
    In,
    Out,
    align,
    bf16,
    cdiv,
    f32,
    i32,
    require,
    size,
    workspace,
)

# So many bytes of points stay in L2 while all the queries pass them.
BAND_BYTES = 2**24


def search(queries, points, neighbours, distances, *, width, dtype, group, fused, abreast, warps):
    assert width in (32, 64, 128, 192, 256), "`width` is 32 or a multiple of 64 up to 256"
    assert group in GROUPS, f"a group has 4, 8, 16 or 32 points, but got {group}"
    Q, tiles = queries.shape[0], cdiv(points.shape[0], TILE)
    require(size("K", max=MOST) <= points.shape[0], "needs at least K points")
    norms = workspace(f32, 1 if fused else tiles, TILE)
    group_minima = workspace(f32, tiles, Q, TILE // group)
    tile_minima = workspace(f32, Q, cdiv(tiles, QUAD) * QUAD)
    common, minima = {"width": width, "dtype": dtype}, (group_minima, tile_minima)
    band = BAND_BYTES // (2 * abreast * TILE * width)
    if not fused:
        measure(points, norms, **common)
    scan(queries, points, norms, *minima, band, **common, fused=fused, abreast=abreast)
    choose(queries, points, *minima, neighbours, distances, **common, warps=warps)


@cake.program(target="sm_90a")
def knn_search(
    queries: In["dtype", "Q", "D"],
    points: In["dtype", "N", "D"],
    neighbours: Out[i32, "Q", "K", align(4)],
    distances: Out[f32, "Q", "K", align(4)],
    *,
    dtype: DType = bf16,
    width: int = 128,
    group: int = 8,
    fused: bool = True,
    abreast: int = 1,
    warps: int = 8,
):
    domain(width)
    search(
        queries,
        points,
        neighbours,
        distances,
        width=width,
        dtype=dtype,
        group=group,
        fused=fused,
        abreast=abreast,
        warps=warps,
    )
