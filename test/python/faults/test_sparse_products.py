"""Sparse products, which read twice as many rows of B as A has columns, and their metadata."""

import cake
import cake.lang as c
from cake.lang import In, Out, f16, f32, i32

Words = In[i32, "N", 128]
Square = Out[f32, 64, 64]


def fetch(*pairs):
    full = c.mbarrier(c.party("cta", by="elected"))
    for view, x in pairs:
        c.tma_load(view, x, at=(0, 0), signal=full)
    full.arrive()
    full.wait()


def test_only_as_much_of_b_is_loaded_as_a_dense_product_would_read(twins):
    @cake.kernel(warps=4)
    def kernel(a: In[f16, 64, 32], b: In[f16, 64, 64], words: Words, y: Square, *, faulty):
        left, right = c.smem(f16, 64, 32, swizzle=64), c.smem(f16, 64, 64, swizzle=128)
        fetch((left, a), (right.rows(0, 32 if faulty else 64), b))
        product = c.wgmma(left, right, sparse=words[0, c.thread_id()])
        c.store_fragment(y, product.wait(), at=(0, 0))  # <- uninitialized-read

    twins(kernel)


def test_last_rows_of_b_are_overwritten_under_the_product(twins):
    @cake.kernel(warps=4)
    def kernel(a: In[f16, 64, 32], b: In[f16, 64, 64], words: Words, y: Square, *, faulty):
        left, right = c.smem(f16, 64, 32, swizzle=64), c.smem(f16, 64, 64, swizzle=128)
        fetch((left, a), (right, b))
        product = c.wgmma(left, right, sparse=words[0, c.thread_id()])
        if not faulty:
            product.wait()
        c.sync_cta()
        c.store(right, 0, at=(63, c.thread_id() % 64), mask=c.thread_id() < 64)  # <- shared-race
        c.store_fragment(y, product.wait(), at=(0, 0))

    twins(kernel)


def test_metadata_is_read_from_a_slot_that_was_released(twins):
    @cake.kernel
    def kernel(a: In[f16, 64, 64], words: Words, y: Square, *, faulty):
        tile, places = c.smem(f16, 64, 64, swizzle=128), c.smem(i32, 128, stages=2)
        ring = c.pipeline(2, producer="load", consumer="math")
        fetch((tile, a))
        with c.role("load", warps=1):
            for n in range(words.shape[0]):
                slot = ring.acquire()
                c.tma_load(places[slot], words, at=(n, 0), signal=slot)
                slot.commit()
        with c.role("math", warps=4) as me:
            total = c.accumulator(f32, 64, 64)
            for _ in range(words.shape[0]):
                slot = ring.wait()
                if faulty:
                    slot.release()
                word = places[slot, me.thread]  # <- party to early-release
                if not faulty:
                    slot.release()
                total = c.wgmma(tile.columns(0, 32), tile, sparse=word, into=total).wait()
            c.store_fragment(y, total, at=(0, 0))

    twins(kernel)


def test_metadata_of_a_tail_was_never_written(twins):
    @cake.kernel(warps=4)
    def kernel(a: In[f16, 64, 64], words: Words, y: Square, *, faulty):
        tile, places = c.smem(f16, 64, 64, swizzle=128), c.smem(i32, 128)
        fetch((tile, a))
        thread = c.thread_id()
        c.store(places, words[0, thread], at=thread, mask=thread < (96 if faulty else 128))
        product = c.wgmma(tile.columns(0, 32), tile, sparse=places[thread])
        c.store_fragment(y, product.wait(), at=(0, 0))  # <- uninitialized-read

    twins(kernel)


def test_metadata_is_replaced_while_its_product_runs(twins):
    @cake.kernel(warps=4)
    def kernel(a: In[f16, 64, 64], words: Words, y: Square, *, faulty):
        tile = c.smem(f16, 64, 64, swizzle=128)
        fetch((tile, a))
        product = c.wgmma(tile, tile)
        for n in range(words.shape[0]):
            if not faulty:
                product.wait()
            half, word = tile.columns(0, 32), words[n, c.thread_id()]
            product = c.wgmma(half, tile, sparse=word, into=product)  # <- accumulator-in-flight
        c.store_fragment(y, product.wait(), at=(0, 0))

    twins(kernel)
