"""Cells of tensor memory that change hands too soon."""

import cake
from cake import lang as c
from cake.lang import In, Out, bf16, f32


def fetch(x):
    tile = c.smem(bf16, *x.shape, swizzle=128)
    full = c.mbarrier(c.party("cta", by="elected"))
    c.tma_load(tile, x, at=(0, 0), signal=full)
    full.arrive()
    full.wait()
    return tile


def test_accumulator_is_released_before_its_load_is_waited_for(twins):
    @cake.kernel(target="sm_100a")
    def kernel(x: In[bf16, 128, 64], y: Out[f32, "N", 128, 128], *, faulty):
        tile, sums = fetch(x), c.tmem(f32, 128, 128, stages=1)
        results = c.pipeline(1, producer=c.party("mma", by="mma"), consumer="store")
        with c.role("mma", warps=1):
            for _ in range(y.shape[0]):
                slot = results.acquire()
                c.tmem_mma(tile, tile.T, into=sums[slot], accumulate=False)
                slot.commit()
        with c.role("store", warps=4):
            for n in range(y.shape[0]):
                slot = results.wait()
                loading = c.tmem_load(sums[slot])  # <- party to early-release
                if faulty:
                    slot.release()
                result = loading.wait()
                if not faulty:
                    slot.release()
                c.store_fragment(y, result, at=(n, 0, 0))

    assert "a load from tensor memory" in twins(kernel).message


def test_weights_are_packed_over_scores_that_another_warp_has_yet_to_read(twins):
    @cake.kernel(target="sm_100a")
    def kernel(x: In[bf16, 128, 64], *, faulty):
        tile, scores = fetch(x), c.tmem(f32, 128, 128)
        ready = c.mbarrier(c.party("mma", by="mma"))
        read = c.named_barrier("softmax")
        with c.role("mma", warps=1):
            c.tmem_mma(tile, tile.T, into=scores, accumulate=False)
            ready.arrive()
        with c.role("softmax", warps=4, instances=2) as me:
            ready.wait()
            half = c.tmem_load(scores.columns(64 * me.index, 64)).wait()
            if not faulty:
                read.meet()
            weights = scores.bitcast(bf16).columns(64 * me.index, 64)
            c.tmem_store(weights, c.exp2(half).to(bf16))  # <- party to tmem-race
            c.tmem_wait_stores()

    assert twins(kernel).resource == "scores"


def test_result_is_announced_when_the_product_is_only_issued(twins):
    @cake.kernel(target="sm_100a")
    def kernel(x: In[bf16, 128, 64], y: Out[f32, 128, 128], *, faulty):
        tile, sums = fetch(x), c.tmem(f32, 128, 128)
        ready = c.mbarrier(c.party("mma", by="elected" if faulty else "mma"))
        with c.role("mma", warps=1):
            c.tmem_mma(tile, tile.T, into=sums, accumulate=False)  # <- party to tmem-race
            ready.arrive()
        with c.role("store", warps=4):
            ready.wait()
            c.store_fragment(y, c.tmem_load(sums).wait(), at=(0, 0))

    assert twins(kernel).resource == "sums"
