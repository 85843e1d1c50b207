"""One tile of queries against a run of key tiles: the schedule of dense and of sparse attention.

A loader warp streams keys and values through two rings. Each math warpgroup owns 64 queries. The
exponentials take as long as half the products, so they are hidden twice over. A warpgroup has two
groups in flight, and works on one tile's scores while the last tile's values are summed. And the
warpgroups take turns at the tensor cores, so that one's softmax meets another's products.
"""

from cake.lang import (
    OnlineSoftmax,
    Turns,
    accumulator,
    f32,
    ldmatrix,
    mask_columns,
    pipeline,
    smem,
    tma_load,
    wgmma,
)

TILE = 128


class Flash:
    """Declare it before the roles `load` and `math`. `dims` are those of tokens and channels."""

    def __init__(self, q, k, v, dims, *, teams, stages):
        self.q, self.k, self.v, self.dims = q, k, v, dims
        self.D = q.shape[-1]
        # Two warpgroups have room for their queries, which spares shared memory a read a product.
        self.hold = teams == 2
        self.q_tile = smem(q.dtype, 64 * teams, self.D, swizzle=128, stages=1, name="q_tile")
        self.k_tiles = smem(k.dtype, TILE, self.D, swizzle=128, stages=stages, name="k_tiles")
        self.v_tiles = smem(v.dtype, TILE, self.D, swizzle=128, stages=stages, name="v_tiles")
        self.queries = pipeline(1, producer="load", consumer="math", name="queries")
        self.keys = pipeline(stages, producer="load", consumer="math", name="keys")
        self.values = pipeline(stages, producer="load", consumer="math", name="values")
        self.turns = Turns("math", teams)

    def _fetch(self, ring, tiles, tensor, at):
        slot = ring.acquire()
        tma_load(tiles[slot], tensor, at=at, dims=self.dims, signal=slot)
        slot.commit()

    def load(self, query_at, count, key_at):
        """Fetches the queries and `count` key tiles, at least one, in the order of their use."""
        at = key_at(0)
        self._fetch(self.keys, self.k_tiles, self.k, at)
        self._fetch(self.queries, self.q_tile, self.q, query_at)
        for step in range(1, count):
            earlier, at = at, key_at(step)
            self._fetch(self.keys, self.k_tiles, self.k, at)
            self._fetch(self.values, self.v_tiles, self.v, earlier)
        self._fetch(self.values, self.v_tiles, self.v, at)

    def attend(self, me, count, scale, visible_at, causal=False):
        """Returns the team's output and log-sum-exp.

        The team's first query sees `visible_at(step)` keys of a tile. If `causal`, each query sees
        one more than the one before it.
        """
        softmax = OnlineSoftmax(64, scale, slack=8)
        query_slot = self.queries.wait()
        queries = self.q_tile[query_slot].rows(64 * me.index, 64)
        if self.hold:
            queries = ldmatrix(queries)
            query_slot.release()

        visible = visible_at(0)
        key = self.keys.wait()
        self.turns.take(me)
        product = wgmma(queries, self.k_tiles[key].T)
        self.turns.hand_on(me)
        scores = product.wait()
        key.release()
        weights, _ = softmax.update(mask_columns(scores, visible, causal=causal))
        operand = weights.to(self.v.dtype).as_operand()
        out = accumulator(f32, 64, self.D)

        for step in range(1, count):
            visible = visible_at(step)
            key = self.keys.wait()
            self.turns.take(me)
            product = wgmma(queries, self.k_tiles[key].T)
            value = self.values.wait()
            summing = wgmma(operand, self.v_tiles[value], into=out)
            self.turns.hand_on(me)
            scores = product.wait()
            key.release()
            weights, correction = softmax.update(mask_columns(scores, visible, causal=causal))
            weights = weights.pin()
            out = summing.wait()
            value.release()
            operand = weights.to(self.v.dtype).as_operand()
            out = softmax.rescale(out, correction)

        if not self.hold:
            query_slot.release()
        value = self.values.wait()
        summing = wgmma(operand, self.v_tiles[value], into=out)
        factor, lse = softmax.finish()
        out = summing.wait()
        value.release()
        return (out * factor).to(self.v.dtype), lse
