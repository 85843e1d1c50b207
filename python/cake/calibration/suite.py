"""What is measured: each microbenchmark with its settings, swept over one of them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from cake.calibration.kernels import arithmetic, memory, shared, synchronization, tensor
from cake.lang import Definition

MB = 1 << 20


@dataclass(frozen=True)
class Sweep:
    """`settings` are compile-time parameters, sizes and scalars; `over` names one more of those."""

    kernel: Definition
    settings: Mapping[str, Any]
    over: str
    at: Sequence[int]

    def points(self) -> list[dict[str, Any]]:
        return [{**self.settings, self.over: value} for value in self.at]


def _sweep(kernel: Definition, **settings: Any) -> Sweep:
    """The one setting that is a list is swept."""
    (over,) = (name for name, value in settings.items() if isinstance(value, list))
    at = settings.pop(over)
    return Sweep(kernel, settings, over, at)


def _arithmetic() -> Iterator[Sweep]:
    for op in arithmetic.OPERATORS:
        for count, warps in (1, 1), (8, 1), (8, 16):
            yield _sweep(arithmetic.chains, op=op, count=count, warps=warps, C=1, trips=[10, 110])
    for operations in 256, 2048:
        yield _sweep(
            arithmetic.chains, count=8, operations=operations, warps=1, C=1, trips=[0, 1, 2, 12]
        )
    yield _sweep(arithmetic.branches, trips=[100, 2100])


def _shared() -> Iterator[Sweep]:
    for kernel in shared.shared_loads, shared.shared_stores:
        for width, strides in (1, (1, 2, 8, 32)), (2, (1, 2)), (4, (1, 2, 8)):
            for stride in strides:
                yield _sweep(kernel, width=width, stride=stride, C=1, trips=[10, 110])
    for width in 1, 2, 4:
        yield _sweep(shared.shared_loads, width=width, stride=0, C=1, trips=[10, 110])
    yield _sweep(shared.shared_chase, C=1, trips=[10, 210])
    for stores in False, True:
        for swizzle in 128, 0:
            yield _sweep(shared.matrices, stores=stores, swizzle=swizzle, C=1, trips=[10, 110])


def _synchronization(sms: int) -> Iterator[Sweep]:
    kernels, trips = synchronization, [10, 110]
    for warps, cluster in (4, 1), (8, 1), (16, 1), (32, 1), (4, 2):
        yield _sweep(kernels.barriers, warps=warps, cluster=cluster, trips=[0, *trips])
    for named in False, True:
        for warps in 1, 4:
            yield _sweep(kernels.ping_pong, named=named, warps=warps, trips=trips)
    yield _sweep(kernels.remote_ping_pong, trips=trips)
    yield _sweep(kernels.ready_waits, trips=trips)
    for stages in 1, 8:
        yield _sweep(kernels.empty_ring, stages=stages, trips=[0, 100, 1100])
    for stores in False, True:
        yield _sweep(kernels.fences, stores=stores, trips=trips)
    for ctas in 1, 16 * sms:
        yield _sweep(kernels.atomics, C=ctas, trips=trips)


def _launches(sms: int) -> Iterator[Sweep]:
    kernels = synchronization
    for warps, kilobytes in (1, 0), (4, 0), (8, 0), (32, 0), (4, 100), (4, 200), (12, 200):
        for trips in 0, 32:
            grids = [1, sms, 16 * sms, 64 * sms, 256 * sms]
            yield _sweep(kernels.brief, warps=warps, kilobytes=kilobytes, trips=trips, C=grids)
    grids = [1, sms // 2, 8 * sms, 32 * sms]
    yield _sweep(kernels.brief, warps=4, kilobytes=200, cluster=2, trips=0, C=grids)
    for fills in False, True:
        for trips in 0, 200:
            yield _sweep(kernels.launches, fills=fills, trips=trips, count=[1, 2, 4])


def _tensor(sms: int) -> Iterator[Sweep]:
    products, trips = tensor.products, [20, 220]
    fp8 = {"dtype": "f8e4m3", "row": 128}
    for a in "shared", "registers":
        for n in 8, 32, 64, 128, 256:
            # Two of the widest accumulators leave no registers for operands.
            for teams in (1,) if (n, a) == (256, "registers") else (1, 2):
                yield _sweep(products, n=n, a=a, teams=teams, C=1, trips=trips)
        for n, steps in (8, 1), (64, 4), (128, 1), (128, 4), (256, 4):
            yield _sweep(products, n=n, steps=steps, a=a, teams=1, wait=True, C=1, trips=trips)
    yield _sweep(products, n=128, b="n_major", C=1, trips=trips)
    for n in 64, 256:
        yield _sweep(products, **fp8, n=n, C=1, trips=trips)
    for steps in 4, 16:
        yield _sweep(tensor.queued_products, steps=steps, C=1, trips=[10, 60])
    for op in "fma", "add", "min_max", "fma_max", "exp2", "load":
        for count in 1, 200:
            yield _sweep(tensor.crowded_products, op=op, C=1, trips=count, rounds=[0, 25, 100, 400])

    # On all multiprocessors, the power that the products draw sets the clock.
    long = [10, 30, 100, 300, 1000, 3000]
    for zeros in False, True:
        yield _sweep(products, zeros=zeros, C=sms, trips=long)
        yield _sweep(products, **fp8, zeros=zeros, C=sms, trips=long)
        for pause in 170, 256:
            yield _sweep(products, teams=1, pause=pause, zeros=zeros, C=sms, trips=long[:-1])
        for op in "fma_max", "load":
            crowd = {"op": op, "zeros": zeros, "C": sms, "trips": 400}
            yield _sweep(tensor.crowded_products, **crowd, rounds=[0, 100, 200])
        for rows in 128, 256:
            yield _sweep(tensor.fed_products, rows=rows, T=256, zeros=zeros, C=sms, trips=long)
    for a in "shared", "registers":
        yield _sweep(products, n=128, a=a, teams=2, C=sms, trips=long[:-1])
    yield _sweep(products, C=sms // 2, trips=long[:-1])

    for m, n, warps in (16, 8, 1), (64, 64, 1), (64, 64, 4), (64, 64, 8):
        yield _sweep(tensor.warp_products, m=m, n=n, warps=warps, C=1, trips=trips)
    yield _sweep(tensor.warp_products, m=64, n=64, warps=8, C=sms, trips=[20, 100, 400])


def _latencies() -> Iterator[Sweep]:
    yield _sweep(memory.chase, pitch=32, passes=1, T=[1, 2, 64, 512])
    yield _sweep(memory.chase, pitch=1056, passes=1, T=[64, 512])
    # Each step is on another page.
    yield _sweep(memory.chase, pitch=MB // 2, passes=1, T=[16, 128])
    yield _sweep(memory.chase, pitch=32, T=64, passes=[2, 34])
    yield _sweep(memory.chase, pitch=32, T=4096, passes=[2, 3])


def _streams(sms: int) -> Iterator[Sweep]:
    def stream(reads: int, writes: int, **settings: Any) -> Sweep:
        usual = {"depth": max(reads, writes), "width": 4, "pitch": 4, "passes": 1, "turn": 0}
        return _sweep(memory.stream, reads=reads, writes=writes, **(usual | settings))

    # A tile of depth 4 is 16 KB, so these grids move 16 KB to 512 MB each way.
    for reads, writes in (4, 0), (0, 4), (4, 4), (4, 2), (4, 1), (1, 4):
        yield stream(reads, writes, T=1, C=[1, *(64 << n for n in range(10))])
    for reads, writes in (4, 0), (0, 4), (4, 4):
        for ctas in 1, sms // 8, sms // 2, sms, 2 * sms, 4 * sms, 8 * sms:
            yield stream(reads, writes, C=ctas, T=[min(n // ctas, n // 64) for n in (8192, 24576)])
    for depth, width in (1, 1), (1, 4), (4, 1), (8, 4):
        for ctas in 1, sms, 4 * sms, 8 * sms:
            most = min(512 * MB // (ctas * depth * width * 1024), 256)
            yield stream(depth, 0, width=width, pitch=width, C=ctas, T=[most // 4, most])
    # From L2, until the working set outgrows it; and from L1.
    for tiles in 1, 2, 3, 4, 5, 6, 8, 12:
        yield stream(4, 0, C=4 * sms, T=tiles, turn=37, passes=[4, 16])
        yield stream(0, 4, C=4 * sms, T=tiles, passes=[4, 16])
    yield stream(4, 4, C=4 * sms, T=1, turn=37, passes=[4, 16])
    yield stream(8, 0, C=1, T=64, passes=[2, 6])
    yield stream(0, 4, C=1, T=128, passes=[2, 6])
    # Lanes that touch parts of sectors and of lines: in DRAM, in L2 and in L1.
    for width, pitch in (1, 2), (1, 8), (1, 16), (1, 32), (4, 8), (4, 32):
        lanes: dict[str, Any] = {"width": width, "pitch": pitch}
        for reads, writes in (4, 0), (0, 4):
            yield stream(reads, writes, **lanes, T=1, C=[32768 // pitch, 131072 // pitch])
            tiles = 32 // pitch
            yield stream(reads, writes, **lanes, C=sms, T=tiles, turn=37, passes=[8, 24])
        yield stream(4, 0, **lanes, C=1, T=1, passes=[8, 108])


def _copies(sms: int) -> Iterator[Sweep]:
    def rings(kernel: Definition, grids: Sequence[int], **settings: Any) -> Iterator[Sweep]:
        """From DRAM, and from 8 MB in L2."""
        size = 2 * settings["rows"] * settings.get("pitch", 64)
        for ctas in grids:
            most = min(512 * MB // (size * ctas), max(4 * MB // size, 4), 400)
            yield _sweep(kernel, **settings, C=ctas, passes=1, turn=0, T=[most // 4, most])
            tiles = max(min(8 * MB // (size * ctas), 64), 1)
            passes = [4, 4 + max(min(4 * MB // (size * tiles), 200 // tiles), 2)]
            yield _sweep(kernel, **settings, C=ctas, T=tiles, turn=38, passes=passes)

    def loads(grids: Sequence[int], **settings: Any) -> Iterator[Sweep]:
        return rings(memory.tma_loads, grids, **({"share": 1, "period": max(grids)} | settings))

    for rows in 8, 32, 64, 128, 256:
        yield from loads([1, sms], rows=rows, stages=1)
    for rows, stages in (128, 2), (128, 3), (128, 4), (128, 8), (64, 3), (32, 8), (256, 6):
        yield from loads([1, sms // 2, sms], rows=rows, stages=stages)
    yield from loads([1], rows=64, boxes=8, stages=16)
    yield from loads([1], rows=8, stages=32)
    yield from loads([1], rows=128, boxes=16, stages=8)
    for columns in 8, 16, 32:
        yield from loads([1], rows=256, columns=columns, pitch=columns, stages=12)
    yield from loads([sms], rows=128, pitch=1024, stages=8)
    for share, cluster in (2, 1), (4, 1), (12, 1), (sms, 1), (2, 2), (12, 2):
        yield from loads([sms], rows=128, stages=8, share=share, cluster=cluster)
    # CTAs that read the same tiles are far apart, as those of one column of a matrix product are.
    for period in 4, 16, sms // 2:
        for stages in 1, 2, 8:
            yield from loads([sms], rows=128, stages=stages, period=period)
    yield from loads([2], rows=128, stages=1, share=2, cluster=2)
    alone: dict[str, Any] = {"C": 1, "passes": 1, "turn": 0, "share": 1, "period": 1}
    yield _sweep(memory.tma_loads, rows=8, stages=1, **alone, T=[1, 2])
    for rows, stages in (16, 1), (128, 1), (128, 4):
        yield from rings(memory.async_stream, [1, sms], rows=rows, stages=stages)

    stores = memory.tma_stores
    for rows, read in (8, True), (8, False), (128, True):
        yield _sweep(stores, rows=rows, pending=0, read=read, C=1, passes=1, T=[1, 16, 128])
    for kind in {"rows": 128}, {"rows": 64, "dtype": "f32", "add": True}:
        yield _sweep(stores, **kind, C=1, passes=1, T=[16, 128])
        yield _sweep(stores, **kind, C=sms, passes=1, T=[1, 4, 64, 192])
        yield _sweep(stores, **kind, C=sms, T=4, passes=[4, 24])


def sweeps(sms: int) -> list[Sweep]:
    """For a GPU of `sms` multiprocessors."""
    return [
        *_arithmetic(),
        *_shared(),
        *_synchronization(sms),
        *_launches(sms),
        *_tensor(sms),
        *_latencies(),
        *_streams(sms),
        *_copies(sms),
    ]
