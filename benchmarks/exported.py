"""Builds exported packages, and times them beside CAKE's own runtime.

    python benchmarks/exported.py build FOLDER     # needs no GPU
    python benchmarks/exported.py time FOLDER

The examples in examples/export use the same FOLDER.
"""

import argparse
import functools
import importlib
import importlib.util
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cake
from cake import portfolio, runtime
from cake.cli.table import print_table
from cake.harness.arrays import TorchArrays, import_torch
from cake.harness.contract import format_entries
from cake.harness.kernel import find_kernel
from cake.harness.prepare import find_contract
from cake.harness.problem import Instance, Problem
from cake.harness.timing import Timer

SHAPES = {
    "gemm_bf16": [{"M": 4096, "N": 4096, "K": 4096}, {"M": 128, "N": 1024, "K": 1024}],
    "attention_fwd": [{"Tq": 8192, "Tk": 8192, "B1": 3, "H": 16, "G": 16, "D": 128, "causal": 0}],
    "kmeans": [{"B": 8, "N": 65536, "K": 1024, "D": 128}],
    "knn_search": [{"Q": Q, "N": 262144, "D": 128, "K": 10} for Q in (1, 4096)],
}
DISPATCHERS = ("kmeans", "knn_search")
ROUNDS, CALLS = 60, 200
HAS_TVM_FFI = importlib.util.find_spec("tvm_ffi") is not None


def build(folder: Path, name: str) -> None:
    package, kernel = folder / name, f"{name}_portfolio" if name in DISPATCHERS else name
    options = [f"-D{name.upper()}_TVM_FFI={HAS_TVM_FFI}", f"-DPython_EXECUTABLE={sys.executable}"]
    for command in (
        [sys.executable, "-m", "cake", "export", kernel, "-o", str(package)],
        ["cmake", "-S", str(package), "-B", str(package / "build"), *options],
        ["cmake", "--build", str(package / "build")],
    ):
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def host_us(call: Callable[[], object]) -> float:
    """The least time that a call keeps the host, over a few runs that fill no queue."""
    times = []
    for _ in range(5):
        runtime.synchronize()
        start = time.perf_counter()
        for _ in range(CALLS // 5):
            call()
        times.append((time.perf_counter() - start) / (CALLS // 5))
    return 1e6 * min(times)


def prepare(folder: Path, name: str, shape: dict[str, int]) -> dict[str, Callable[[], object]]:
    """The same call through each way of launching it."""
    kernel, torch = find_kernel(name), import_torch()
    if name in DISPATCHERS:
        compiled = portfolio.load(name).compile_for(shape)
    else:
        compiled = cake.compile(kernel.named_ir({}, {}))
    instance = Instance(find_contract(kernel), shape, {"dtype": "bf16"}, seed=0)
    arguments = list(Problem(instance, TorchArrays(0), judged=False).arguments().values())
    size = max(compiled.workspace_bytes(*arguments), 1)
    workspace = torch.empty(size, dtype=torch.uint8, device="cuda")
    sys.path.insert(0, str(folder / name))
    exported = getattr(importlib.import_module(f"{name}_torch"), name)
    calls: dict[str, Callable[[], object]] = {
        "CAKE": functools.partial(compiled, *arguments, workspace=workspace),
        "PyTorch": functools.partial(exported, *arguments, workspace=workspace),
    }
    if HAS_TVM_FFI:
        path = folder / name / "build" / f"{name}_tvm_ffi.so"
        module = importlib.import_module("tvm_ffi").load_module(str(path))
        calls["TVM-FFI"] = functools.partial(module[name], *arguments, workspace)
    return calls


def measure(folder: Path) -> None:
    device = runtime.devices()[0]
    timer = Timer(device)
    print(f"{device.name}; medians of {ROUNDS} interleaved replays, in microseconds")
    rows = []
    for name, shapes in SHAPES.items():
        for shape in shapes:
            calls = prepare(folder, name, shape)
            for call in calls.values():
                call()
            replays = {way: timer.capture(call) for way, call in calls.items()}
            assert all(replay.captured for replay in replays.values())
            times: dict[str, list[float]] = {way: [] for way in calls}
            for turn in range(ROUNDS):
                for way in list(calls)[:: 1 if turn % 2 else -1]:
                    times[way].append(timer.time_us(replays[way]))
            own = statistics.median(times["CAKE"])
            for way, call in calls.items():
                median = statistics.median(times[way])
                figures = f"{median:.2f}", f"{median / own:.4f}", f"{host_us(call):.1f}"
                rows.append([name, format_entries(shape), way, *figures])
    print_table([["kernel", "shape", "through", "GPU", "ratio", "host"], *rows])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=("build", "time"))
    parser.add_argument("folder", type=Path)
    args = parser.parse_args()
    if args.command == "time":
        measure(args.folder)
        return
    with ThreadPoolExecutor() as pool:
        list(pool.map(functools.partial(build, args.folder), SHAPES))


if __name__ == "__main__":
    main()
