"""The few array operations that differ between NumPy on the CPU and PyTorch on the GPU."""

import abc
from collections.abc import Sequence
from types import ModuleType
from typing import Any

import numpy as np

from cake.errors import DeviceError
from cake.harness import dtypes

Array = Any
DType = np.dtype[Any]


class Random(abc.ABC):
    """What a contract draws its inputs from."""

    @abc.abstractmethod
    def normal(self, shape: Sequence[int]) -> Array:
        """Mean 0 and variance 1."""

    @abc.abstractmethod
    def uniform(self, shape: Sequence[int]) -> Array:
        """From 0 up to but not including 1."""

    @abc.abstractmethod
    def integers(self, low: int, high: int, shape: Sequence[int]) -> Array:
        """From `low` up to but not including `high`."""


class Arrays(Random):
    xp: ModuleType

    @abc.abstractmethod
    def filled(self, size: int, byte: int) -> Array:
        """`size` bytes."""

    @abc.abstractmethod
    def view(self, memory: Array, dtype: DType) -> Array: ...

    @abc.abstractmethod
    def convert(self, value: Any, dtype: DType) -> Array: ...

    @abc.abstractmethod
    def copy(self, array: Array) -> Array: ...

    def widen(self, array: Array, dtype: DType) -> Array:
        return self.convert(array, np.dtype(np.int64 if dtypes.is_integer(dtype) else np.float64))


class NumpyArrays(Arrays):
    def __init__(self, seed: int) -> None:
        self.xp = np
        self._generator = np.random.default_rng(seed)

    def normal(self, shape: Sequence[int]) -> Array:
        return self._generator.standard_normal(shape)

    def uniform(self, shape: Sequence[int]) -> Array:
        return self._generator.random(shape)

    def integers(self, low: int, high: int, shape: Sequence[int]) -> Array:
        return self._generator.integers(low, high, shape)

    def filled(self, size: int, byte: int) -> Array:
        return np.full(size, byte, np.uint8)

    def view(self, memory: Array, dtype: DType) -> Array:
        return memory.view(dtype)

    def convert(self, value: Any, dtype: DType) -> Array:
        # Poison is a NaN, and converting it is no fault.
        with np.errstate(invalid="ignore"):
            return np.asarray(value).astype(dtype)

    def copy(self, array: Array) -> Array:
        return array.copy()


def import_torch() -> Any:
    try:
        import torch
    except ImportError as error:
        raise DeviceError(f"needs PyTorch, which cannot be imported: {error}") from None
    if not torch.cuda.is_available():
        raise DeviceError(f"needs PyTorch with CUDA, but PyTorch {torch.__version__} sees no GPU")
    return torch


class TorchArrays(Arrays):
    """PyTorch names its element types as NumPy and ml_dtypes do."""

    def __init__(self, seed: int) -> None:
        self.xp = import_torch()
        generator = self.xp.Generator("cuda").manual_seed(seed)
        self._options = {"generator": generator, "device": "cuda"}

    def normal(self, shape: Sequence[int]) -> Array:
        return self.xp.randn(shape, dtype=self.xp.float64, **self._options)

    def uniform(self, shape: Sequence[int]) -> Array:
        return self.xp.rand(shape, dtype=self.xp.float64, **self._options)

    def integers(self, low: int, high: int, shape: Sequence[int]) -> Array:
        return self.xp.randint(low, high, shape, **self._options)

    def filled(self, size: int, byte: int) -> Array:
        return self.xp.full((size,), byte, dtype=self.xp.uint8, device="cuda")

    def view(self, memory: Array, dtype: DType) -> Array:
        return memory.view(getattr(self.xp, dtype.name))

    def convert(self, value: Any, dtype: DType) -> Array:
        return self.xp.as_tensor(value, device="cuda").to(getattr(self.xp, dtype.name))

    def copy(self, array: Array) -> Array:
        return array.clone()
