"""Views with a wrong offset, and the correct kernels that also leave data unread."""

import cake
import cake.lang as c
from cake.lang import In, Out, bf16, f32, i32


def test_one_step_of_an_unrolled_loop_reads_the_columns_of_another(twins):
    @cake.kernel(warps=1)
    def kernel(x: In[f32, "N", 128], y: Out[f32, "N", 32], *, faulty):
        row = c.smem(f32, 128)
        for n in range(x.shape[0]):
            piece = c.load(x, at=(n, 4 * c.lane_id()), width=4)
            c.store(row, piece, at=4 * c.lane_id())  # <- unread-data
            c.sync_warp()
            starts = (0, 32, 32 if faulty else 64, 96)
            y[n, c.lane_id()] = sum([row[start + c.lane_id()] for start in starts])
            c.sync_warp()

    assert "128 of the 512 bytes" in twins(kernel).message


def test_only_the_first_trip_has_the_wrong_offset(twins):
    @cake.kernel()
    def kernel(a: In[bf16, 128, "K"], b: In[bf16, 64, 64], y: Out[f32, 128, 64], *, faulty):
        K = c.size("K", multiple_of=64)
        a_tiles = c.smem(bf16, 128, 64, swizzle=128, stages=2)
        b_tiles = c.smem(bf16, 64, 64, swizzle=128, stages=2)
        ring = c.pipeline(2, producer="load", consumer="math")
        with c.role("load", warps=1):
            for k in range(0, K, 64):
                slot = ring.acquire()
                c.tma_load(a_tiles[slot], a, at=(0, k), signal=slot)
                c.tma_load(b_tiles[slot], b, at=(0, 0), signal=slot)
                slot.commit()
        with c.role("math", warps=4, instances=2) as me:
            slot = ring.wait()
            rows = a_tiles[slot].rows(0 if faulty else 64 * me.index, 64)
            sums = c.wgmma(rows, b_tiles[slot].T).wait()  # <- unread-data
            slot.release()
            for _ in range(64, K, 64):
                slot = ring.wait()
                rows = a_tiles[slot].rows(64 * me.index, 64)
                sums = c.wgmma(rows, b_tiles[slot].T, into=sums).wait()
                slot.release()
            c.store_fragment(y, sums, at=(64 * me.index, 0))

    assert "8192 of its bytes" in twins(kernel).message


def test_the_trip_may_choose_the_stage(twins):
    @cake.kernel(warps=1)
    def kernel(a: In[bf16, 16, "K"], b: In[bf16, 16, "K"], y: Out[f32, 16, 16], *, faulty):
        a_tiles, b_tiles = (c.smem(bf16, 16, 32, swizzle=64, stages=3) for _ in range(2))
        sums = c.fragment(0.0, f32, 16, 16, "mma_acc")
        for n in range(c.size("K", multiple_of=32) // 32):
            c.async_load(a_tiles[n % 3], a, at=(0, 32 * n))  # <- unread-data
            c.async_load(b_tiles[n % 3], b, at=(0, 32 * n))
            c.async_commit()
            c.async_wait()
            c.sync_warp()
            for k in (0, 16):
                left = c.ldmatrix(a_tiles[n % 3].columns(0 if faulty else k, 16), "mma_a")
                sums = c.mma(left, c.ldmatrix(b_tiles[n % 3].columns(k, 16).T, "mma_b"), into=sums)
        c.store_fragment(y, sums, at=(0, 0))

    assert "512 of the 1024 bytes" in twins(kernel).message


def test_a_size_may_choose_the_row_of_a_stage(passes):
    @cake.kernel(warps=1)
    def kernel(x: In[f32, 64, 32], y: Out[f32, "N", 32]):
        rows = c.smem(f32, 64, 32, stages=2)
        for n in range(y.shape[0]):
            for row in range(64):
                rows[n % 2, row, c.lane_id()] = x[row, c.lane_id()]
            y[n, c.lane_id()] = rows[n % 2, n % 64, c.lane_id()]

    passes(kernel)


def load_row(row, x, at, landed):
    c.tma_load(row, x, at=at, signal=landed)
    landed.arrive()
    landed.wait()


def test_code_for_a_tail_may_read_half_a_tile(passes):
    @cake.kernel(warps=1)
    def kernel(x: In[f32, "N", 64], y: Out[f32, 32]):
        row, landed, lane = c.smem(f32, 1, 64), c.mbarrier("cta"), c.lane_id()
        total = 0.0
        for n in range(x.shape[0] - 1):
            load_row(row, x, (n, 0), landed)
            total += row[0, lane] + row[0, lane + 32]
            c.fence_proxy()
            c.sync_warp()
        load_row(row, x, (x.shape[0] - 1, 0), landed)
        y[lane] = total + row[0, lane]

    passes(kernel)
    passes(kernel, shape={"N": 1})


def test_data_may_choose_the_entries_of_a_table(passes):
    @cake.kernel(warps=1)
    def kernel(x: In[f32, 1, 256], index: In[i32, 32], y: Out[f32, 32]):
        c.precondition(index, min=0, max=255)
        table, landed = c.smem(f32, 1, 256), c.mbarrier("cta")
        load_row(table, x, (0, 0), landed)
        y[c.lane_id()] = table[0, index[c.lane_id()]]

    passes(kernel)


def test_a_size_may_choose_how_much_is_read(passes):
    @cake.kernel(warps=1)
    def kernel(x: In[f32, 1, 256], y: Out[f32, 32], N: i32, *, style):
        c.size("N", max=256)
        row, landed = c.smem(f32, 1, 256), c.mbarrier("cta")
        load_row(row, x, (0, 0), landed)
        total, at = 0.0, 0
        if style == "counter":
            for n in range(N):
                total += row[0, n]
        elif style == "carried":
            for _ in range(N):
                total += row[0, at]
                at += 1
        else:
            for n in range(256):
                if n < N:
                    total += row[0, n]
        y[c.lane_id()] = total

    for style in "counter", "carried", "branch":
        passes(kernel, style=style)
        passes(kernel, style=style, shape={"N": 3})


def test_padding_and_the_rest_of_a_piece_need_no_reader(passes):
    @cake.kernel(warps=1)
    def kernel(x: In[f32, 1, 32], y: Out[f32, 32]):
        lane, landed = c.lane_id(), c.mbarrier("cta")
        zeros, clipped, piece = c.smem(f32, 64), c.smem(f32, 1, 64), c.smem(f32, 1, 4)
        zeros[lane], zeros[lane + 32] = x[0, lane], 0.0
        c.tma_load(piece, x, at=(0, 0), signal=landed)
        load_row(clipped, x, (0, 0), landed)
        y[lane] = zeros[lane] + clipped[0, lane] + piece[0, 2]

    passes(kernel)


def test_an_alias_may_read_the_rest(passes):
    @cake.kernel(warps=1)
    def kernel(x: In[f32, 1, 64], y: Out[f32, 32]):
        row, landed = c.smem(f32, 1, 64), c.mbarrier("cta")
        other = c.alias(row, f32, 1, 64)
        load_row(row, x, (0, 0), landed)
        y[c.lane_id()] = row[0, c.lane_id()] + other[0, c.lane_id() + 32]

    passes(kernel)
