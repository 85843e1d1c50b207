"""The mean of each cluster's points. A cluster without any keeps its centroid.

Adding each point to its cluster's sum would take an atomic for every element. So `add_up` sorts
a chunk of points by label, in shared memory. Its threads then walk equal stretches of that order, 8
columns each, and send a sum on only where the label changes. However uneven the clusters are, the
work stays even, and each point is read once. The sums arrive in no fixed order.
"""

from operator import add

from ranking import within

import cake
from cake.lang import (
    DType,
    In,
    InOut,
    Out,
    align,
    atomic_add,
    atomic_exchange,
    bf16,
    cdiv,
    cta_id,
    dependency_wait,
    f32,
    grid,
    grid_size,
    i32,
    lane_id,
    launch_dependents,
    load,
    maximum,
    minimum,
    require,
    resident_ctas,
    shuffle_up,
    size,
    smem,
    store,
    sync_cta,
    thread_id,
    vector,
    warp_id,
    warp_reduce,
    where,
    workspace,
)

WARPS, THREADS = 16, 512
# An entry of the order holds a label, above a point's number within the chunk.
CHUNK_BITS = 13
CHUNK = 2**CHUNK_BITS
# The sort is by the low bits of a label. Labels that share them only cost more atomics.
BUCKETS = 2 * THREADS
# A thread asks for this many points before it adds the first.
AHEAD = 4


def domain():
    B, N, K = size("B", max=65535), size("N", max=2**24), size("K", max=2**17)
    return B, N, K, size("D", min=8, max=512, multiple_of=8)


def row_length(D):
    """A row of sums has whole blocks of 64 columns, and then the count."""
    return cdiv(D, 64) * 64 + 8


def column_of(piece, j):
    """Where a piece has its j-th sum. Each block is transposed, so that atomics coalesce."""
    return piece // 8 * 64 + 8 * j + piece % 8


def running_sum(value, scratch):
    """The sum of the values of all earlier threads."""
    total = value
    for distance in (1, 2, 4, 8, 16):
        total += where(lane_id() >= distance, shuffle_up(total, distance), 0)
    store(scratch, total, at=warp_id(), mask=lane_id() == 31)
    sync_cta()
    return total - value + warp_reduce(add, load(scratch, at=lane_id(), mask=lane_id() < warp_id()))


def sort_by_label(labels, batch, first, count, K):
    """A counting sort. A label outside 0 to K - 1 becomes K."""
    order, starts, scratch = smem(i32, CHUNK), smem(i32, BUCKETS), smem(i32, WARPS)

    def labelled():
        for top in range(thread_id(), count, AHEAD * THREADS):
            numbers = [top + i * THREADS for i in range(AHEAD)]
            found = [load(labels, at=(batch, first + n), mask=n < count) for n in numbers]
            for n, label in zip(numbers, found, strict=True):
                if n < count:
                    yield n, minimum(label, K, unsigned=True)

    mine = 2 * thread_id()
    store(starts, vector([i32(0)] * 2), at=mine)
    for n in range(thread_id(), count, THREADS):
        order[n] = 0
    sync_cta()
    dependency_wait()
    for _, label in labelled():
        atomic_add(starts, 1, at=label % BUCKETS)
    sync_cta()
    sizes = load(starts, at=mine, width=2)
    start = running_sum(sizes[0] + sizes[1], scratch)
    store(starts, vector([start, start + sizes[0]]), at=mine)
    sync_cta()
    for n, label in labelled():
        place = atomic_add(starts, 1, at=label % BUCKETS)
        atomic_exchange(order, label << CHUNK_BITS | n, at=within(place, count))
    sync_cta()
    return order


@cake.kernel(target="sm_90a", warps=WARPS, occupancy=2)
def add_up(
    x: In["dtype", "B", "N", "D"],
    labels: In[i32, "B", "N", align(4)],
    sums: InOut[f32, "B", "K", "row"],
    *,
    dtype,
):
    B, N, K, D = domain()
    require(size("row", max=520) == row_length(D), "a row holds the sums and the count")
    # Whole waves of CTAs, if each can have 64 points.
    wave = maximum(resident_ctas() // B, 1)
    grid(minimum(cdiv(cdiv(N, CHUNK), wave) * wave, cdiv(N, 64)), B)
    share, spare = divmod(N, grid_size(0))
    first, batch = cta_id(0) * share + minimum(cta_id(0), spare), cta_id(1)
    count = maximum(minimum(minimum(share + where(cta_id(0) < spare, 1, 0), N - first), CHUNK), 0)
    launch_dependents()
    order = sort_by_label(labels, batch, first, count, K)

    pieces = D // 8
    team, piece = divmod(thread_id(), pieces)
    length = cdiv(count, THREADS // pieces)
    end = minimum((team + 1) * length, count)
    zeros = vector([f32(0)] * 8)
    label, total, members = K, zeros, f32(0)

    def send(label, total, members):
        if label < K:
            row = (batch, within(label, K))
            for j, value in enumerate(total):
                atomic_add(sums, value, at=(*row, column_of(piece, j)))
            if piece == 0:
                atomic_add(sums, members, at=(*row, row_length(D) - 8))

    for top in range(team * length, end, AHEAD):
        entries = [order[minimum(top + i, end - 1)] for i in range(AHEAD)]
        rows = [within(first + entry % CHUNK, N) for entry in entries]
        held = [load(x, at=(batch, row, 8 * piece), width=8, cache="no_allocate") for row in rows]
        for i, (entry, values) in enumerate(zip(entries, held, strict=True)):
            if (following := where(top + i < end, entry >> CHUNK_BITS, K)) != label:
                send(label, total, members)
                label, total, members = following, zeros, f32(0)
            total, members = total + values.to(f32), members + 1.0
    send(label, total, members)


@cake.kernel(target="sm_90a", warps=8)
def divide_sums(
    sums: In[f32, "B", "K", "row"],
    c: In["dtype", "B", "K", "D"],
    means: Out["dtype", "B", "K", "D"],
    *,
    dtype,
):
    B, K, D = size("B", max=65535), size("K", max=2**17), size("D", min=8, max=512, multiple_of=8)
    require(size("row", max=520) == row_length(D), "a row holds the sums and the count")
    pieces, batch = D // 8, cta_id(1)
    grid(cdiv(K * pieces, 256), B)
    label, piece = divmod(256 * cta_id(0) + thread_id(), pieces)
    dependency_wait()
    if label < K:
        at = (batch, label, 8 * piece)
        old, members = load(c, at=at, width=8), sums[batch, label, row_length(D) - 8]
        total = vector([sums[batch, label, column_of(piece, j)] for j in range(8)])
        store(means, where(members > 0.0, (total / members).to(dtype), old), at=at)


@cake.kernel(target="sm_90a", warps=8)
def clear(sums: Out[f32, "B", "K", "row"]):
    """In a CUDA graph, a `fill` would cost several microseconds more."""
    K, quads = size("K", max=2**17), size("row", max=520, multiple_of=4) // 4
    grid(cdiv(K * quads, 256), size("B", max=65535))
    launch_dependents()
    label, quad = divmod(256 * cta_id(0) + thread_id(), quads)
    store(sums, vector([f32(0)] * 4), at=(cta_id(1), label, 4 * quad), mask=label < K)


def empty_sums():
    B, _, K, D = domain()
    sums = workspace(f32, B, K, row_length(D))
    clear(sums)
    return sums


def update(x, labels, c, means, sums):
    add_up(x, labels, sums, dtype=x.dtype)
    divide_sums(sums, c, means, dtype=x.dtype)


@cake.program(target="sm_90a")
def kmeans_update(
    x: In["dtype", "B", "N", "D"],
    labels: In[i32, "B", "N", align(4)],
    c: In["dtype", "B", "K", "D"],
    means: Out["dtype", "B", "K", "D"],
    *,
    dtype: DType = bf16,
):
    update(x, labels, c, means, empty_sums())
