"""Compiles corpus kernels on demand, and launches them on PyTorch tensors."""

import contextlib
import functools
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

import ml_dtypes
import torch

import cake
from cake.compiler import Compiled, Source
from cake.errors import CompileError, UsageError
from cake.harness import corpus
from cake.harness.kernel import find_kernel

_TYPES = {torch.bfloat16: "bf16", torch.float32: "f32", torch.int32: "i32", torch.int64: "i64"}
_ALIGNMENT = 16
_simulating = ContextVar("simulating", default=False)


@contextlib.contextmanager
def simulated() -> Iterator[None]:
    """Within it, the functions take tensors on the CPU and run their kernels in the simulator."""
    token = _simulating.set(True)
    try:
        yield
    finally:
        _simulating.reset(token)


@functools.cache
def _source(kernel: str, **parameters: Any) -> Source:
    spec = str(corpus.root() / kernel) if kernel.endswith(".py") else kernel
    return find_kernel(spec).named_ir({}, parameters)


@functools.cache
def _compiled(kernel: str, **parameters: Any) -> Compiled:
    return cake.compile(_source(kernel, **parameters))


def _as_array(value: Any) -> Any:
    if not isinstance(value, torch.Tensor):
        return value
    if value.device.type != "cpu":
        raise UsageError(f"the simulator needs tensors on the CPU, but got one on {value.device}")
    if value.dtype == torch.bfloat16:
        return value.view(torch.int16).numpy().view(ml_dtypes.bfloat16)
    return value.numpy()


def launch(kernel: str, *arguments: Any, **parameters: Any) -> None:
    """Queues a workload's kernel, or that of a file in the corpus, on PyTorch's current stream."""
    if any(isinstance(value, torch.Tensor) and value.requires_grad for value in arguments):
        if torch.is_grad_enabled():
            raise UsageError("these kernels have no gradients; call them under `torch.no_grad()`")
        arguments = tuple(x.detach() if isinstance(x, torch.Tensor) else x for x in arguments)
    if not _simulating.get():
        _compiled(kernel, **parameters)(*arguments)
        return
    report = cake.simulate(_source(kernel, **parameters), *map(_as_array, arguments))
    if report.verdict != "pass":
        raise CompileError(report.findings)


def element_type(name: str, tensor: torch.Tensor, *allowed: str) -> str:
    """CAKE's name for the type of the argument `name`, which must be one of `allowed`."""
    if not isinstance(tensor, torch.Tensor):
        raise UsageError(f"`{name}` needs a tensor, but got {type(tensor).__name__}")
    if (found := _TYPES.get(tensor.dtype)) is None or found not in allowed:
        raise UsageError(f"`{name}` needs to be {' or '.join(allowed)}, but is {tensor.dtype}")
    return found


def expect_shape(name: str, tensor: torch.Tensor, *shape: int) -> None:
    if tensor.shape != shape:
        raise UsageError(f"`{name}` needs shape {list(shape)}, but has {list(tensor.shape)}")


def dense(tensor: torch.Tensor) -> torch.Tensor:
    """An input as kernels take it. Only one that is scattered or misaligned is copied."""
    if tensor.is_contiguous() and tensor.data_ptr() % _ALIGNMENT == 0:
        return tensor
    return tensor.clone(memory_format=torch.contiguous_format)


def dense_rows(tensor: torch.Tensor) -> torch.Tensor:
    """Like `dense`, for an input that is `strided`, such as a part of a fused projection."""
    *outer, last = tensor.stride()
    steps = (tensor.data_ptr(), *(stride * tensor.element_size() for stride in outer))
    return tensor if last == 1 and not any(step % _ALIGNMENT for step in steps) else dense(tensor)
