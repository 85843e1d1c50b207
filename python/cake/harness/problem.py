"""One instance of a contract: its inputs, its reference, and the memory that a kernel is given."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from cake.errors import UsageError
from cake.harness import dtypes
from cake.harness.arrays import Array, Arrays, DType
from cake.harness.compare import compare, default_tolerance
from cake.harness.contract import Scalar, Shape, Tensor, call_by_name, load_contract
from cake.harness.loading import raise_if_gpu_is_full, user_code
from cake.runtime import numpy_dtype

# A NaN in every floating-point type, and -1 as an integer.
POISON = 0xFF
# On each side of every tensor. A whole number of pages, so that it costs no alignment.
GUARD_BYTES = 1 << 16


@dataclass(frozen=True)
class Instance:
    """All that it takes to make the same problem again, in any process."""

    contract_path: Path
    shape: Shape
    types: Mapping[str, str]
    seed: int
    # A position in the contract's cases, or None for the usual inputs.
    case: int | None = None
    options: Mapping[str, Any] = field(default_factory=dict)


class Buffer:
    """A tensor between two guard bands."""

    def __init__(self, arrays: Arrays, tensor: Tensor, shape: Shape, dtype: DType) -> None:
        self.tensor = tensor
        self.dtype = dtype
        self.shape = tensor.shape(shape)
        size = math.prod(self.shape) * dtype.itemsize
        self.memory = arrays.filled(size + 2 * GUARD_BYTES, POISON)
        self.content = self.memory[GUARD_BYTES:-GUARD_BYTES]
        self.array = arrays.view(self.content, dtype).reshape(self.shape)
        # An input's content before any call.
        self.original: Array | None = None

    def reset(self) -> None:
        self.memory[:] = POISON
        if self.original is not None:
            self.content[:] = self.original

    def guard_faults(self) -> list[str]:
        bands = {"before": self.memory[:GUARD_BYTES], "after": self.memory[-GUARD_BYTES:]}
        return [
            f"{count} bytes {side} `{self.tensor.name}` were overwritten"
            for side, band in bands.items()
            if (count := int((band != POISON).sum()))
        ]


class Problem:
    """One that is not `judged` has no reference, and serves only to time calls."""

    def __init__(self, instance: Instance, arrays: Arrays, *, judged: bool = True) -> None:
        self.instance = instance
        self.arrays = arrays
        self.contract = contract = load_contract(instance.contract_path)
        self.baseline = contract.baseline_for(instance.shape)
        self._overrides = {} if instance.case is None else contract.cases[instance.case].inputs
        self._arguments = {argument.name: argument for argument in contract.arguments}
        self._values: dict[str, Any] = {}
        self._making: list[str] = []
        try:
            self.buffers = {
                tensor.name: Buffer(arrays, tensor, instance.shape, self._dtype(tensor))
                for tensor in contract.tensors
            }
        except (MemoryError, ValueError, RuntimeError) as error:
            raise_if_gpu_is_full(error)
            raise UsageError(f"cannot allocate the tensors of this shape: {error}") from None
        with user_code(instance.contract_path):
            for argument in contract.arguments:
                if isinstance(argument, Scalar) or argument.is_input:
                    self._lookup(argument.name)
            self.references = self._run_oracle() if judged else {}
        self.scalars = {k: v for k, v in self._values.items() if k not in self.buffers}
        self._values.clear()

    def _dtype(self, tensor: Tensor) -> DType:
        return numpy_dtype(self.instance.types.get(tensor.dtype, tensor.dtype))

    def _lookup(self, name: str) -> Any:
        """What a function of the contract gets for its parameter `name`."""
        instance = self.instance
        given = {"xp": self.arrays.xp, "random": self.arrays, **instance.options, **instance.shape}
        if name not in self._arguments:
            if name not in given:
                known = ", ".join([*self._arguments, *given])
                raise UsageError(f"a function of the contract takes `{name}`, but only has {known}")
            return given[name]
        if name not in self._values:
            if name in self._making:
                raise UsageError(f"the contract's input `{name}` depends on itself")
            self._making.append(name)
            self._values[name] = self._make(self._arguments[name])
            self._making.pop()
        return self._values[name]

    def _make(self, argument: Tensor | Scalar) -> Any:
        source = self._overrides.get(argument.name, argument.value)
        if isinstance(argument, Scalar):
            return call_by_name(source, self._lookup) if callable(source) else source
        if not argument.is_input:
            raise UsageError(f"a function of the contract takes the output `{argument.name}`")
        buffer = self.buffers[argument.name]
        if callable(source):
            value = call_by_name(
                source, lambda n: buffer.shape if n == "shape" else self._lookup(n)
            )
        elif source is not None:
            value = source
        elif dtypes.is_integer(buffer.dtype):
            raise UsageError(f"the contract's integer input `{argument.name}` needs a `value`")
        else:
            value = self.arrays.normal(buffer.shape)
        buffer.array[...] = self.arrays.convert(value, buffer.dtype)
        buffer.original = self.arrays.copy(buffer.content)
        return self.arrays.widen(buffer.array, buffer.dtype)

    def _run_oracle(self) -> dict[str, Any]:
        result = call_by_name(self.contract.oracle, self._lookup)
        names = [tensor.name for tensor in self.contract.outputs]
        references = dict(result) if isinstance(result, Mapping) else {names[0]: result}
        if set(references) != set(names):
            raise UsageError(f"the oracle needs to return {names}, but gave {list(references)}")
        for name, reference in references.items():
            if callable(reference):
                continue
            buffer = self.buffers[name]
            if reference is None or tuple(np.shape(reference)) != buffer.shape:
                found = None if reference is None else tuple(np.shape(reference))
                raise UsageError(
                    f"the oracle's `{name}` needs shape {buffer.shape}, but is {found}"
                )
            references[name] = self.arrays.widen(reference, buffer.dtype)
        return references

    def arguments(self) -> dict[str, Any]:
        """What to call the kernel with, in order."""
        return {
            name: self.buffers[name].array if name in self.buffers else self.scalars[name]
            for name in self._arguments
        }

    @property
    def outputs(self) -> list[Buffer]:
        return [buffer for buffer in self.buffers.values() if buffer.tensor.is_output]

    def reset(self) -> None:
        """Restores the inputs, and poisons the outputs and the guard bands."""
        for buffer in self.buffers.values():
            buffer.reset()

    def snapshot(self) -> dict[str, Array]:
        return {buffer.tensor.name: self.arrays.copy(buffer.array) for buffer in self.outputs}

    def output_faults(self, outputs: Mapping[str, Array]) -> list[str]:
        faults = []
        for name, output in outputs.items():
            buffer = self.buffers[name]
            with user_code(self.instance.contract_path):
                faults += compare(
                    name,
                    self.arrays.widen(output, buffer.dtype),
                    self.references[name],
                    buffer.tensor.tolerance or default_tolerance(buffer.dtype),
                )
        return faults

    def memory_faults(self) -> list[str]:
        faults = []
        for name, buffer in self.buffers.items():
            faults += buffer.guard_faults()
            if not buffer.tensor.is_output and bool((buffer.content != buffer.original).any()):
                faults.append(f"the input `{name}` was changed")
        return faults

    def faults(self) -> list[str]:
        """What is wrong after a call. Empty if nothing is."""
        outputs = {buffer.tensor.name: buffer.array for buffer in self.outputs}
        return self.output_faults(outputs) + self.memory_faults()
