"""Registers functions as PyTorch custom ops, in the namespace `torch.ops.cake`."""

import functools
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any, ParamSpec, TypeVar

import torch

from cake.errors import UsageError

P = ParamSpec("P")
R = TypeVar("R")

_tracing = ContextVar("tracing", default=False)


def is_tracing() -> bool:
    """Whether PyTorch wants only the shapes of the outputs. The tensors then have no data."""
    return _tracing.get()


def _needs_gradient(value: Any) -> bool:
    if isinstance(value, list):
        return any(_needs_gradient(each) for each in value)
    return isinstance(value, torch.Tensor) and value.requires_grad and torch.is_grad_enabled()


def operator(
    *,
    mutates: Sequence[str] = (),
    save: Callable[..., None] | None = None,
    backward: Callable[..., Any] | None = None,
) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Makes a function that allocates its outputs and calls `launch` into the op of its name.

    Its annotations give the schema. It also runs on fake tensors, where launches do nothing.
    `save` and `backward` are as for `torch.library.register_autograd`.
    """

    def register(function: Callable[P, R]) -> Callable[P, R]:
        name = function.__name__
        definition = torch.library.custom_op(f"cake::{name}", function, mutates_args=mutates)
        if backward is not None:
            definition.register_autograd(backward, setup_context=save)

        def fake(*args: P.args, **kwargs: P.kwargs) -> R:
            token = _tracing.set(True)
            try:
                return function(*args, **kwargs)
            finally:
                _tracing.reset(token)

        definition.register_fake(fake)
        overload: Callable[P, R] = getattr(torch.ops.cake, name).default

        @functools.wraps(function)
        def call(*args: P.args, **kwargs: P.kwargs) -> R:
            if backward is None and _needs_gradient([*args, *kwargs.values()]):
                raise UsageError(f"`{name}` has no gradients; call it under `torch.no_grad()`")
            return overload(*args, **kwargs)

        return call

    return register
