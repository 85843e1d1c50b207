"""Compiles corpus kernels on demand, and launches them on PyTorch tensors."""

import contextlib
import functools
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from typing import Any

import torch

import cake
from cake import portfolio, runtime
from cake.compiler import Compiled
from cake.compiler.pipeline import plan_of
from cake.errors import CompileError, UsageError
from cake.harness import corpus
from cake.harness.kernel import find_kernel
from cake.ops.operators import is_tracing

_TYPES = {
    torch.bfloat16: "bf16",
    torch.float16: "f16",
    torch.float32: "f32",
    torch.float8_e4m3fn: "f8e4m3",
    torch.float8_e5m2: "f8e5m2",
    torch.int8: "i8",
    torch.int16: "i16",
    torch.int32: "i32",
    torch.int64: "i64",
}
_simulating = ContextVar("simulating", default=False)


@contextlib.contextmanager
def simulated() -> Iterator[None]:
    """Within it, the functions take tensors on the CPU and run their kernels in the simulator."""
    token = _simulating.set(True)
    try:
        yield
    finally:
        _simulating.reset(token)


def _fits(tensor: torch.Tensor, declared: Mapping[str, Any]) -> bool:
    alignment = declared.get("alignment", 16)
    if tensor.data_ptr() % alignment:
        return False
    if tensor.is_contiguous():
        return True
    *outer, last = tensor.stride()
    aligned = not any(stride * tensor.element_size() % alignment for stride in outer)
    return declared.get("strided", False) and last == 1 and aligned


def _as_array(value: Any) -> Any:
    if not isinstance(value, torch.Tensor):
        return value
    if value.device.type != "cpu":
        raise UsageError(f"the simulator needs tensors on the CPU, but got one on {value.device}")
    bits = getattr(torch, f"int{8 * value.element_size()}")
    return value.view(bits).numpy().view(runtime.numpy_dtype(_TYPES[value.dtype]))


class _Kernel:
    """One build of a kernel. Without a target it is simulated."""

    def __init__(self, name: str, target: str | None, parameters: Mapping[str, Any]) -> None:
        spec = str(corpus.root() / name) if name.endswith(".py") else name
        self.source = find_kernel(spec, target).named_ir({}, parameters)
        self.compiled: Compiled | None = cake.compile(self.source) if target else None
        self.program = (self.compiled.plan if self.compiled else plan_of(self.source))["program"]

    def __call__(self, arguments: tuple[Any, ...], device: torch.device) -> None:
        values, writes = [], False
        for value, declared in zip(arguments, self.program["arguments"], strict=True):
            if "shape" in declared:
                # Servers often keep FP8 as bytes.
                if declared["dtype"] == "f8e4m3" and value.dtype == torch.uint8:
                    value = value.view(torch.float8_e4m3fn)
                element_type(declared["name"], value, declared["dtype"])
                value = value.detach() if value.requires_grad else value
                if "access" in declared:
                    writes = writes or value.numel() > 0
                elif not _fits(value, declared):
                    value = value.clone(memory_format=torch.contiguous_format)
            values.append(value)
        if not writes:
            return
        if self.compiled is None:
            report = cake.simulate(self.source, *map(_as_array, values))
            if report.verdict != "pass":
                raise CompileError(report.findings)
        elif "workspaces" in self.program:
            size = self.compiled.workspace_bytes(*values)
            self.compiled(*values, workspace=torch.empty(size, dtype=torch.uint8, device=device))
        else:
            self.compiled(*values)


@functools.cache
def _build(name: str, target: str | None, /, **parameters: Any) -> _Kernel:
    return _Kernel(name, target, parameters)


@functools.cache
def _target(device: torch.device) -> str:
    if device.type != "cuda":
        raise UsageError(f"needs tensors on a CUDA device, but got one on {device}")
    return runtime.devices()[int(device.index)].target


def launch(kernel: str, /, *arguments: Any, **parameters: Any) -> None:
    """Queues a workload's kernel, or that of a file in the corpus, on PyTorch's current stream.

    The first argument is a tensor. An input that is scattered or misaligned is copied, and PyTorch
    allocates the workspace. Nothing runs if every output is empty, or while PyTorch traces.
    """
    if not is_tracing():
        device = arguments[0].device
        target = None if _simulating.get() else _target(device)
        _build(kernel, target, **parameters)(arguments, device)


_dispatcher = functools.cache(portfolio.load)


@functools.lru_cache(maxsize=4096)
def _settings(name: str, /, **sizes: int) -> Mapping[str, Any]:
    return _dispatcher(name).route(sizes).settings


def dispatch(name: str, sizes: Mapping[str, int], /, *arguments: Any, **parameters: Any) -> None:
    """Launches the variant to which a portfolio routes `sizes`. No other variant is compiled."""
    if not is_tracing():
        launch(name, *arguments, **_settings(name, **sizes), **parameters)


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


def extents(name: str, tensor: torch.Tensor, axes: str) -> tuple[int, ...]:
    """The shape of a tensor that has one dimension for each of `axes`, such as "M, K"."""
    if tensor.ndim != axes.count(",") + 1:
        raise UsageError(f"`{name}` needs shape [{axes}], but has {list(tensor.shape)}")
    return tuple(tensor.shape)
