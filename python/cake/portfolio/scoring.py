"""Validates a dispatcher at every shape of its portfolio, and times it beside the baseline."""

import contextlib
import statistics
from collections.abc import Sequence
from concurrent.futures import Future, InvalidStateError
from typing import Any

from cake.compiler import Compiled, Source
from cake.errors import CakeError, CompileError, UsageError
from cake.harness.bench import Measurement
from cake.harness.contract import Baseline, format_entries, load_contract
from cake.harness.prepare import Build, make_instance
from cake.harness.problem import Instance
from cake.harness.results import Row, describe
from cake.harness.sweep import Variant, make_row
from cake.harness.worker import KernelFailure, progress
from cake.portfolio.declaration import digest
from cake.portfolio.files import Declared
from cake.portfolio.gpu import Gpu, warm_baseline
from cake.portfolio.journal import Journal
from cake.portfolio.pool import Steps
from cake.portfolio.shapes import Sample
from cake.portfolio.tuning import Session, compile_quietly

# After so many shapes in a row that cannot be measured, the rest are not tried.
_MOST_FAILURES = 3
# Baselines compile when no variant has to.
_WARMING_RANK = 1000


class Scoring:
    def __init__(self, declared: Declared, journal: Journal, session: Session, gpu: Gpu) -> None:
        self.declared, self.journal, self.session, self.gpu = declared, journal, session, gpu
        self._warming: dict[int, Future[None]] = {}

    def _instance(self, sample: Sample) -> Instance:
        return make_instance(self.declared.contract_path, sample.shape, {}, self.session.seed)

    def warm(self, positions: Sequence[int]) -> None:
        """Starts the baseline's compiling for these shapes."""
        contract = load_contract(self.declared.contract_path)
        for position in positions:
            instance = self._instance(self.declared.samples[position])
            is_library = isinstance(contract.baseline_for(instance.shape), Baseline)
            if is_library and position not in self._warming:
                call = warm_baseline, instance, self.gpu.lock
                self._warming[position] = self.session.pool.submit(_WARMING_RANK, *call)

    def cancel(self) -> None:
        for future in self._warming.values():
            future.cancel()

    def unseen(self) -> list[int]:
        """The shapes that no earlier sitting has measured, for any dispatcher."""
        samples, device = enumerate(self.declared.samples), self.session.device
        return [n for n, sample in samples if not self.journal.get("row", sample.shape, device)]

    def _measure(self, sample: Sample, key: str, program: Compiled, rounds: int) -> Row:
        instance, setting = self._instance(sample), None
        try:
            setting, measurement = self.gpu.score(instance, key, program, rounds)
        except (CompileError, KernelFailure) as error:
            measurement = Measurement([str(error)])
        variant = Variant(self.declared.kernel, {}, instance, Source(""))
        row = make_row(variant, self.session.device, Build(program, None), setting, measurement)
        # These speak of all the dispatcher's kernels, and not of those that ran.
        return {k: v for k, v in row.items() if k not in ("registers", "spill_bytes", "warnings")}

    def run(self, source: Source, rounds: int, rows: list[Row]) -> Steps[None]:
        """Adds to `rows` as it goes. Fails at its end if a shape could not be measured."""
        declared, device = self.declared, self.session.device
        build = self.session.pool.submit(0, compile_quietly, source)
        yield [build]
        program, dispatcher = build.result(), declared.dispatcher()
        key = digest([program.ptx, program.plan, rounds])
        left = []
        for position, sample in enumerate(declared.samples):
            known = self.journal.get("row", sample.shape, device)
            if known and known["dispatcher"] == key and known["row"]["correct"]:
                rows.append(known["row"])
            else:
                left.append(position)
        self.warm(left)
        progress(f"{declared.name}: measuring {len(left)} of {len(declared.samples)} shapes")
        failures: list[str] = []
        in_a_row = 0
        while left and in_a_row < _MOST_FAILURES:
            ready = (n for n in left if n not in self._warming or self._warming[n].done())
            if (position := next(ready, -1)) < 0:
                yield [_first_of([self._warming[n] for n in left])]
                continue
            left.remove(position)
            sample = declared.samples[position]
            try:
                row = self._measure(sample, key, program, rounds)
            except CakeError as error:
                failures.append(f"{format_entries(sample.shape)}: {error}")
                progress(f"{declared.name}: cannot measure {failures[-1]}")
                in_a_row += 1
                continue
            in_a_row, route = 0, dispatcher.route(sample.shape)
            row |= {"portfolio": declared.name, "held_out": sample.held_out, "kind": sample.kind}
            row |= {"variant": route.variant, "route": route.name}
            self.journal.put("row", sample.shape, device, value={"dispatcher": key, "row": row})
            rows.append(row)
            count = f"[{len(rows)}/{len(declared.samples)}]"
            progress(f"{declared.name}: {count} {format_entries(sample.shape)}: {describe(row)}")
            yield []
        if failures:
            missing = len(declared.samples) - len(rows)
            raise UsageError(f"{missing} shapes were not measured, the first at {failures[0]}")


def _first_of(futures: Sequence[Future[Any]]) -> Future[Any]:
    first: Future[Any] = Future()

    def finish(_: object) -> None:
        with contextlib.suppress(InvalidStateError):
            first.set_result(None)

    for future in futures:
        future.add_done_callback(finish)
    return first


def summarize(rows: Sequence[Row]) -> dict[str, Any]:
    """The geometric means of the speedups, and the worst shape."""

    def mean(chosen: Sequence[Row]) -> float | None:
        speedups = [row["speedup"] for row in chosen]
        return round(statistics.geometric_mean(speedups), 4) if chosen and all(speedups) else None

    worst = min((row for row in rows if row["speedup"]), key=lambda r: r["speedup"], default=None)
    return {
        "measured": len(rows),
        "correct": sum(row["correct"] for row in rows),
        "baseline": rows[0]["baseline"] if rows else None,
        "speedup": mean(rows),
        "held_out_speedup": mean([row for row in rows if row["held_out"]]),
        "round_speedup": mean([row for row in rows if row["kind"] in ("round", "corner")]),
        "worst_speedup": worst and worst["speedup"],
        "worst_shape": worst and worst["shape"],
    }
