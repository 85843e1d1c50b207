"""Tiles in registers: maps, reductions, changes of layout, and `wgmma`."""

from __future__ import annotations

import functools
import operator
import re
from collections.abc import Callable, Sequence
from typing import Any

from cake.lang import arithmetic, attributes, functions, numeric
from cake.lang.attributes import as_count, as_dtype, as_int, as_tuple, entries
from cake.lang.interpreter import calls
from cake.lang.trace import Mode, current, fail, mismatch
from cake.lang.types import DType, i1, i32
from cake.lang.values import Value, describe, emit, emit_shared, expect, wrap

LAYOUTS = ("wgmma_acc", "wgmma_a", "mma_acc", "mma_a", "mma_b", "tmem")
_SHAPE = r"(?P<rows>\d+)x(?P<columns>\d+)"


class Fragment(
    numeric.Numeric, pattern=rf"!cake\.fragment<{_SHAPE}x{numeric.ELEMENT}, (?P<layout>\w+)"
):
    """A tile, or one value for each of its rows or columns, spread over a warp or a warpgroup."""

    noun = "a {rows}x{columns} fragment of {dtype} ({layout})"

    def __init__(self, handle: int, type: str, match: re.Match[str]) -> None:
        super().__init__(handle, type, match)
        self.shape = int(match["rows"]), int(match["columns"])
        self.layout = match["layout"]
        self.partial = type.endswith("partial>")
        self.map_elements = _map_elements

    def row_index(self) -> Any:
        """The index of each row."""
        return _coordinates(self.shape[0], 1, self.layout)

    def column_index(self) -> Any:
        """The index of each column."""
        return _coordinates(1, self.shape[1], self.layout)

    def max(self, axis: int = 1, *, partial: bool = False) -> Any:
        return reduce(functions.maximum, self, axis, partial=partial)

    def min(self, axis: int = 1, *, partial: bool = False) -> Any:
        return reduce(functions.minimum, self, axis, partial=partial)

    def sum(self, axis: int = 1, *, partial: bool = False) -> Any:
        return reduce(operator.add, self, axis, partial=partial)

    def __getitem__(self, index: Any) -> Any:
        parts = as_tuple(index)
        if len(parts) > 2 or not all(isinstance(p, slice) and p.step is None for p in parts):
            fail(
                "a fragment takes slices of rows and columns, such as `f[:, 0:64]`",
                help="`.unpack()` gives the thread's own elements",
            )
        offsets, sizes = [], []
        for part, extent in zip((*parts, slice(None)), self.shape, strict=False):
            first, last = (
                default if bound is None else as_int(bound, "a bound of a fragment's slice")
                for bound, default in ((part.start, 0), (part.stop, extent))
            )
            first, last = (bound + extent * (bound < 0) for bound in (first, last))
            offsets.append(first)
            sizes.append(last - first)
        text = entries(
            offsets=attributes.array(offsets, "an offset"), sizes=attributes.array(sizes, "a size")
        )
        return emit("cake.slice", self, attributes=text)

    def as_operand(self) -> Any:
        """A 16-bit accumulator tile as operand A of `wgmma` or `mma`."""
        return emit("cake.as_operand", self)

    def as_operand_b(self, *, transposed: bool = False) -> Any:
        """A warp's 16-bit tile as operand B of `mma`, or at no cost its transpose."""
        text = entries(transposed=attributes.unit(transposed, "`transposed`"))
        return emit("cake.as_operand_b", self, attributes=text)

    def warp_slice(self) -> Any:
        """The warp's own 16 rows."""
        return emit("cake.warp_slice", self)

    def pin(self) -> Any:
        """The same fragment, made before later barriers and waits, and used after earlier ones."""
        return emit("cake.pin", self)

    def unpack(self) -> Any:
        """The thread's own elements as a vector, in register order."""
        return emit("cake.unpack", self)


def fragment_type(rows: Any, columns: Any, dtype: DType, layout: Any, partial: Any = False) -> str:
    shape = f"{as_count(rows, '`rows`')}x{as_count(columns, '`columns`')}"
    options = attributes.choice(layout, "`layout`", LAYOUTS)
    options += ", partial" * attributes.as_flag(partial, "`partial`")
    return f"!cake.fragment<{shape}x{dtype.ir}, {options}>"


def _coordinates(rows: int, columns: int, layout: str) -> Any:
    if rows == columns:
        mismatch("the fragment has only one index along this axis")
    type = fragment_type(rows, columns, i32, layout)
    return arithmetic.mark_nonnegative(emit_shared("cake.coordinates", type=type, harmless=False))


def fragment(
    value: Any,
    dtype: DType,
    rows: int,
    columns: int,
    layout: str = "wgmma_acc",
    *,
    partial: bool = False,
) -> Any:
    """A fragment with `value` in each element."""
    dtype = as_dtype(dtype)
    type = fragment_type(rows, columns, dtype, layout, partial)
    return emit("cake.splat", arithmetic.scalar(value, dtype, "the value"), type=type)


def accumulator(dtype: DType, rows: int, columns: int) -> Any:
    """Zeros, in the layout that `wgmma` adds to."""
    return fragment(0, dtype, rows, columns)


def pack(
    elements: Any, rows: int, columns: int, layout: str = "wgmma_acc", *, partial: bool = False
) -> Any:
    """The fragment in which each thread holds `elements`; the inverse of `unpack`."""
    source = elements if isinstance(elements, numeric.Vector) else numeric.vector(elements)
    return emit(
        "cake.pack", source, type=fragment_type(rows, columns, source.dtype, layout, partial)
    )


def _with_body(
    name: str,
    inputs: Sequence[Fragment],
    text: str,
    copies: int,
    body: Callable[[list[Any]], list[Any]],
) -> list[Any]:
    """Adds an op whose body takes `copies` elements of each input."""
    trace = current()
    if trace.mode is Mode.ELEMENT:
        fail(
            "a function of elements cannot work on whole fragments",
            rule="misplaced",
            help="pass each fragment as an argument of `elementwise`",
        )
    types = [source.dtype.ir for source in inputs] * copies
    (block,) = trace.open(name, [source.handle for source in inputs], text, [types])
    trace.blocks.append(block)
    outer, trace.mode = trace.mode, Mode.ELEMENT
    elements = [wrap(argument) for argument in block.arguments]
    if copies == 1:
        for element, source in zip(elements, inputs, strict=True):
            arithmetic.mark_nonnegative(element, source.nonnegative)
    yielded = body(elements)
    emit("cake.yield", *yielded)
    trace.mode = outer
    trace.blocks.pop()
    return [
        arithmetic.mark_nonnegative(wrap(result), element.nonnegative)
        for result, element in zip(trace.close(), yielded, strict=True)
    ]


def _map_elements(function: Callable[..., Any], operands: Sequence[Any]) -> Any:
    inputs = {operand.handle: operand for operand in operands if isinstance(operand, Fragment)}
    single = True

    def body(elements: list[Any]) -> list[Any]:
        nonlocal single
        element_of = dict(zip(inputs, elements, strict=True))
        result = function(
            *(element_of[x.handle] if isinstance(x, Fragment) else x for x in operands)
        )
        single = not isinstance(result, tuple | list)
        what = "the result for an element"
        return [
            arithmetic.scalar(item, arithmetic.common_dtype([item], what), what)
            for item in as_tuple(result)
        ]

    results = _with_body("cake.map", list(inputs.values()), "", 1, body)
    return results[0] if single else tuple(results)


def elementwise(function: Callable[..., Any], /, *operands: Any) -> Any:
    """Applies a function of scalars to each element, in one map. It may return a tuple."""
    if not any(isinstance(operand, Fragment) for operand in operands):
        mismatch("`elementwise` needs at least one fragment")
    return _map_elements(functools.partial(calls.invoke, function), operands)


def reduce(
    combine: Callable[[Any, Any], Any], source: Any, /, axis: int = 1, *, partial: bool = False
) -> Any:
    """Combines the elements along `axis`. For a tuple of fragments, `combine` takes two tuples."""
    inputs = [expect(x, Fragment, "what is reduced", "a fragment") for x in as_tuple(source)]
    count = len(inputs)
    single = isinstance(source, Fragment)
    if as_int(axis, "`axis`") not in (-2, -1, 0, 1):
        fail(f"`axis` must be 0 or 1, but got {axis}")

    def body(elements: list[Any]) -> list[Any]:
        pair = elements if single else (tuple(elements[:count]), tuple(elements[count:]))
        result = as_tuple(calls.invoke(combine, *pair))
        if len(result) != count:
            mismatch(f"the combiner must return {count} values, but got {len(result)}")
        return [
            arithmetic.scalar(item, like.dtype, "the combiner's result")
            for item, like in zip(result, inputs, strict=True)
        ]

    text = entries(axis=f"{axis % 2} : i32", partial=attributes.unit(partial, "`partial`"))
    results = _with_body("cake.reduce", inputs, text, 2, body)
    return results[0] if single else tuple(results)


class Token(Value, pattern=rf"!cake\.token<{_SHAPE}"):
    """A product in flight, which holds its accumulator."""

    noun = "a {rows}x{columns} product in flight"

    def wait(self, pending: int | None = None) -> Any:
        """Waits for the product, and returns the accumulator."""
        return wait_all(self, pending=pending)[0]


def wgmma(
    a: Any, b: Any, /, *, into: Any = None, accumulate: Any = None, sparse: Any = None
) -> Any:
    """Starts `into + a @ b` as one group. Where `accumulate` is false, the product overwrites.

    With `sparse`, the thread's words of metadata, `a` holds two of every four elements of a row.
    """
    operands = [
        expect(a, Value, "operand A", "a view or a fragment"),
        expect(b, Value, "operand B", "a view"),
    ]
    if into is not None:
        operands.append(expect(into, Value, "`into`", "a fragment or a product in flight"))
    flagged = accumulate is not None and accumulate is not True
    if flagged:
        operands.append(arithmetic.scalar(arithmetic.truth(accumulate), i1, "`accumulate`"))
    if sparse is not None:
        words = sparse if isinstance(sparse, list | tuple | numeric.Vector) else [sparse]
        operands.append(words if isinstance(words, numeric.Vector) else numeric.vector(words, i32))
    sizes = attributes.segments(1, 1, int(into is not None), int(flagged), int(sparse is not None))
    return emit("cake.wgmma", *operands, attributes=entries(operandSegmentSizes=sizes))


def wait_all(*products: Any, pending: int | None = None) -> tuple[Any, ...]:
    """Waits for several products at once, and returns their accumulators."""
    for product in products:
        if not isinstance(product, Token):
            mismatch(f"only a product in flight can be waited for, but got {describe(product)}")
    text = entries(pending=attributes.count(pending, "`pending`", 0))
    results = current().add("cake.wgmma_wait", [product.handle for product in products], text)
    return tuple(wrap(result) for result in results)
