"""Show what is installed and what is missing.

Fails only if something that compiling needs is missing.
"""

import argparse
import importlib.metadata
import platform
import sys
from collections.abc import Callable

from cake import _cake, compiler, runtime
from cake.cli.options import Status, add_json, print_json
from cake.cli.table import print_table
from cake.errors import CakeError, DeviceError, UsageError
from cake.harness import corpus
from cake.harness.kernel import load_kernel
from cake.judge import sandbox


def configure(parser: argparse.ArgumentParser) -> None:
    add_json(parser)


def _ptxas() -> str:
    ptxas = compiler.find_ptxas()
    return f"{ptxas.version} ({ptxas.path})"


def _corpus() -> str:
    if not (count := len(corpus.workloads())):
        raise UsageError(f"no workloads in {corpus.root()}")
    return f"{count} workloads in {corpus.root()}"


def _gpus() -> str:
    if not (devices := runtime.devices()):
        raise DeviceError("the driver shows no GPU")
    kernels = (load_kernel(path) for w in corpus.workloads() for path in w.kernel_paths)
    targets = sorted({kernel.target for kernel in kernels if kernel.target})
    return "; ".join(
        f"{device.name} (sm_{device.capability}), which runs "
        + (", ".join(filter(device.runs, targets)) or "none of the corpus's targets")
        for device in devices
    )


def _bubblewrap() -> str:
    if (path := sandbox.bubblewrap()) is None:
        raise UsageError(f"it is absent or may not make namespaces; there is {sandbox.describe()}")
    return path


def _package(name: str) -> Callable[[], str]:
    def version() -> str:
        try:
            return importlib.metadata.version(name)
        except importlib.metadata.PackageNotFoundError:
            raise UsageError(f"`pip install {name}` brings it") from None

    return version


_CHECKS: list[tuple[str, str, Callable[[], str]]] = [
    ("cake", "everything", lambda: _cake.version),
    ("python", "everything", lambda: f"{platform.python_version()} ({sys.executable})"),
    ("ptxas", "cubins", _ptxas),
    ("cache", "quick recompiles", lambda: str(compiler.cache_dir() or "off")),
    ("corpus", "kernels by name", _corpus),
    ("driver", "the GPU", lambda: f"CUDA {runtime.driver_version()}"),
    ("gpu", "the GPU", _gpus),
    ("cupti", "cake bench", lambda: str(runtime.cupti_version())),
    ("torch", "cake bench", _package("torch")),
    ("bubblewrap", "confining candidates", _bubblewrap),
    ("flashlib", "the k-means baseline", _package("flashlib")),
]


def main(args: argparse.Namespace) -> Status:
    found: dict[str, bool] = {}
    details: dict[str, str] = {}
    for name, _, check in _CHECKS:
        try:
            details[name], found[name] = check(), True
        except CakeError as error:
            details[name], found[name] = str(error), False
    if args.json:
        print_json(
            {n: {"found": found[n], "detail": details[n], "for": use} for n, use, _ in _CHECKS}
        )
    else:
        print_table(
            [
                (n, "ok", details[n]) if found[n] else (n, "missing", f"for {use}: {details[n]}")
                for n, use, _ in _CHECKS
            ]
        )
    return Status.OK if found["ptxas"] else Status.USAGE
