"""Turns the microbenchmarks' times into constants. Each is a slope or an intercept of a sweep."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from cake.calibration.kernels.arithmetic import OPERATIONS
from cake.calibration.kernels.shared import ACCESSES
from cake.calibration.kernels.synchronization import REPEATS
from cake.compiler.calibrations import Calibration
from cake.errors import UsageError

Constants = dict[str, float]

# Two rates of the architecture anchor the clocks, which no op can read. A multiprocessor takes
# 16 exponentials a cycle, and 4096 operations on 16-bit matrices.
_EXP2_CYCLES, _COLUMN_CYCLES = 8, 0.5
# A tile of `stream` at a depth of 4, or of 128 rows of 64 halves.
_TILE_BYTES = 16384
# What `chase` and `shared_chase` spend on an address, in dependent instructions.
_GLOBAL_ADDRESS_STEPS, _SHARED_ADDRESS_STEPS = 3, 1
# The last of a tile's 128 lines comes this many times the mean delay after the mean line, if the
# delays are exponential.
_TAIL_STEPS = sum(1 / n for n in range(2, 129))


@dataclass(frozen=True)
class _Line:
    at: Sequence[int]
    ns: Sequence[int]

    @property
    def slope(self) -> float:
        return statistics.linear_regression(self.at, self.ns).slope

    @property
    def intercept(self) -> float:
        return statistics.linear_regression(self.at, self.ns).intercept

    def last(self, count: int) -> "_Line":
        return _Line(self.at[-count:], self.ns[-count:])


class _Times:
    def __init__(self, calibration: Calibration) -> None:
        self.sms: int = calibration["multiprocessors"]
        self._rows = calibration["measurements"]
        self.clock_ghz = (
            4 * OPERATIONS * _EXP2_CYCLES / self.line("chains", op="exp2", warps=16).slope
        )

    def rows(self, kernel: str, over: str | None = None, **settings: Any) -> list[dict[str, Any]]:
        return [
            row
            for row in self._rows
            if row["kernel"] == kernel
            and over in (None, row["over"])
            and all(row["settings"].get(name) == value for name, value in settings.items())
        ]

    def line(self, kernel: str, over: str | None = None, **settings: Any) -> _Line:
        """The first sweep with these settings. None stands for one that is left at its default."""
        if not (rows := self.rows(kernel, over, **settings)):
            raise UsageError(f"the calibration has no times of `{kernel}` with {settings}")
        return _Line(rows[0]["at"], rows[0]["ns"])

    def cycles(self, kernel: str, over: str | None = None, **settings: Any) -> float:
        return self.line(kernel, over, **settings).slope * self.clock_ghz

    def tile_ns(self, kernel: str, **settings: Any) -> float:
        """What a CTA takes for a tile that is in L2."""
        slope = self.line(kernel, "passes", **settings).slope
        return float(slope / self.rows(kernel, "passes", **settings)[0]["settings"]["T"])


def _launches(times: _Times) -> Constants:
    plain, filled = (times.line("launches", fills=fills, trips=0) for fills in (False, True))
    empty = times.line("barriers", warps=4, cluster=1).ns[0]
    # Long kernels, so that the next is always queued in time.
    long = times.line("launches", fills=False, trips=200)
    short, straight = (times.line("chains", operations=count) for count in (256, 2048))
    turnaround = times.cycles("brief", warps=4, kilobytes=200, trips=0, cluster=None)
    # Two CTAs of 32 warps fit a multiprocessor, and each takes a turnaround.
    crowded = 2 * times.cycles("brief", warps=32, trips=0)
    return {
        "launch_us": empty / 1e3,
        "launch_gap_us": max(long.slope - long.ns[0], 10) / 1e3,
        "fill_us": (filled.ns[0] - plain.ns[0]) / 1e3,
        "next_fill_us": max(filled.slope - plain.slope, 10) / 1e3,
        "cta_dispatch_ns": times.line("brief", warps=1, trips=0).last(3).slope,
        "cta_turnaround_cycles": turnaround * times.sms,
        "cta_warp_cycles": (crowded - turnaround) * times.sms / (32 - 4),
        "cold_fetch_ns": (straight.ns[1] - short.ns[1]) / (2048 - 256),
    }


def _pipes(times: _Times) -> Constants:
    def held(op: str) -> float:
        return times.cycles("chains", op=op, warps=16) / (4 * OPERATIONS)

    def latency(op: str) -> float:
        return times.cycles("chains", op=op, count=1) / OPERATIONS

    return {
        "clock_ghz": times.clock_ghz,
        "fma_cycles": held("add"),
        "alu_cycles": held("min_max") / 2,
        "imad_cycles": held("integer_multiply"),
        "mufu_cycles": _EXP2_CYCLES,
        "pack_cycles": held("narrow"),
        "convert_cycles": held("to_integer"),
        "to_float_cycles": held("to_float"),
        "divide_cycles": held("divide"),
        "integer_divide_cycles": held("integer_divide"),
        "shuffle_cycles": held("shuffle") / 4,
        "access_cycles": times.cycles("chains", op="shuffle", count=8, warps=1) / OPERATIONS,
        "alu_latency_cycles": latency("min_max") / 2,
        "mufu_latency_cycles": latency("exp2"),
        "divide_latency_cycles": latency("divide"),
        "shuffle_latency_cycles": latency("shuffle"),
        "branch_cycles": times.cycles("chains", op="add", count=8, warps=1) - OPERATIONS,
        "dependent_branch_cycles": times.cycles("branches"),
    }


def _shared(times: _Times, step_cycles: float) -> Constants:
    loaded = 16 * ACCESSES * 32 * 16
    chased = times.cycles("shared_chase") / ACCESSES
    return {
        "shared_bytes_per_cycle": loaded / times.cycles("shared_loads", width=4, stride=1),
        "shared_latency_cycles": chased - _SHARED_ADDRESS_STEPS * step_cycles,
        "barrier_cycles": times.cycles("barriers", warps=4, cluster=1) / REPEATS,
        "barrier_warp_cycles": (
            times.cycles("barriers", warps=32) - times.cycles("barriers", warps=4, cluster=1)
        )
        / (28 * REPEATS),
        "mbarrier_cycles": times.cycles("ping_pong", named=False, warps=1) / (2 * REPEATS),
        "mbarrier_ready_cycles": times.cycles("ready_waits") / REPEATS,
        "ring_slot_cycles": times.cycles("empty_ring", stages=8),
        "remote_mbarrier_cycles": times.cycles("remote_ping_pong") / 2,
        "cluster_barrier_cycles": times.cycles("barriers", cluster=2) / REPEATS,
        "fence_cycles": times.cycles("fences", stores=True) / REPEATS,
    }


def _tensor(times: _Times) -> Constants:
    def trip_ns(**settings: Any) -> float:
        return times.line("products", "trips", **({"C": times.sms} | settings)).slope

    # Two teams, four instructions and 256 columns.
    full = 2 * 4 * 256 * _COLUMN_CYCLES
    light_ghz = full / trip_ns(zeros=True, dtype=None, teams=None)
    half = [trip_ns(pause=256, zeros=zeros) for zeros in (True, False)]
    waited = trip_ns(C=1, n=128, steps=1, a="shared", wait=True) * light_ghz
    narrowest = trip_ns(C=1, n=8, a="registers", teams=2) * light_ghz
    mma_ns = times.line("warp_products", C=1, m=64, warps=8).slope / (2 * 4 * 32)
    # The crowd outlasts the products, so what they add to its time shows how far it got meanwhile.
    alone, crowded = (times.line("crowded_products", op="min_max", trips=n) for n in (1, 200))
    products_ns = crowded.ns[0] - alone.ns[0]
    overlap_ns = products_ns - (crowded.ns[-1] - alone.ns[-1])
    issued = overlap_ns / alone.slope * 2 * 2 * OPERATIONS
    alone, crowded = (times.line("crowded_products", op="exp2", trips=n) for n in (1, 200))
    exp2_overlap_ns = products_ns - (crowded.ns[-1] - alone.ns[-1])
    unblocked, blocked = (times.line("queued_products", steps=n).slope for n in (4, 16))
    return {
        "tensor_light_clock_ghz": light_ghz,
        "tensor_half_clock_ghz": light_ghz * half[0] / half[1],
        "tensor_clock_ghz": full / trip_ns(zeros=False, dtype=None, teams=None),
        "tensor_fed_clock_ghz": full / times.line("fed_products", rows=256, zeros=False).slope,
        "tensor_fp8_clock_ghz": full / trip_ns(zeros=False, dtype="f8e4m3"),
        "wgmma_column_cycles": _COLUMN_CYCLES,
        "wgmma_issue_share": 1 - issued / (products_ns * light_ghz),
        "wgmma_mufu_share": 1 - exp2_overlap_ns / products_ns,
        "wgmma_queue_length": 16 - (blocked - unblocked) * light_ghz / (128 * _COLUMN_CYCLES),
        "wgmma_min_cycles": narrowest / 8,
        "wgmma_latency_cycles": waited - 128 * _COLUMN_CYCLES,
        "mma_cycles": mma_ns * light_ghz,
        "mma_latency_cycles": times.line("warp_products", m=16).slope / 4 * light_ghz,
    }


def _bandwidths(times: _Times, launch_ns: float) -> Constants:
    def large(reads: int, writes: int) -> _Line:
        return times.line("stream", "C", reads=reads, writes=writes, pitch=4).last(3)

    def request_ns(reads: int, writes: int) -> float:
        """Each of a tile's 1024 words has a line to itself."""
        apart = times.tile_ns("stream", reads=reads, writes=writes, width=1, pitch=32, C=times.sms)
        return apart / (1024 * times.sms)

    wave, resident = times.sms * _TILE_BYTES, 4 * times.sms
    ring: dict[str, Any] = {"rows": 128, "stages": 8, "share": 1, "pitch": None, "boxes": None}
    reread = {
        tiles * resident * _TILE_BYTES: times.tile_ns("stream", writes=0, C=resident, T=tiles)
        for row in times.rows("stream", "passes", writes=0, C=resident)
        for tiles in [row["settings"]["T"]]
    }
    read, written, copied = large(4, 0), large(0, 4), large(4, 4)
    # Rings that just fill DRAM: the CTA that falls behind ends at the pace that it has alone.
    alone, together = (
        times.line("tma_loads", "T", rows=128, stages=3, C=ctas).slope for ctas in (1, times.sms)
    )
    one_ns = times.tile_ns("tma_loads", **ring, C=1)
    return {
        "dram_read_gbs": _TILE_BYTES / read.slope,
        "dram_write_gbs": _TILE_BYTES / written.slope,
        "dram_copy_gbs": 2 * _TILE_BYTES / copied.slope,
        "dram_lag_share": max((together - read.slope * times.sms) / alone, 0.001),
        "l2_dirty_bytes": max((launch_ns - copied.intercept) / copied.slope, 1) * 2 * _TILE_BYTES,
        "l2_reuse_bytes": max(n for n, ns in reread.items() if ns < 1.15 * min(reread.values())),
        "l2_read_gbs": wave / times.tile_ns("tma_loads", **ring, C=times.sms),
        "l2_half_read_gbs": wave / 2 / times.tile_ns("tma_loads", **ring, C=times.sms // 2),
        "l2_half_write_gbs": wave / 2 / times.line("stream", reads=0, C=times.sms // 2).slope,
        "l2_shared_read_gbs": wave / times.tile_ns("tma_loads", **ring | {"share": 12}),
        "l2_write_gbs": wave / times.tile_ns("tma_stores", add=None, C=times.sms),
        "l2_reduce_gbs": wave / times.tile_ns("tma_stores", add=True, C=times.sms),
        "l2_read_request_ns": request_ns(4, 0),
        "l2_write_request_ns": request_ns(0, 4),
        "sm_read_bytes_per_cycle": _TILE_BYTES / (one_ns * times.clock_ghz),
        "sm_write_bytes_per_cycle": _TILE_BYTES / times.cycles("tma_stores", pending=None, C=1),
    }


def _latencies(times: _Times, launch_ns: float, step_cycles: float) -> Constants:
    def chased(over: str, steps: int, **settings: Any) -> float:
        cycles = times.cycles("chase", over, pitch=32, **settings) / steps
        return cycles - _GLOBAL_ADDRESS_STEPS * step_cycles

    def box_cycles(**settings: Any) -> float:
        return times.tile_ns("tma_loads", C=1, **settings) * times.clock_ghz

    # One word in flight for each thread of a full GPU comes to about three quarters of the rate.
    loaded = times.cycles("stream", "T", depth=1, width=1, C=8 * times.sms)
    near, far = chased("passes", 4096, T=4096), chased("T", 1)
    cold_box = times.cycles("tma_loads", "T", C=1, rows=128, stages=1)
    return {
        "l1_latency_cycles": chased("passes", 64, T=64),
        "l2_latency_cycles": near,
        "dram_latency_cycles": far,
        "dram_loaded_latency_cycles": loaded,
        "dram_tail_cycles": (cold_box - box_cycles(rows=128, stages=1) - (far - near))
        / _TAIL_STEPS,
        "first_load_us": (times.line("chase", "T", pitch=32).ns[0] - launch_ns) / 1e3,
        "atomic_cycles": times.cycles("atomics", C=16 * times.sms) / (16 * times.sms),
        "atomic_latency_cycles": times.cycles("atomics", C=1),
        "tma_latency_cycles": box_cycles(rows=8, stages=1),
        "tma_issue_cycles": (box_cycles(boxes=8) - box_cycles(rows=8, stages=32)) / 7,
        "tma_row_cycles": box_cycles(columns=16) / 256,
        "tma_store_cycles": times.cycles("tma_stores", rows=8, read=True),
    }


def _constants(calibration: Calibration) -> Constants:
    times = _Times(calibration)
    found = _launches(times) | _pipes(times)
    launch_ns, step_cycles = 1e3 * found["launch_us"], found["alu_latency_cycles"]
    usable = calibration["usable_multiprocessors"]
    return {
        **found,
        **{f"cluster{size}_multiprocessors": count for size, count in usable.items()},
        **_shared(times, step_cycles),
        **_tensor(times),
        **_bandwidths(times, launch_ns),
        **_latencies(times, launch_ns, step_cycles),
    }


def fit(calibration: Calibration) -> Calibration:
    """`calibration`, with constants from its measurements."""
    try:
        constants = _constants(calibration)
    except ZeroDivisionError:
        raise UsageError("the calibration has times that do not grow with their work") from None
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        raise UsageError(
            f"the calibration's measurements are missing or malformed: {error!r}"
        ) from None
    for name, value in constants.items():
        if not 0 < value < math.inf:
            raise UsageError(f"the calibration's times give {value:g} for `{name}`")
    return calibration | {"constants": {name: float(f"{x:.4g}") for name, x in constants.items()}}
