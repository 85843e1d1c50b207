"""The way from an accumulator in tensor memory to the output, for the Blackwell products."""

from cake.lang import (
    fence_proxy,
    smem,
    store_fragment,
    sync_team,
    tma_commit,
    tma_store,
    tma_wait,
    tmem_load,
    unroll,
)

TILE_M, WIDTH = 128, 64


class Epilogue:
    """Declare it before the roles. One warpgroup writes through two buffers in turn."""

    def __init__(self, c):
        self.c = c
        self.staging = smem(c.dtype, 2, TILE_M, WIDTH, swizzle=128, name="staging")

    def write(self, sums, slot, m, n):
        """Writes `sums` to the tile at (m, n), and releases `slot` once they are in registers."""
        columns = sums.shape[1]
        assert columns % (2 * WIDTH) == 0, "a tile must take each buffer equally often"
        for left in unroll(0, columns, WIDTH):
            part = tmem_load(sums.columns(left, WIDTH)).wait()
            if left + WIDTH == columns:
                slot.release()
            staging = self.staging[left // WIDTH % 2]
            tma_wait(pending=1, read=True)
            sync_team()
            store_fragment(staging, part.to(self.c.dtype))
            fence_proxy()
            sync_team()
            tma_store(self.c, staging, at=(m, n + left))
            tma_commit()

    def finish(self):
        tma_wait(pending=0, read=True)
