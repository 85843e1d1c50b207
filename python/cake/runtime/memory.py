"""Just enough device memory to run a kernel on a host without a framework."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from cake import _cake
from cake.errors import UsageError
from cake.runtime.interop import device_index
from cake.runtime.watchdog import explaining_timeouts

# NumPy takes as long to import as a kernel takes to compile, so functions import it themselves.
if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import ArrayLike, DTypeLike, NDArray

_CUDA = 2
# CAKE's name: NumPy's name and DLPack's code.
_DTYPES = {
    "u8": ("uint8", 1),
    "i8": ("int8", 0),
    "i16": ("int16", 0),
    "i32": ("int32", 0),
    "i64": ("int64", 0),
    "f8e4m3": ("float8_e4m3fn", 10),
    "f8e5m2": ("float8_e5m2", 12),
    "f16": ("float16", 2),
    "bf16": ("bfloat16", 4),
    "f32": ("float32", 2),
}
_CODES = dict(_DTYPES.values())


def numpy_dtype(dtype: DTypeLike) -> np.dtype[Any]:
    """The NumPy dtype for one of CAKE's names, such as `bf16`, or for a NumPy type."""
    import numpy as np

    if isinstance(dtype, str) and dtype.startswith(("bf", "f8")):
        import ml_dtypes  # noqa: F401 (it teaches NumPy the narrow floats, and is slow to import)

    try:
        result = np.dtype(_DTYPES[dtype][0] if isinstance(dtype, str) else dtype)
    except (KeyError, TypeError):
        result = None
    if result is None or result.name not in _CODES or not result.isnative:
        raise UsageError(f"needs one of the dtypes {', '.join(_DTYPES)}, but got {dtype}")
    return result


def _naturals(what: str, values: int | Iterable[int]) -> tuple[int, ...]:
    try:
        result = tuple(map(operator.index, values if isinstance(values, Iterable) else [values]))
    except TypeError:
        result = (-1,)
    if not all(0 <= value < 2**62 for value in result):
        raise UsageError(f"`{what}` needs whole numbers from 0 to 2^62, but got {values!r}")
    return result


def _dense_strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


@dataclass(frozen=True, eq=False)
class DeviceArray:
    """An array on a GPU, which programs and frameworks take through DLPack.

    Make one with `empty` or `from_numpy`. `strides` are in elements. Copies wait for the GPU.
    """

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    strides: tuple[int, ...]
    device: int
    _memory: _cake.Memory
    _offset: int = 0

    @classmethod
    def empty(cls, shape: int | Iterable[int], dtype: DTypeLike, device: int = 0) -> DeviceArray:
        extents, element = _naturals("shape", shape), numpy_dtype(dtype)
        size = math.prod(extents) * element.itemsize
        if size >= 2**62:
            raise UsageError(f"an array of shape {extents} is too large to address")
        memory = _cake.Memory(device_index(device), size)
        return cls(extents, element, _dense_strides(extents), device, memory)

    @classmethod
    def from_numpy(cls, array: ArrayLike, device: int = 0) -> DeviceArray:
        """A contiguous copy of `array`."""
        import numpy as np

        host = np.asarray(array)
        result = cls.empty(host.shape, host.dtype, device)
        result.copy_from(host)
        return result

    @property
    def address(self) -> int:
        return self._memory.address() + self._offset

    @property
    def nbytes(self) -> int:
        """The bytes from the first element to the end of the last."""
        if 0 in self.shape:
            return 0
        last = sum((n - 1) * stride for n, stride in zip(self.shape, self.strides, strict=True))
        return (last + 1) * self.dtype.itemsize

    def view(
        self,
        dtype: DTypeLike,
        shape: int | Iterable[int],
        offset: int = 0,
        strides: Iterable[int] | None = None,
    ) -> DeviceArray:
        """Another array over the same memory, starting `offset` bytes into this one."""
        extents, (start,) = _naturals("shape", shape), _naturals("offset", [offset])
        steps = _dense_strides(extents) if strides is None else _naturals("strides", strides)
        if len(steps) != len(extents):
            raise UsageError(f"needs a stride for each extent of {extents}, but got {steps}")
        view = DeviceArray(
            extents, numpy_dtype(dtype), steps, self.device, self._memory, self._offset + start
        )
        if start + view.nbytes > self.nbytes:
            raise UsageError(
                f"a view of {view.nbytes} bytes at offset {start} does not fit in {self.nbytes}"
            )
        return view

    def _mirror(self, *, download: bool) -> tuple[memoryview, NDArray[Any]]:
        """Host bytes for the array's span, and an array over them with the same layout."""
        import numpy as np

        span = np.empty(self.nbytes, np.uint8).data
        if download:
            with explaining_timeouts():
                self._memory.download(self._offset, span)
        strides = [stride * self.dtype.itemsize for stride in self.strides]
        return span, np.ndarray(self.shape, self.dtype, span, 0, strides if span else None)

    def numpy(self) -> NDArray[Any]:
        """A copy on the host."""
        return self._mirror(download=True)[1]

    def copy_from(self, array: NDArray[Any]) -> None:
        if array.shape != self.shape or array.dtype != self.dtype:
            raise UsageError(
                f"needs an array of {self.dtype} and shape {self.shape}, "
                f"but got {array.dtype} and {array.shape}"
            )
        # What lies between the rows of a view goes back as it was.
        span, host = self._mirror(download=self.strides != _dense_strides(self.shape))
        host[...] = array
        with explaining_timeouts():
            self._memory.upload(self._offset, span)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _CUDA, self.device

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        """Shares the memory. It orders no streams: launches on the array are the caller's own."""
        if copy or dl_device not in (None, self.__dlpack_device__()):
            raise BufferError("a DeviceArray shares its memory and makes no copy; use `numpy()`")
        return _cake.export_tensor(
            self._memory,
            self.address,
            self.device,
            _CODES[self.dtype.name],
            8 * self.dtype.itemsize,
            self.shape,
            self.strides,
            max_version is not None and max_version[0] >= 1,
        )

    def __repr__(self) -> str:
        return f"DeviceArray(shape={self.shape}, dtype={self.dtype}, device={self.device})"
