"""Resolves what a command line calls KERNEL: a corpus name, `file.py[::name]` or `file.mlir`."""

import difflib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, cast

import cake
from cake.compiler import Source
from cake.compiler.source import search_ir, target_of
from cake.errors import CompileError, UsageError
from cake.harness import corpus
from cake.harness.loading import load_module, read_text
from cake.lang.types import DTYPES

if TYPE_CHECKING:
    from cake.lang import Definition


@dataclass(frozen=True)
class Kernel:
    """A kernel or a program, from Python or as IR text."""

    name: str
    path: Path
    source: "Definition | str"
    # What a definition is compiled for in place of its own target.
    chosen_target: str | None = None

    @property
    def target(self) -> str | None:
        """None for IR text that states none."""
        if isinstance(self.source, str):
            return target_of(self.source)
        chosen = self.chosen_target or self.source.target
        return chosen or target_of(self.source.ir())

    @property
    def parameters(self) -> Mapping[str, Any]:
        """The compile-time parameters and their defaults."""
        return {} if isinstance(self.source, str) else self.source.parameters

    def sizes(self, shape: Mapping[str, int]) -> dict[str, int]:
        """The entries of `shape` that are not compile-time parameters."""
        return {name: size for name, size in shape.items() if name not in self.parameters}

    def ir(self, shape: Mapping[str, int], settings: Mapping[str, Any]) -> str:
        """The IR with `settings` applied, and those entries of `shape` that are parameters."""
        chosen: dict[str, Any] = {k: size for k, size in shape.items() if k in self.parameters}
        for name, value in settings.items():
            if name not in self.parameters:
                known = ", ".join(self.parameters) or "none"
                raise UsageError(
                    f"`{self.name}` has no compile-time parameter `{name}`; it has {known}"
                )
            if chosen.get(name, value) != value:
                raise UsageError(f"`{name}` is {chosen[name]} in the shape, but is set to {value}")
            chosen[name] = _convert(name, value, self.parameters[name])
        if isinstance(self.source, str):
            return self.source
        return self.source.ir(self.chosen_target, **chosen)

    def named_ir(self, shape: Mapping[str, int], settings: Mapping[str, Any]) -> Source:
        """`ir`, with the name that findings give for a place in the text itself."""
        name = str(self.path) if isinstance(self.source, str) else f"{self.name}.mlir"
        return Source(self.ir(shape, settings), name)


def _convert(name: str, value: Any, default: Any) -> Any:
    """Gives a value from a command line the type of the parameter's default."""
    if default is None or type(value) is type(default):
        return value
    if type(default) is float and type(value) is int:
        return float(value)
    if type(default) is bool and value in (0, 1):
        return bool(value)
    if isinstance(default, str):
        return str(value)
    # Element types go by their names, such as `f16`.
    if isinstance(value, str) and type(named := DTYPES.get(value)) is type(default):
        return named
    raise UsageError(f"`{name}` needs a value like its default, {default}, but got `{value}`")


class DeclaredPortfolio(Protocol):
    """What the harness needs of a portfolio. `cake.portfolio` builds on it, and provides this."""

    @property
    def contract_path(self) -> Path: ...

    def dispatcher(self) -> "Definition": ...


def read_portfolio(path: Path) -> DeclaredPortfolio:
    portfolio: Any = getattr(load_module(path), "portfolio", None)
    if isinstance(portfolio, type) or not hasattr(portfolio, "declared_in"):
        raise UsageError(f"{path} needs a variable `portfolio` that is a `Portfolio`")
    return cast(DeclaredPortfolio, portfolio.declared_in(path))


def _choose_definition(path: Path, name: str | None) -> "Definition":
    from cake.lang import Definition

    if path.name.endswith(corpus.PORTFOLIO_SUFFIX) and name is None:
        return read_portfolio(path).dispatcher()
    members = vars(load_module(path))
    found = {key: value for key, value in members.items() if isinstance(value, Definition)}
    if not found:
        raise UsageError(f"{path} defines no `cake.kernel` and no `cake.program`")
    if name is None and len(found) == 1:
        return next(iter(found.values()))
    if (name or path.stem) in found:
        return found[name or path.stem]
    programs = [definition for definition in found.values() if definition.is_program]
    if name is None and len(programs) == 1:
        return programs[0]
    if name is not None:
        raise UsageError(f"{path} has no kernel `{name}`; it has {', '.join(found)}")
    raise UsageError(f"{path} defines {', '.join(found)}; choose one with {path}::NAME")


def load_kernel(path: Path, name: str | None = None, target: str | None = None) -> Kernel:
    if path.suffix.lower() == ".py":
        definition = _choose_definition(path, name)
        return Kernel(definition.name, path, definition, target)
    if name is not None:
        raise UsageError(f"`::{name}` chooses a kernel in a .py file, but {path} is IR")
    text = read_text(path)
    entry = search_ir(r"cake\.program @(\w+)", text) or search_ir(r"cake\.kernel @(\w+)", text)
    kernel = Kernel(entry or path.stem, path, text)
    if target is not None and kernel.target not in (None, target):
        raise UsageError(f"{path} is IR for {kernel.target}, and cannot be compiled for {target}")
    return kernel


def check_target(target: str) -> None:
    """A target that not even an empty kernel can have is no fault of the user's kernel."""
    name = re.sub(r"[^\w.-]", "?", target)
    try:
        cake.emit(f'cake.kernel @empty() target "{name}" warps 1 {{}}', "mlir")
    except CompileError as error:
        raise UsageError(error.findings[0].message) from None


def find_kernel(spec: str, target: str | None = None) -> Kernel:
    if target is not None:
        check_target(target)
    file, _, name = spec.partition("::")
    if file.lower().endswith((".py", ".mlir")):
        return load_kernel(Path(file), name or None, target)
    workloads = {workload.name: workload for workload in corpus.workloads()}
    if file in workloads:
        return load_kernel(workloads[file].kernel_path(target), name or None, target)
    dispatchers = {path.stem: path for path in corpus.portfolios().values()}
    if file in dispatchers:
        return load_kernel(dispatchers[file], name or None, target)
    close = difflib.get_close_matches(file.lower(), [*workloads, *dispatchers], n=1)
    advice = f"did you mean `{close[0]}`?" if close else "`cake list` shows the corpus"
    raise UsageError(f"`{spec}` is not a corpus kernel, a .py file or a .mlir file; {advice}")


def load(kernel: str, target: str | None = None) -> "Definition | str":
    """The definition or the IR that a command's KERNEL names. `target` picks a corpus variant."""
    return find_kernel(kernel, target).source


def corpus_kernels(target: str | None = None) -> list[Kernel]:
    """The kernels written for `target`, or else each workload's own, unless it awaits hardware."""
    if not (workloads := corpus.workloads()):
        raise UsageError(f"needs a KERNEL, as there is no corpus in {corpus.root()}")
    if target is None:
        kernels = [load_kernel(workload.kernel_path(None)) for workload in workloads]
        return [kernel for kernel in kernels if kernel.target not in corpus.SIMULATED_ONLY]
    check_target(target)
    served = (target, corpus.SHARED_VARIANTS.get(target, target))
    paths = [workload.kernel_path(target) for workload in workloads]
    if not (paths := [path for path in paths if load_kernel(path).target in served]):
        raise UsageError(f"the corpus in {corpus.root()} has no kernel for {target}")
    return [load_kernel(path, target=target) for path in paths]
