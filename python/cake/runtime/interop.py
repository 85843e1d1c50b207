"""Streams and tensors of other libraries.

A type with DLPack's C exchange table needs none of this: the module reads its tensors directly.
"""

from __future__ import annotations

import sys
from typing import Any

from cake.errors import UsageError

# DLPack reserves 0, and calls CUDA's default stream 1.
_LEGACY_STREAM = 1


def device_index(device: object) -> int:
    if not isinstance(device, int) or not 0 <= device < 2**31:
        raise UsageError(f"`device` needs the index of a GPU, but got {device!r}")
    return device


def stream_handle(stream: Any) -> int:
    """The `CUstream` of a PyTorch, CuPy or `cuda.core` stream, or the handle itself."""
    handle = stream
    if hasattr(stream, "cuda_stream"):
        handle = stream.cuda_stream
    elif hasattr(stream, "__cuda_stream__"):
        handle = stream.__cuda_stream__()[1]
    elif hasattr(stream, "ptr"):
        handle = stream.ptr
    if type(handle) is not int or not 0 <= handle < 2**64:
        raise UsageError(f"`stream` needs a CUDA stream or its handle, but got {stream!r}")
    return handle


def device_of(tensor: Any) -> tuple[int, int]:
    kind, index = tensor.__dlpack_device__()
    if not (0 <= kind < 2**31 and 0 <= index < 2**31):
        raise BufferError(f"it is on the unknown device ({kind}, {index})")
    return int(kind), int(index)


def current_stream(tensor: object, device: int) -> int:
    """The current stream of the tensor's framework; the default stream if it has none."""
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    if torch and isinstance(tensor, torch.Tensor):
        return stream_handle(torch.cuda.current_stream(device))
    if cupy and isinstance(tensor, cupy.ndarray):
        return stream_handle(cupy.cuda.get_current_stream(device))
    return 0


def capsule_of(tensor: Any, stream: int) -> object:
    """Exports `tensor`, which its framework makes ready for work on `stream`."""
    stream = stream or _LEGACY_STREAM
    try:
        return tensor.__dlpack__(stream=stream, max_version=(1, 1))
    except TypeError:
        return tensor.__dlpack__(stream=stream)
