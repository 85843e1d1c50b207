"""What a workload is: its arguments, its inputs, its right answer and what it is timed against.

The functions in a contract take whichever of these they name as parameters: a size, an option,
an argument, `shape` (of the input being made), `random`, or `xp` (NumPy or PyTorch). Floating-point
tensors reach them as float64 and integer ones as int64, so one oracle serves the CPU and the GPU.
"""

import inspect
import math
import numbers
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from cake import formats
from cake.errors import UsageError
from cake.harness.loading import load_module
from cake.runtime import numpy_dtype

Shape = Mapping[str, int]
Function = Callable[..., Any]


def format_entries(entries: Mapping[str, Any]) -> str:
    return ",".join(f"{name}={value}" for name, value in entries.items())


def call_by_name(function: Function, lookup: Callable[[str], Any]) -> Any:
    """Calls `function` with `lookup(name)` for each of its parameters that has no default."""
    parameters = inspect.signature(function).parameters.values()
    return function(**{p.name: lookup(p.name) for p in parameters if p.default is p.empty})


def taking(names: Sequence[str], function: Function) -> Function:
    """Makes `call_by_name` pass `names` to a function of `**keywords`."""
    parameters = [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY) for name in names]
    vars(function)["__signature__"] = inspect.Signature(parameters)
    return function


@dataclass(frozen=True)
class Tolerance:
    """Bounds each element's error by `relative * |reference| + absolute * RMS(reference)`.

    With `per_row` the RMS is taken along the last dimension, so that large rows hide no small ones.
    A row's RMS counts as at least `floor` times the whole's, for rows whose terms cancel.
    """

    relative: float
    absolute: float
    per_row: bool = False
    floor: float = 0

    def __post_init__(self) -> None:
        if min(self.relative, self.absolute) < 0 or not self.relative + self.absolute < 1:
            raise UsageError(
                "a tolerance needs two terms that are not negative and sum to less than 1, or an "
                f"all-zero output would pass, but got {self.relative} and {self.absolute}"
            )
        if not 0 <= self.floor <= 1:
            raise UsageError(f"a tolerance needs a floor from 0 to 1, but got {self.floor}")


@dataclass(frozen=True)
class Tensor:
    name: str
    # An element type, or a key of the contract's `types`.
    dtype: str
    dimensions: tuple[str | int, ...]
    is_input: bool
    is_output: bool
    # Makes an input. The default is a standard normal distribution.
    value: Function | None = None
    # The default is exact for integers, and follows the element type for floats.
    tolerance: Tolerance | None = None
    # False if timing chooses among several right answers, so that two runs need not agree.
    repeatable: bool = True

    def shape(self, sizes: Shape) -> tuple[int, ...]:
        return tuple(sizes[d] if isinstance(d, str) else d for d in self.dimensions)


def Input(name: str, dtype: str, *dimensions: str | int, value: Function | None = None) -> Tensor:
    return Tensor(name, dtype, dimensions, is_input=True, is_output=False, value=value)


def Output(
    name: str,
    dtype: str,
    *dimensions: str | int,
    tolerance: Tolerance | None = None,
    repeatable: bool = True,
) -> Tensor:
    return Tensor(name, dtype, dimensions, False, True, None, tolerance, repeatable)


def InOutput(
    name: str,
    dtype: str,
    *dimensions: str | int,
    value: Function | None = None,
    tolerance: Tolerance | None = None,
    repeatable: bool = True,
) -> Tensor:
    return Tensor(name, dtype, dimensions, True, True, value, tolerance, repeatable)


@dataclass(frozen=True)
class Scalar:
    name: str
    # A number, or a function that returns one.
    value: int | float | Function


@dataclass(frozen=True)
class Case:
    """One test of correctness. `shape` and `inputs` replace the entries that they name."""

    name: str
    shape: Shape = field(default_factory=dict)
    inputs: Mapping[str, Function | int | float] = field(default_factory=dict)
    # Compile-time parameters, such as an entry of the contract's `types`.
    settings: Mapping[str, Any] = field(default_factory=dict)
    # Too large for the simulator, so it runs only on a GPU.
    large: bool = False


@dataclass(frozen=True)
class Baseline:
    """A library to time beside the kernel.

    `configurations` takes arguments by name, as PyTorch tensors of their declared types. It returns
    a function that writes the outputs, or a dictionary of them by label: the fastest one counts.
    A library that allocates its own outputs returns a dictionary of them by name instead,
    each as a tensor, or as a function that gives one and is not timed.
    """

    name: str
    configurations: Function
    # Distributions whose versions are recorded with the result.
    packages: Sequence[str] = ()


@dataclass(frozen=True)
class Bandwidth:
    """The baseline that is a device copy which moves as many bytes as the arguments hold."""

    name: str = "bandwidth"


@dataclass(frozen=True)
class Rate:
    """The baseline that does the contract's `flops` at the rate of some other work.

    That is `teraflops`, a published figure; or else the rate of `configurations`, which are as in
    `Baseline` and do `flops` operations each.
    """

    name: str
    teraflops: float | None = None
    configurations: Function | None = None
    flops: float | None = None
    packages: Sequence[str] = ()

    def __post_init__(self) -> None:
        measured = self.configurations is not None and self.flops is not None
        if measured == (self.teraflops is not None):
            raise UsageError("a rate needs either `teraflops`, or `configurations` and `flops`")


@dataclass(frozen=True, kw_only=True)
class Contract:
    # In the kernel's order.
    arguments: Sequence[Tensor | Scalar]
    # Returns the right value of the output, or a dictionary of them by name. Where several
    # answers are right, the value is a function from an output to the mask of its right elements.
    oracle: Function
    # Small enough to simulate. It also supplies the sizes that any other shape leaves out.
    small: Shape
    # The shapes to time.
    shapes: Sequence[Shape] = ()
    cases: Sequence[Case] = ()
    # Element types that are compile-time parameters, with their defaults.
    types: Mapping[str, str] = field(default_factory=dict)
    # Other compile-time parameters that change the right answer, with their defaults.
    options: Mapping[str, Any] = field(default_factory=dict)
    # Or a function from sizes to one.
    baseline: Baseline | Bandwidth | Rate | Function | None = None
    # From sizes, the matrix operations that any implementation must do, on operands of `flop_bits`.
    flops: Function | None = None
    flop_bits: int = 16
    # From sizes, the bytes that it must move, where that is not all of every argument.
    traffic: Function | None = None
    # The architecture on which the shapes are meant to be timed.
    target: str | None = None
    # Of the format of contracts. A later one may add fields, or give one another meaning.
    version: int = 1

    def __new__(cls, *_: Any, version: int = 1, **fields: Any) -> Self:
        """Refuses a later version before `__init__` can complain of one of its fields."""
        formats.CONTRACT.check_version(version, "the contract")
        return super().__new__(cls)

    def __post_init__(self) -> None:
        for argument in self.arguments:
            if not isinstance(argument, Tensor | Scalar):
                raise UsageError(
                    f"a contract's arguments are tensors and scalars, not {argument!r}"
                )
        names = [argument.name for argument in self.arguments]
        if len(set(names)) != len(names):
            raise UsageError(f"a contract's arguments need different names, but got {names}")
        if not self.outputs:
            raise UsageError("a contract needs at least one output")
        for tensor in self.tensors:
            for size in tensor.dimensions:
                if isinstance(size, str) and size not in self.small:
                    raise UsageError(f"`{tensor.name}` has the size `{size}`, which `small` lacks")
        for shape in (self.small, *self.shapes, *(case.shape for case in self.cases)):
            if not isinstance(shape, Mapping):
                raise UsageError(f"a shape needs a size for each name, but got {shape!r}")
            for name, extent in self.complete(shape).items():
                if not isinstance(extent, numbers.Integral) or int(extent) < 0:
                    raise UsageError(f"the size `{name}` needs a whole number, but got {extent!r}")
        for case in self.cases:
            if unknown := sorted(set(case.inputs) - set(names)):
                raise UsageError(f"case `{case.name}` sets `{unknown[0]}`, which is no argument")

    @property
    def tensors(self) -> list[Tensor]:
        return [argument for argument in self.arguments if isinstance(argument, Tensor)]

    @property
    def outputs(self) -> list[Tensor]:
        return [tensor for tensor in self.tensors if tensor.is_output]

    def complete(self, shape: Shape) -> dict[str, int]:
        """`shape`, with the sizes that it leaves out taken from `small`."""
        if unknown := [name for name in shape if name not in self.small]:
            known = ", ".join(self.small)
            raise UsageError(f"the contract has no size `{unknown[0]}`; it has {known}")
        return {**self.small, **shape}

    def choose_types(self, settings: Mapping[str, Any]) -> dict[str, str]:
        return {name: str(settings.get(name, default)) for name, default in self.types.items()}

    def choose_options(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        return {name: settings.get(name, default) for name, default in self.options.items()}

    def baseline_for(self, shape: Shape) -> Baseline | Bandwidth | Rate | None:
        if not callable(self.baseline):
            return self.baseline
        chosen: Baseline | Bandwidth | Rate | None = call_by_name(self.baseline, shape.__getitem__)
        return chosen

    def count_flops(self, shape: Shape) -> float:
        return float(call_by_name(self.flops, shape.__getitem__)) if self.flops else 0.0

    def compulsory_bytes(self, shape: Shape, types: Mapping[str, str]) -> int:
        """Each input read once, and each output written once."""
        if self.traffic:
            return int(call_by_name(self.traffic, shape.__getitem__))
        return sum(
            math.prod(tensor.shape(shape))
            * numpy_dtype(types.get(tensor.dtype, tensor.dtype)).itemsize
            * (tensor.is_input + tensor.is_output)
            for tensor in self.tensors
        )


def load_contract(path: Path) -> Contract:
    contract = getattr(load_module(path), "contract", None)
    if not isinstance(contract, Contract):
        raise UsageError(f"{path} needs a variable `contract` that is a `cake.harness.Contract`")
    return contract
