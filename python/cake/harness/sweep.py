"""Measures many variants of kernels, and turns each measurement into a result row."""

import datetime
import hashlib
import statistics
import sys
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from cake import compiler
from cake.compiler import Source
from cake.errors import CakeError, CompileError, InternalError, UsageError
from cake.harness import bench, corpus, results
from cake.harness.bench import Measurement, Setting
from cake.harness.contract import format_entries, load_contract
from cake.harness.kernel import Kernel
from cake.harness.prepare import Build, build_all
from cake.harness.problem import Instance
from cake.harness.results import Row
from cake.harness.worker import KernelFailure, Worker, progress


@dataclass(frozen=True)
class Variant:
    kernel: Kernel
    settings: Mapping[str, Any]
    instance: Instance
    # Or why the front end gave no IR.
    source: Source | CakeError

    @property
    def workload(self) -> str:
        path = self.instance.contract_path
        named = path.name.endswith(corpus.CONTRACT_SUFFIX)
        return path.name.removesuffix(corpus.CONTRACT_SUFFIX) if named else self.kernel.name

    @property
    def in_corpus(self) -> bool:
        return any(self.kernel.path.resolve() in w.kernel_paths for w in corpus.workloads())

    def __str__(self) -> str:
        name = self.workload if self.in_corpus else str(self.kernel.path)
        return " ".join([name, *map(format_entries, (self.instance.shape, self.settings))]).strip()


def make_row(
    variant: Variant, device: str, build: Build | None, setting: Setting | None, m: Measurement
) -> Row:
    contract = load_contract(variant.instance.contract_path)
    baseline = contract.baseline_for(variant.instance.shape)
    row: Row = {
        "format": results.FORMAT,
        "workload": variant.workload,
        **({} if variant.in_corpus else {"kernel": str(variant.kernel.path)}),
        "shape": dict(variant.instance.shape),
        **({"settings": dict(variant.settings)} if variant.settings else {}),
        "correct": not m.faults,
        **({"faults": m.faults} if m.faults else {}),
        "time_us": None,
        "baseline": baseline and baseline.name,
        "baseline_us": None,
        "speedup": None,
        "ci95": None,
        "device": device,
        "ptx_sha256": build and hashlib.sha256(build.release.ptx.encode()).hexdigest(),
        "date": datetime.datetime.now(datetime.UTC).date().isoformat(),
        "seed": variant.instance.seed,
    }
    if build is not None:
        resources = build.release.resources.values()
        row["registers"] = max((r.registers for r in resources), default=0)
        row["spill_bytes"] = sum(r.spill_store_bytes for r in resources)
        row["warnings"] = sorted({f.rule for f in build.release.findings if f.severity != "hint"})
    if not m.times_us or setting is None:
        return row
    time_us = statistics.median(m.times_us)
    shape, types = variant.instance.shape, variant.instance.types
    row |= {"time_us": round(time_us, 2), "rounds": len(m.times_us)}
    row["floor_us"] = m.floor_us and round(m.floor_us, 2)
    row["terabytes_per_s"] = round(contract.compulsory_bytes(shape, types) / time_us / 1e6, 3)
    if contract.flops:
        row["teraflops"] = round(contract.count_flops(shape) / time_us / 1e6, 1)
    if m.baseline_times_us:
        baseline_us = statistics.median(m.baseline_times_us)
        row |= {
            "baseline_us": round(baseline_us, 2),
            "speedup": round(baseline_us / time_us, 4),
            "ci95": results.speedup_interval(m.times_us, m.baseline_times_us),
            "baseline_configuration": setting.baseline_label,
            "baseline_correct": setting.baseline_correct,
            "baseline_timing": "graph" if setting.baseline_captured else "summed kernels",
        }
    row["versions"] = {**setting.versions, "ptxas": str(compiler.find_ptxas().version)}
    return row


def _faults(error: CakeError) -> list[str]:
    if not isinstance(error, CompileError):
        return [str(error)]
    print(error, file=sys.stderr)
    return [f"[{f.rule}] {f.message}" for f in error.findings if f.severity == "error"]


def sweep(
    variants: Sequence[Variant],
    worker: Worker,
    device: str,
    rounds: int,
    watchdog: bool,
    forward_to: str | None = None,
) -> Iterator[Row]:
    """Yields a row for each variant. One that fails to compile, hangs or crashes costs its row."""
    sources = [variant.source for variant in variants if isinstance(variant.source, Source)]
    progress("compiling, and loading PyTorch")
    with ThreadPoolExecutor(1) as thread:
        compiling = thread.submit(build_all, sources, watchdog, forward_to)
        worker.call(bench.warm_up)
        builds = compiling.result()
    shown: set[str] = set()
    # Variants of one instance run back to back, and share its inputs, oracle and baseline.
    instances = [variant.instance for variant in variants]
    labels: dict[int, str | None] = {}
    ordered = sorted(variants, key=lambda variant: instances.index(variant.instance))
    for number, variant in enumerate(ordered, 1):
        progress(f"[{number}/{len(ordered)}] {variant}")
        build = builds[variant.source] if isinstance(variant.source, Source) else variant.source
        if isinstance(build, CakeError):
            if not isinstance(build, CompileError | InternalError):
                raise build
            yield make_row(variant, device, None, None, Measurement(_faults(build)))
            continue
        for text in map(str, build.release.findings):
            if text not in shown:
                print(text, file=sys.stderr)
                shown.add(text)
        group = instances.index(variant.instance)
        setting = worker.call(bench.prepare, variant.instance, labels.get(group))
        labels[group] = setting.baseline_label
        try:
            measurement = worker.call(bench.measure, build, rounds)
        except (CompileError, KernelFailure, UsageError) as error:
            if isinstance(error, UsageError) and len(variants) == 1:
                raise
            measurement = Measurement(_faults(error))
        yield make_row(variant, device, build, setting, measurement)
