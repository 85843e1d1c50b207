"""Pairs kernels with contracts, and compiles many builds at once."""

import secrets
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cake
from cake.compiler import Compiled, Source
from cake.errors import CakeError, UsageError
from cake.harness import corpus
from cake.harness.contract import Shape, load_contract
from cake.harness.kernel import Kernel, read_portfolio
from cake.harness.loading import load_module
from cake.harness.problem import Instance
from cake.harness.worker import call_each, step


@dataclass(frozen=True)
class Build:
    release: Compiled
    # The build whose waits are bounded. It runs first, so that a hang is reported at its line.
    watchdog: Compiled | None


def fresh_seed() -> int:
    return secrets.randbits(31)


def find_contract(kernel: Kernel, named: str | None = None) -> Path:
    """The contract that is `named`, or beside the kernel, or in its file, or in the corpus."""
    known = {workload.name: workload.contract_path for workload in corpus.contracts()}
    if named is not None:
        if named not in known and not named.lower().endswith(".py"):
            raise UsageError(f"the contract `{named}` is not a corpus workload or a .py file")
        return known.get(named, Path(named))
    if kernel.path.name.endswith(corpus.PORTFOLIO_SUFFIX):
        return read_portfolio(kernel.path).contract_path
    names = dict.fromkeys([kernel.path.stem.partition("_sm_")[0], kernel.name])
    beside = [kernel.path.with_name(name + corpus.CONTRACT_SUFFIX) for name in names]
    if found := [path for path in beside if path.is_file()]:
        return found[0]
    if kernel.path.suffix.lower() == ".py" and hasattr(load_module(kernel.path), "contract"):
        return kernel.path
    if kernel.name in known:
        return known[kernel.name]
    raise UsageError(
        f"`{kernel.name}` has no contract to say what is right; write {beside[0]}, "
        "or name a file or a corpus workload with --contract"
    )


def make_instance(
    contract_path: Path,
    shape: Shape,
    settings: Mapping[str, Any],
    seed: int,
    case: int | None = None,
) -> Instance:
    """A setting that names a size supplies it where `shape` does not."""
    contract = load_contract(contract_path)
    sizes = {name: value for name, value in settings.items() if name in contract.small}
    for name, size in sizes.items():
        if type(size) is not int or size < 0:
            raise UsageError(f"the size `{name}` needs a whole number, but got `{size}`")
    shape = contract.complete({**sizes, **shape})
    types, options = contract.choose_types(settings), contract.choose_options(settings)
    return Instance(contract_path, shape, types, seed, case, options)


def _compile(source: Source, watchdog: bool, forward_to: str | None) -> Compiled:
    step("compiling")
    # The caller shows the findings, and each warning is among them.
    with warnings.catch_warnings(action="ignore"):
        return cake.compile(source, watchdog=watchdog, forward_to=forward_to)


def build_all(
    sources: Iterable[Source], watchdog: bool, forward_to: str | None = None
) -> dict[Source, Build | CakeError]:
    """Compiles in parallel processes. Returns each source's build, or why it has none."""
    distinct = dict.fromkeys(sources)
    jobs = [(source, bounded) for source in distinct for bounded in {False, watchdog}]
    compiled = call_each(_compile, [(*job, forward_to) for job in jobs])
    results = dict(zip(jobs, compiled, strict=True))

    def gather(source: Source) -> Build | CakeError:
        release, bounded = results[source, False], results.get((source, True))
        if isinstance(release, CakeError):
            return release
        return bounded if isinstance(bounded, CakeError) else Build(release, bounded)

    return {source: gather(source) for source in distinct}
