"""Reads the arguments and the compile-time parameters of a kernel or a program."""

from __future__ import annotations

import ast
import inspect
import numbers
import types
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from cake.errors import UsageError
from cake.lang import attributes
from cake.lang.interpreter import expressions
from cake.lang.interpreter.frames import Frame, suggest
from cake.lang.interpreter.source import FunctionNode
from cake.lang.trace import fail
from cake.lang.types import DTYPES, DType, TensorAnnotation, TensorOption, f32, i32, i64
from cake.lang.values import Value, describe

_ANNOTATION_HELP = (
    'write a tensor as `x: In[f32, "N"]` and a scalar as `k: i32`; '
    "put compile-time parameters after `*`"
)


def parameter_defaults(function: types.FunctionType) -> dict[str, Any]:
    """The keyword-only parameters; one without a default has None."""
    return {
        name: None if parameter.default is parameter.empty else parameter.default
        for name, parameter in inspect.signature(function, follow_wrapped=False).parameters.items()
        if parameter.kind is parameter.KEYWORD_ONLY
    }


def _like_default(name: str, value: Any, default: Any) -> Any:
    if isinstance(value, Value):
        raise UsageError(f"`{name}` is a compile-time parameter, but got {describe(value)}")
    if isinstance(default, DType) or (
        default is None and isinstance(value, str) and value in DTYPES
    ):
        dtype = DTYPES.get(value, value) if isinstance(value, str) else value
        if not isinstance(dtype, DType):
            raise UsageError(
                f"`{name}` needs an element type ({', '.join(DTYPES)}), but got {value!r}"
            )
        return dtype
    if type(default) in (int, float) and value is not None:
        if not isinstance(value, numbers.Real):
            raise UsageError(
                f"`{name}` needs a number like its default, {default}, but got {value!r}"
            )
        return int(value) if isinstance(value, numbers.Integral) else float(value)
    return value


def bind_parameters(function: types.FunctionType, given: Mapping[str, Any]) -> dict[str, Any]:
    """The value of each compile-time parameter."""
    parameters = parameter_defaults(function)
    for name, value in given.items():
        if name not in parameters:
            advice = suggest(name, parameters) or f"it has {', '.join(parameters) or 'none'}"
            raise UsageError(
                f"`{function.__name__}` has no compile-time parameter `{name}`; {advice}"
            )
        parameters[name] = _like_default(name, value, parameters[name])
    for name in parameters:
        if name not in given and name not in (function.__kwdefaults__ or {}):
            raise UsageError(f"`{function.__name__}` needs a value for its parameter `{name}`")
    return parameters


@dataclass(frozen=True)
class Argument:
    name: str
    type: str
    # The sizes that a tensor's dimensions name.
    sizes: tuple[str, ...] = ()


def _tensor(name: str, annotation: TensorAnnotation, parameters: Mapping[str, Any]) -> Argument:
    entries = [parameters.get(x, x) if isinstance(x, str) else x for x in annotation.entries]
    dtype = attributes.as_dtype(entries[0] if entries else None)
    options = "".join(f", {x.ir}" for x in entries if isinstance(x, TensorOption))
    shape = [x for x in entries[1:] if not isinstance(x, TensorOption)]
    sizes = tuple(x for x in shape if isinstance(x, str))
    for size in sizes:
        if not size.isidentifier():
            fail(
                f"a dimension must be a number or a name, but got `{size}`",
                help="give it a name of its own, and relate the sizes with `require`",
            )
        if (normal := unicodedata.normalize("NFKC", size)) != size:
            fail(
                f"the size {size!a} is not how Python spells that name, which is {normal!a}",
                help="use Python's spelling, so that `grid` and a contract's functions can name it",
            )
    dimensions = ", ".join(
        attributes.string(x) if isinstance(x, str) else str(attributes.as_count(x, "a dimension"))
        for x in shape
    )
    if not shape:
        fail(f"the tensor `{name}` needs at least one dimension")
    return Argument(
        name, f"!cake.tensor<{annotation.access} [{dimensions}] {dtype.ir}{options}>", sizes
    )


def _argument(
    frame: Frame, node: ast.arg, annotation: Any, parameters: Mapping[str, Any]
) -> Argument:
    if node.annotation is None:
        fail(f"the argument `{node.arg}` needs an annotation", help=_ANNOTATION_HELP)
    if isinstance(annotation, str):
        # It was quoted, or its evaluation was put off.
        annotation = expressions.evaluate(frame, node.annotation)
    if isinstance(annotation, str):
        annotation = parameters.get(annotation, DTYPES.get(annotation, annotation))
    if isinstance(annotation, TensorAnnotation):
        return _tensor(node.arg, annotation, parameters)
    if not any(annotation is dtype for dtype in (i32, i64, f32)):
        fail(
            f"the argument `{node.arg}` must be a tensor, an i32, an i64 or an f32, "
            f"but got {describe(annotation)}",
            help=_ANNOTATION_HELP,
        )
    return Argument(node.arg, annotation.ir)


def read_arguments(
    frame: Frame, node: FunctionNode, function: types.FunctionType, parameters: Mapping[str, Any]
) -> list[Argument]:
    """The run-time arguments. `frame` is the scope of their annotations."""
    names = node.args
    if names.vararg or names.kwarg:
        fail("a kernel or a program takes no `*args` and no `**keywords`")
    if names.defaults:
        frame.node = names.defaults[0]
        fail("a run-time argument takes no default", help="put compile-time parameters after `*`")
    arguments = []
    for argument in (*names.posonlyargs, *names.args):
        frame.node = argument
        arguments.append(
            _argument(frame, argument, function.__annotations__.get(argument.arg), parameters)
        )
    frame.node = node
    return arguments
