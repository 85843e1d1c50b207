"""Estimates a kernel's time on the integer inputs that its contract draws."""

from collections.abc import Mapping
from typing import Any

import numpy as np

import cake
from cake.compiler import Source
from cake.errors import UsageError
from cake.harness import dtypes
from cake.harness.arrays import NumpyArrays
from cake.harness.contract import Scalar, Shape, Tensor, call_by_name, load_contract
from cake.harness.kernel import Kernel
from cake.harness.loading import user_code
from cake.harness.prepare import find_contract, make_instance
from cake.harness.problem import Instance
from cake.runtime import numpy_dtype

# Larger tensors are made up instead, since drawing them would take longer than the estimate.
_MOST_ELEMENTS = 1 << 22


class _TooCostlyError(Exception):
    """An input is large, or is made from a tensor of floats."""


def integer_inputs(instance: Instance) -> dict[str, Any]:
    """The contract's integer scalars and tensors, by name, without drawing any of floats."""
    contract = load_contract(instance.contract_path)
    arrays = NumpyArrays(instance.seed)
    arguments = {argument.name: argument for argument in contract.arguments}
    known: dict[str, Any] = {"xp": np, "random": arrays, **instance.options, **instance.shape}

    def dtype_of(tensor: Tensor) -> np.dtype[Any]:
        return numpy_dtype(instance.types.get(tensor.dtype, tensor.dtype))

    def lookup(name: str) -> Any:
        if name not in known:
            # Without its entry, an input that depends on itself is not found again.
            if (argument := arguments.pop(name, None)) is None:
                raise _TooCostlyError
            known[name] = make(argument)
        return known[name]

    def make(argument: Tensor | Scalar) -> Any:
        value = argument.value
        if isinstance(argument, Scalar):
            return call_by_name(value, lookup) if callable(value) else value
        shape = argument.shape(instance.shape)
        small = np.prod(shape, dtype=float) <= _MOST_ELEMENTS
        if value is None or not small or not dtypes.is_integer(dtype_of(argument)):
            raise _TooCostlyError
        if callable(value):
            value = call_by_name(value, lambda name: shape if name == "shape" else lookup(name))
        return np.broadcast_to(np.asarray(value, np.int64), shape)

    inputs: dict[str, Any] = {}
    with user_code(instance.contract_path):
        for argument in contract.arguments:
            try:
                value = lookup(argument.name)
            except _TooCostlyError:
                continue
            if isinstance(argument, Tensor):
                inputs[argument.name] = np.ascontiguousarray(value, dtype_of(argument))
            elif isinstance(value, int | np.integer):
                inputs[argument.name] = int(value)
    return inputs


def problem_of(
    kernel: Kernel, shape: Shape, settings: Mapping[str, Any], contract: str | None = None
) -> tuple[Source, dict[str, Any]]:
    """The IR, and the `shape` and `data` to give `cake.cost`.

    The sizes that `shape` lacks are those of the contract's first timed shape. A kernel without a
    contract needs them all.
    """
    try:
        path = find_contract(kernel, contract)
    except UsageError:
        if contract is not None:
            raise
        return kernel.named_ir(shape, settings), {"shape": kernel.sizes(shape)}
    timed: Shape = next(iter(load_contract(path).shapes), {})
    usual = {name: size for name, size in timed.items() if name not in settings}
    instance = make_instance(path, {**usual, **shape}, settings, seed=0)
    source = kernel.named_ir(instance.shape, settings)
    return source, {"shape": kernel.sizes(instance.shape), "data": integer_inputs(instance)}


def estimate(
    kernel: Kernel,
    shape: Shape,
    settings: Mapping[str, Any],
    *,
    contract: str | None = None,
    **options: Any,
) -> cake.Estimate:
    """`cake.cost` with its `options`, on the problem that `problem_of` gives."""
    source, problem = problem_of(kernel, shape, settings, contract)
    return cake.cost(source, **problem, **options)
