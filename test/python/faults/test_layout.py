"""Layouts that disagree, indices out of bounds, and values that were never written."""

import ml_dtypes
import numpy as np
import pytest

import cake
from cake import lang as c
from cake.lang import In, InOut, Out, bf16, f32, i8, i32, i64, strided

Square = Out[f32, 64, 64]


def copy_in(view, x, at):
    full = c.mbarrier("cta")
    c.tma_load(view, x, at=at, signal=full)
    full.arrive()
    full.wait()


def test_swizzled_alias_starts_inside_an_atom(twins):
    @cake.kernel(warps=1)
    def kernel(*, faulty):
        start = 128 if faulty else 1024
        pool = c.smem(i8, 16384)
        c.alias(pool[start : start + 8192], bf16, 64, 64, swizzle=128)  # <- misaligned

    twins(kernel)


def test_swizzled_buffer_cannot_follow_a_small_one_unaligned():
    @cake.kernel(warps=1)
    def kernel():
        c.smem(f32, 32, name="small")
        c.smem(bf16, 8, 64, swizzle=128, stages=3, name="tiles")

    assert '"tiles", address = 0, bytes = 3072, stage_bytes = 1024' in cake.emit(kernel, "derived")


def test_operand_starts_inside_a_swizzle_atom_and_crosses_its_edge(twins):
    @cake.kernel
    def kernel(x: In[bf16, 64, 192], *, faulty):
        tile = c.smem(bf16, 64, 192, swizzle=128 if faulty else 64)
        copy_in(tile, x, (0, 0))
        with c.role("math", warps=4, instances=2) as me:
            half = tile.columns(96 * me.index, 96)  # <- split-swizzle-atom
            c.wgmma(tile.columns(0, 64), half).wait()

    twins(kernel)


def test_operand_starts_between_the_rows_of_an_atom(twins):
    @cake.kernel(warps=4)
    def kernel(x: In[bf16, 128, 64], *, faulty):
        tile = c.smem(bf16, 128, 64, swizzle=128)
        copy_in(tile, x, (0, 0))
        for step in range(3):
            window = tile.rows(step * (4 if faulty else 8), 64)
            c.wgmma(window, tile.T).wait()  # <- misaligned

    twins(kernel)


def test_plain_buffer_as_an_operand(twins):
    @cake.kernel(warps=4)
    def kernel(x: In[bf16, 64, 64], *, faulty):
        tile = c.smem(bf16, 64, 64, swizzle=None if faulty else 128)
        copy_in(tile, x, (0, 0))
        c.wgmma(tile, tile).wait()  # <- layout-mismatch

    twins(kernel)


@pytest.mark.parametrize("written", [None, 64])
def test_written_in_one_layout_and_read_through_an_alias_of_another(twins, written):
    @cake.kernel(warps=4)
    def kernel(x: In[bf16, 64, 64], y: Square, *, faulty):
        tile = c.smem(bf16, 64, 64, swizzle=written if faulty else 128)
        operand = c.alias(tile, bf16, 64, 64, swizzle=128)
        copy_in(tile, x, (0, 0))
        product = c.wgmma(operand, operand)  # <- layout-mismatch
        c.store_fragment(y, product.wait(), at=(0, 0))

    twins(kernel)


def test_rows_of_a_constant_length_that_tma_cannot_step_over(passes, reports):
    @cake.kernel(warps=1)
    def kernel(x: In[bf16, 64, "K"], *, K):
        full = c.mbarrier("cta")
        c.tma_load(c.smem(bf16, 8, 64), x, at=(0, 0), signal=full)  # <- misaligned
        full.arrive()
        full.wait()

    passes(kernel, K=512)
    reports(cake.check(kernel, K=511))


def test_rows_of_a_symbolic_length_are_refused_at_the_launch():
    @cake.kernel(warps=1)
    def kernel(x: In[bf16, 64, "K"]):
        copy_in(c.smem(bf16, 8, 64), x, (0, 0))

    assert cake.check(kernel).verdict == "pass"
    assert cake.simulate(kernel, np.zeros((64, 512), ml_dtypes.bfloat16)).verdict == "pass"
    with pytest.raises(cake.UsageError, match="1022"):
        cake.simulate(kernel, np.zeros((64, 511), ml_dtypes.bfloat16))


def test_box_taller_than_tma_allows(twins):
    @cake.kernel(warps=1)
    def kernel(x: In[bf16, "M", 64], *, faulty):
        tile = c.smem(bf16, 512 if faulty else 256, 64, swizzle=128)
        full = c.mbarrier("cta")
        c.tma_load(tile, x, at=(0, 0), signal=full)  # <- instruction-form
        full.arrive()
        full.wait()

    twins(kernel)


def test_copy_to_a_row_that_is_not_aligned_for_tma(twins):
    @cake.kernel(warps=1)
    def kernel(x: In[f32, 2, 32], *, faulty):
        rows = c.smem(f32, 2, 16 if faulty else 32)
        full = c.mbarrier("cta")
        for row in range(2):
            c.tma_load(rows[row], x, at=(row, 0), signal=full)  # <- misaligned
        full.arrive()
        full.wait()

    twins(kernel)


def test_copy_from_a_column_that_is_not_aligned_for_tma(twins):
    @cake.kernel(warps=1)
    def kernel(x: In[f32, 256], *, faulty):
        row = c.smem(f32, 32)
        full = c.mbarrier("cta")
        c.tma_load(row, x, at=3 if faulty else 4, signal=full)  # <- misaligned
        full.arrive()
        full.wait()

    twins(kernel)


def test_store_to_a_column_slice_would_spill_past_its_edge():
    @cake.kernel(warps=1)
    def kernel(y: InOut[bf16, 8, "W", strided], x: In[bf16, 8, 256]):
        tile = c.smem(bf16, 8, 256)
        copy_in(tile, x, (0, 0))
        c.tma_store(y, tile, at=(0, 0))
        c.tma_commit()
        c.tma_wait()

    whole, ones = np.zeros((8, 256), ml_dtypes.bfloat16), np.ones((8, 256), ml_dtypes.bfloat16)
    with pytest.raises(cake.UsageError, match="466"):
        cake.simulate(kernel, whole[:, :233], ones)
    assert cake.simulate(kernel, whole[:, :232], ones).verdict == "pass"
    assert (whole[:, :232] == 1).all() and not whole[:, 232:].any()


def test_zero_probability_times_a_tail_row_that_was_never_written(twins):
    @cake.kernel(warps=4)
    def kernel(v: In[bf16, "N", 64], y: Square, *, faulty):
        N = c.size("N", max=64)
        values = c.smem(bf16, 64, 64, swizzle=128)
        tile = c.load_fragment(v, 64, 64, at=(0, 0))
        c.store_fragment(values, tile, mask=tile.row_index() < N if faulty else None)
        c.fence_proxy()
        c.sync_cta()
        p = c.where(tile.column_index() < N, c.fragment(1, bf16, 64, 64), 0)
        product = c.wgmma(p.as_operand(), values)
        c.store_fragment(y, product.wait(), at=(0, 0))  # <- uninitialized-read

    twins(kernel)


def test_tail_chunk_takes_its_last_gate_from_past_the_end(twins):
    @cake.kernel(warps=2, grid=lambda N: c.cdiv(N, 64))
    def kernel(gates: In[f32, "N"], y: Out[f32, "N"], *, faulty):
        first = 64 * c.cta_id()
        last = first + 63 if faulty else c.minimum(first + 63, y.shape[0] - 1)
        gate = gates[last]  # <- out-of-bounds
        c.store(y, gate, at=first + c.thread_id(), mask=first + c.thread_id() < y.shape[0])

    assert twins(kernel).shape["N"] % 64 != 0


def test_tail_chunk_takes_its_last_gate_from_a_row_that_it_did_not_load(twins):
    @cake.kernel(warps=2, grid=lambda N: c.cdiv(N, 64))
    def kernel(x: In[f32, "N"], y: Out[f32, "N"], *, faulty):
        gates = c.smem(f32, 64)
        first, N = 64 * c.cta_id(), x.shape[0]
        i = first + c.thread_id()
        if i < N:
            gates[c.thread_id()] = x[i]
        c.sync_cta()
        last = 63 if faulty else c.minimum(63, N - 1 - first)
        c.store(y, gates[last], at=i, mask=i < N)  # <- uninitialized-read

    twins(kernel)


def test_flat_offset_passes_32_bits(twins):
    @cake.kernel(warps=1, grid=lambda B: B)
    def kernel(x: In[f32, "N"], y: Out[f32, "B"], *, faulty):
        c.size("B", max=2**20 if faulty else 2**14)
        start = c.cta_id() * 2**16  # <- index-overflow
        with c.elect():
            y[c.cta_id()] = c.load(x, at=start, mask=start < x.shape[0])

    twins(kernel)


def test_offsets_of_several_dimensions_cannot_overflow(passes):
    @cake.kernel(warps=1, grid=lambda B: B)
    def kernel(x: In[f32, "B", 2**16], y: Out[f32, "B"]):
        with c.elect():
            y[c.cta_id()] = x[c.cta_id(), 2**16 - 1]

    assert "%c65536_i64" in cake.emit(kernel, "derived")
    passes(kernel)


def test_offset_is_widened_only_after_the_product(twins):
    @cake.kernel(warps=1)
    def kernel(x: In[f32, "M", "N"], y: Out[f32, 1], *, faulty):
        M, N = x.shape
        count = (M * N).to(i64) if faulty else M.to(i64) * N.to(i64)  # <- index-overflow
        with c.elect():
            y[0] = x[((count - 1) // N.to(i64)).to(i32), 0]

    twins(kernel)


def test_constant_batch_too_large_for_the_grids_y(twins):
    @cake.kernel(warps=1)
    def kernel(*, faulty):
        c.grid(1, 65536 if faulty else 65535)  # <- launch-limit

    twins(kernel)


def test_symbolic_batch_too_large_for_the_grids_y_is_refused_at_the_launch():
    @cake.kernel(warps=1, grid=lambda B: (1, B))
    def kernel(x: In[i8, "B"]):
        pass

    with pytest.raises(cake.UsageError, match="65535"):
        cake.simulate(kernel, np.zeros(65536, np.int8))
    assert cake.simulate(kernel, np.zeros(3, np.int8)).verdict == "pass"


def test_vector_load_is_masked_by_its_first_element_only(twins):
    @cake.kernel(warps=1, grid=lambda N: c.cdiv(N, 128))
    def kernel(x: In[f32, "N"], *, faulty):
        N = c.size("N", multiple_of=2 if faulty else 4)
        i = 128 * c.cta_id() + 4 * c.lane_id()
        c.load(x, at=i, width=4, mask=i < N)  # <- out-of-bounds

    twins(kernel)


def test_vector_load_from_rows_of_any_length(twins):
    @cake.kernel(warps=1, grid=lambda M: M)
    def kernel(x: In[f32, "M", "N"], *, faulty):
        c.size("N", min=4, multiple_of=1 if faulty else 4)
        c.load(x, at=(c.cta_id(), 0), width=4)  # <- misaligned

    twins(kernel)


def test_gather_through_indices_of_no_declared_range(twins):
    @cake.kernel(warps=1)
    def kernel(x: In[f32, "N"], pages: In[i32, 32], y: Out[f32, 32], *, faulty):
        c.precondition(pages, min=0, max=x.shape[0] - (0 if faulty else 1))
        y[c.lane_id()] = x[pages[c.lane_id()]]  # <- out-of-bounds

    twins(kernel)


def test_buffer_has_fewer_stages_than_its_pipeline(twins):
    @cake.kernel(warps=1)
    def kernel(x: In[f32, "N"], *, faulty):
        tiles = c.smem(f32, 32, stages=3 if faulty else 4)
        ring = c.pipeline(4, producer="cta", consumer="cta")
        for _ in range(0, x.shape[0], 32):
            slot = ring.acquire()
            tiles[slot, c.lane_id()] = 0.0  # <- out-of-bounds
            slot.commit()
            ring.wait().release()

    twins(kernel)


def test_buffer_overflows_only_for_long_rows(twins):
    @cake.kernel(warps=4)
    def kernel(x: In[f32, "N"], *, faulty):
        N = c.size("N", max=8192 if faulty else 4096)
        row = c.smem(f32, 4096)
        for i in range(c.thread_id(), N, 128):
            row[i] = x[i]  # <- out-of-bounds

    twins(kernel)


def test_grid_rounds_down_and_leaves_the_tail_unwritten(twins):
    @cake.kernel(warps=1)
    def kernel(y: Out[f32, "N"], *, faulty):
        N = c.size("N", min=32)
        c.grid(N // 32 if faulty else c.cdiv(N, 32))
        i = 32 * c.cta_id() + c.lane_id()
        c.store(y, 0.0, at=i, mask=i < N)  # <- unwritten-output

    twins(kernel)


def test_launch_accumulates_into_a_workspace_that_nothing_filled(twins):
    @cake.kernel(warps=1)
    def add(total: InOut[f32, 1]):
        c.atomic_add(total, 1.0, at=0)  # <- uninitialized-read

    @cake.kernel(warps=1)
    def publish(total: In[f32, 1], y: Out[f32, 32]):
        y[c.lane_id()] = total[0]

    @cake.program
    def program(y: Out[f32, 32], *, faulty):
        total = c.workspace(f32, 1)
        if not faulty:
            c.fill(total, 0)
        add(total)
        publish(total, y)

    twins(program)


def test_divisor_is_zero_for_small_sizes(twins):
    @cake.kernel(warps=1)
    def kernel(x: In[f32, "N"], y: Out[f32, 32], *, faulty):
        groups = x.shape[0] // 8 if faulty else c.cdiv(x.shape[0], 8)
        y[c.lane_id()] = x[c.lane_id() % groups]  # <- division-by-zero

    twins(kernel)
