"""What candidates are judged on: a contract, one shape to time and a target."""

import atexit
import difflib
import functools
import shutil
import tempfile
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from cake.errors import UsageError
from cake.harness import corpus, flashinfer
from cake.harness.arrays import NumpyArrays
from cake.harness.compare import default_tolerance
from cake.harness.contract import Contract, Scalar, Shape, format_entries, load_contract
from cake.harness.kernel import check_target
from cake.harness.loading import load_module, read_imports, read_text
from cake.harness.prepare import make_instance
from cake.harness.problem import Instance, Problem
from cake.runtime import numpy_dtype
from cake.targets import DEFAULT_TARGET

# Past these, one simulation takes minutes.
SIMULATED_BYTES = 32 << 20
SIMULATED_FLOPS = 4e9


@functools.cache
def _unpack(files: tuple[tuple[str, str], ...]) -> Path:
    folder = Path(tempfile.mkdtemp(prefix="cake-task-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    for name, text in files:
        (folder / name).write_text(text, encoding="utf-8")
    return folder


def _locate(name: str, files: Mapping[str, str], folder: Path | None) -> Path:
    """The contract in `folder` if that still holds `files`, or else in a private copy."""
    try:
        if folder and all(read_text(folder / file) == text for file, text in files.items()):
            return folder / name
    except UsageError:
        pass
    return _unpack(tuple(files.items())) / name


@dataclass(frozen=True)
class Trial:
    """One case of the contract, as a candidate must pass it."""

    name: str
    shape: Shape
    case: int | None = None
    large: bool = False


@dataclass(frozen=True)
class Task:
    """It carries its contract as text, so that it means the same on any machine."""

    name: str
    contract_name: str
    # The contract and the files that it imports, by name.
    files: Mapping[str, str]
    shape: Shape
    target: str
    # The values of the contract's `types` and `options`.
    types: Mapping[str, Any]
    # Where those files were read.
    folder: Path | None = None
    # A shape to validate in place of the contract's cases. No run has one, so it is not stored.
    only: Shape | None = None

    @classmethod
    def of(
        cls,
        workload: str | Path,
        shape: Shape | None = None,
        target: str | None = None,
        settings: Mapping[str, Any] | None = None,
    ) -> Self:
        """`workload` is a corpus name, a contract's file or a FlashInfer-Bench definition."""
        known = {each.name: each.contract_path for each in corpus.contracts()}
        path = known.get(str(workload), Path(workload))
        name, folder = path.name.removesuffix(corpus.CONTRACT_SUFFIX), path.resolve().parent
        if path.suffix.lower() == ".json":
            name, text = flashinfer.convert(path, shape or {}, settings or {})
            files = {name + corpus.CONTRACT_SUFFIX: text}
        elif path.suffix.lower() == ".py":
            files = {path.name: read_text(path), **read_imports(path)}
        else:
            close = difflib.get_close_matches(str(workload).lower(), known, n=1)
            advice = f"did you mean `{close[0]}`?" if close else "`cake list` shows the corpus"
            raise UsageError(
                f"`{workload}` is not a corpus workload, a contract's .py file or a "
                f"FlashInfer-Bench definition's .json file; {advice}"
            )
        if target is not None:
            check_target(target)
        first = next(iter(files))
        contract = load_contract(_locate(first, files, folder))
        return cls(
            name.removesuffix(".py"),
            first,
            files,
            contract.complete({**next(iter(contract.shapes), {}), **(shape or {})}),
            target or contract.target or DEFAULT_TARGET,
            contract.choose_types(settings or {})
            | {name: (settings or {}).get(name, value) for name, value in contract.options.items()},
            folder,
        )

    @property
    def contract_path(self) -> Path:
        return _locate(self.contract_name, self.files, self.folder)

    @property
    def contract(self) -> Contract:
        return load_contract(self.contract_path)

    def instance(self, seed: int, trial: Trial | None = None) -> Instance:
        """The problem of `trial`, or the one that is timed."""
        shape, case = (trial.shape, trial.case) if trial else (self.shape, None)
        return make_instance(self.contract_path, shape, self.types, seed, case)

    def trials(self, fixed: Collection[str] = ()) -> list[Trial]:
        """The small shape, then the stress cases. `fixed` sizes keep their timed values.

        A case with settings of its own is about another kernel, and is left out.
        """
        contract = self.contract
        held = {name: self.shape[name] for name in fixed}
        if self.only is not None:
            return [Trial("requested", contract.complete({**self.only, **held}))]
        trials = [Trial("small", contract.complete(held))]
        for position, case in enumerate(contract.cases):
            shape = contract.complete({**case.shape, **held})
            repeats = not case.inputs and any(
                trial.shape == shape
                and (trial.case is None or not contract.cases[trial.case].inputs)
                for trial in trials
            )
            same_kernel = all(str(self.types.get(k)) == str(v) for k, v in case.settings.items())
            if same_kernel and not repeats:
                trials.append(Trial(case.name, shape, position, case.large))
        return trials

    def can_simulate(self, trial: Trial) -> bool:
        return not (
            trial.large
            or self.contract.compulsory_bytes(trial.shape, self.types) > SIMULATED_BYTES
            or self.contract.count_flops(trial.shape) > SIMULATED_FLOPS
        )

    def dtypes(self) -> dict[str, str]:
        """The element type of each argument. A scalar is an `i32` or an `f32`."""
        contract = self.contract
        values = {a.name: a.value for a in contract.arguments if isinstance(a, Scalar)}
        if any(map(callable, values.values())):
            values = Problem(self.instance(0, self.trials()[0]), NumpyArrays(0)).scalars
        result = {name: "f32" if isinstance(v, float) else "i32" for name, v in values.items()}
        return result | {t.name: self.types.get(t.dtype, t.dtype) for t in contract.tensors}

    def describe(self) -> str:
        """The task in words, for whoever writes a candidate. It shows none of the oracle's code."""
        module = vars(load_module(self.contract_path))
        contract, dtypes = self.contract, self.dtypes()
        lines = [
            f"Workload `{self.name}`, for {self.target}. {module.get('__doc__') or ''}".strip()
        ]
        if options := {name: self.types[name] for name in contract.options}:
            lines.append(f"It is wanted with {format_entries(options)}.")
        lines.append("Arguments, in order; tensors are dense and row-major:")
        for argument in contract.arguments:
            line = f"- {argument.name}: {dtypes[argument.name]}"
            if isinstance(argument, Scalar):
                lines.append(f"{line} scalar")
                continue
            access = "in" * argument.is_input + "out" * argument.is_output
            line += f"[{', '.join(map(str, argument.dimensions))}], {access}"
            bound = argument.tolerance or default_tolerance(numpy_dtype(dtypes[argument.name]))
            if argument.is_output and bound:
                line += f"; each within {bound.relative:.3g} |reference| + {bound.absolute:.3g} "
                line += f"RMS of the reference{' row' * bound.per_row}"
            lines.append(line)
        baseline = contract.baseline_for(self.shape)
        against = f", against {baseline.name}" if baseline else ""
        lines.append(f"Timed at {format_entries(self.shape)}{against}, one call at a time.")
        lines.append("L2 is emptied before each call. It must also be right in these cases:")
        lines += [f"- {trial.name}: {format_entries(trial.shape)}" for trial in self.trials()]
        lines.append("A size that the kernel fixes at compile time keeps its timed value in them.")
        return "\n".join(lines)

    def to_json(self) -> dict[str, Any]:
        """All but the files."""
        return {
            "name": self.name,
            "contract": self.contract_name,
            "shape": dict(self.shape),
            "target": self.target,
            "types": dict(self.types),
        }
