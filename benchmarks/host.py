"""Measures what CAKE costs the host: compiling, launching, simulating, checking and estimating.

Each measurement runs in a fresh process, after imports, with the disk cache off. Memory is that
process's peak, the interpreter included.
"""

import argparse
import json
import os
import platform
import re
import resource
import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np

import cake
from cake import runtime
from cake.cli.table import print_table
from cake.harness import corpus
from cake.harness.contract import Shape, format_entries, load_contract
from cake.harness.cost import problem_of
from cake.harness.kernel import find_kernel

KINDS = ("compile", "launch", "simulate", "check", "cost")


def kmeans_arguments(points: int, centroids: int) -> list[Any]:
    random = np.random.default_rng(0)
    x, c = (
        random.normal(size=(1, n, 128)).astype(runtime.numpy_dtype("bf16"))
        for n in (points, centroids)
    )
    return [x, c, (c.astype(np.float32) ** 2).sum(-1), np.empty((1, points), np.int32)]


def time_compile(name: str) -> float:
    start = time.perf_counter()
    cake.compile(find_kernel(name).ir({}, {}))
    return time.perf_counter() - start


def time_launch(holder: str) -> float:
    compiled = cake.compile(find_kernel("kmeans_assign").ir({}, {}))
    arguments: list[Any] = [runtime.DeviceArray.from_numpy(a) for a in kmeans_arguments(256, 128)]
    if holder == "PyTorch tensors":
        from cake.harness.arrays import import_torch

        arguments = [import_torch().from_dlpack(array) for array in arguments]
    # A batch fits in the driver's queue, so that no launch waits for the GPU.
    launches, batches = 200, []
    for _ in range(25):
        start = time.perf_counter()
        for _ in range(launches):
            compiled(*arguments)
        batches.append((time.perf_counter() - start) / launches)
        runtime.synchronize()
    return statistics.median(batches)


def timed_pass(call: Callable[[], cake.Report]) -> float:
    start = time.perf_counter()
    if (verdict := call().verdict) != "pass":
        raise cake.UsageError(f"the verdict is {verdict}")
    return time.perf_counter() - start


def time_simulate() -> float:
    kernel, arguments = find_kernel("kmeans_assign"), kmeans_arguments(4096, 1024)
    return timed_pass(lambda: cake.simulate(kernel.ir({}, {}), *arguments))


def time_check(name: str, shape: Shape) -> float:
    kernel = find_kernel(name)
    return timed_pass(lambda: cake.check(kernel.ir(shape, {}), shape=kernel.sizes(shape) or None))


def time_cost(name: str, shape: Shape) -> float:
    """From IR, with the hints. At a shape that the contract lacks, integer inputs are made up."""
    kernel = find_kernel(name)
    source, problem = problem_of(kernel, {}, {})
    if kernel.sizes(shape) != problem["shape"]:
        problem = {"shape": kernel.sizes(shape)}
    start = time.perf_counter()
    cake.cost(source, **problem)
    return time.perf_counter() - start


def measurements(names: list[str] | None) -> Iterator[tuple[str, str, Callable[[], float]]]:
    workloads = [w for w in corpus.workloads() if names is None or w.name in names]
    for workload in workloads:
        yield "compile", f"{workload.name}, Python to cubin", partial(time_compile, workload.name)
    for holder in ("PyTorch tensors", "device arrays"):
        yield "launch", f"kmeans_assign, {holder}", partial(time_launch, holder)
    yield "simulate", "kmeans_assign B=1,N=4096,K=1024,D=128", time_simulate
    for workload in workloads:
        name = workload.name
        yield "check", f"{name}, sizes symbolic", partial(time_check, name, {})
        contract = load_contract(workload.contract_path)
        usual, outermost = contract.shapes[0], str(contract.tensors[0].dimensions[0])
        for shape in (usual, {**usual, outermost: 10 * usual[outermost]}):
            yield "check", f"{name} {format_entries(shape)}", partial(time_check, name, shape)
        for shape in (usual, {**usual, outermost: 100 * usual[outermost]}):
            yield "cost", f"{name} {format_entries(shape)}", partial(time_cost, name, shape)


def with_peak(measure: Callable[[], float]) -> tuple[float, float]:
    return measure(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6


def processor() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} cores"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=KINDS, action="append", help="may repeat")
    parser.add_argument(
        "--workload", action="append", help="to compile, check and cost; may repeat"
    )
    parser.add_argument("--repeats", type=int, default=3, help="processes to take the median of")
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    os.environ["CAKE_CACHE_DIR"] = ""
    rows: list[dict[str, Any]] = []
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
        for kind, what, measure in measurements(args.workload):
            if kind not in (args.only or KINDS):
                continue
            row: dict[str, Any] = {"kind": kind, "what": what}
            rows.append(row)
            # A launch is already a median of thousands.
            repeats = 1 if kind == "launch" else max(args.repeats, 1)
            try:
                runs = [fresh.submit(with_peak, measure).result() for _ in range(repeats)]
            except cake.CakeError as error:
                row["not_measured"] = str(error).partition("\n")[0]
            else:
                row["seconds"], row["peak_mb"] = map(statistics.median, zip(*runs, strict=True))
    if args.json:
        print(json.dumps({"processor": processor(), "rows": rows}, indent=2))
        return
    table = []
    for row in rows:
        if "not_measured" in row:
            result = ["-", f"not measured: {row['not_measured']}"]
        elif row["kind"] == "launch":
            result = [f"{row['seconds'] * 1e6:.1f} us", ""]
        else:
            result = [f"{row['seconds']:.2f} s", f"{row['peak_mb']:.0f} MB"]
        table.append([row["kind"], row["what"], *result])
    print(processor())
    print_table(table)


if __name__ == "__main__":
    main()
