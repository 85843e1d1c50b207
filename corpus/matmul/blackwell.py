"""The accumulators of the Blackwell products, and the role that writes them out."""

from cake.lang import (
    f32,
    fence_proxy,
    party,
    pipeline,
    role,
    smem,
    store_fragment,
    sync_team,
    tma_commit,
    tma_store,
    tma_wait,
    tmem,
    tmem_load,
    unroll,
)

TILE_M, WIDTH = 128, 64


class Epilogue:
    """Two accumulators, of which the role `mma` sums one while the role `store` writes the other.

    Declare it before the roles. `mma` acquires and commits a slot of `results` for each tile.
    """

    def __init__(self, c, tile_n, pair=False):
        assert tile_n % (2 * WIDTH) == 0, "a tile must take each staging buffer equally often"
        self.c, self.tile_n = c, tile_n
        self.sums = tmem(f32, TILE_M, tile_n, stages=2, pair=pair, name="sums")
        self.staging = smem(c.dtype, 2, TILE_M, WIDTH, swizzle=128, name="staging")
        writers = party("store", source="cluster" if pair else "local")
        self.results = pipeline(
            2, producer=party("mma", by="mma"), consumer=writers, name="results"
        )

    def write(self, tiles):
        """The role `store`, for the tiles at these origins."""
        with role("store", warps=4):
            for m, n in tiles:
                result = self.results.wait()
                for left in unroll(0, self.tile_n, WIDTH):
                    part = tmem_load(self.sums[result].columns(left, WIDTH)).wait()
                    if left + WIDTH == self.tile_n:
                        result.release()
                    staging = self.staging[left // WIDTH % 2]
                    tma_wait(pending=1, read=True)
                    sync_team()
                    store_fragment(staging, part.to(self.c.dtype))
                    fence_proxy()
                    sync_team()
                    tma_store(self.c, staging, at=(m, n + left))
                    tma_commit()
            tma_wait(pending=0, read=True)
