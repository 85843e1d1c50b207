"""Tensor memory: its buffers, their loads and stores, and products into them."""

from __future__ import annotations

import re
from typing import Any

from cake.lang import arithmetic, attributes, numeric
from cake.lang.attributes import as_count, as_dtype, as_tuple, entries
from cake.lang.fragments import Fragment
from cake.lang.memory import View, as_view, indices, unpack_shape
from cake.lang.trace import current, fail, mismatch
from cake.lang.types import DTYPES_BY_IR, DType, i1
from cake.lang.values import Value, describe, emit, expect


class Tmem(Value, pattern=rf"!cake_res\.tmem<(?P<shape>[\dx]+)x{numeric.ELEMENT}"):
    """A buffer in tensor memory, or a part of one."""

    noun = "{shape} of {dtype} in tensor memory"

    def __init__(self, handle: int, type: str, match: re.Match[str]) -> None:
        super().__init__(handle, type, match)
        self.dtype = DTYPES_BY_IR[match["dtype"]]
        self.shape = tuple(map(int, match["shape"].split("x")))

    def __getitem__(self, stage: Any) -> Any:
        if isinstance(stage, tuple | list | slice):
            mismatch("tensor memory takes one index, a stage", help="use `.columns(first, n)`")
        return emit("cake_res.tmem_stage", self, *indices(stage))

    def __iter__(self) -> Any:
        fail(f"cannot iterate over {describe(self)}", help="loop over `range` and index it")

    def columns(self, first: Any, count: int) -> Any:
        """`count` columns of one matrix."""
        text = entries(size=f"{as_count(count, 'the length of a slice')} : i32")
        return emit("cake_res.tmem_columns", self, *indices([first]), attributes=text)

    def bitcast(self, dtype: DType) -> Any:
        return emit("cake_res.tmem_bitcast", self, attributes=entries(element=as_dtype(dtype).ir))


class Loading(Value, pattern=r"!cake\.loading<"):
    """A load from tensor memory in flight, which holds its fragment."""

    noun = "a load in flight"

    def wait(self) -> Any:
        """Waits for all of the warp's loads, and returns the fragment of this one."""
        return emit("cake.tmem_wait", self)


def _tmem(value: Any, what: str = "the view") -> Tmem:
    return expect(value, Tmem, what, "in tensor memory")


def tmem(
    dtype: DType,
    *shape: Any,
    stages: int | None = None,
    pair: bool = False,
    name: str | None = None,
) -> Any:
    """Declares a buffer of 128 rows. With `pair`, two CTAs share their products."""
    sizes = [as_count(size, "a buffer's dimension") for size in unpack_shape(shape)]
    if len(sizes) != 2:
        fail(f"a buffer in tensor memory needs rows and columns, but got {len(sizes)} dimensions")
    if stages is not None:
        sizes.insert(0, as_count(stages, "`stages`"))
    type = "x".join(map(str, [*sizes, as_dtype(dtype).ir]))
    text = entries(
        name=attributes.string(current().resource_name(name, "tmem")),
        pair=attributes.unit(pair, "`pair`"),
    )
    return emit("cake_res.tmem", attributes=text, type=f"!cake_res.tmem<{type}>")


def tmem_load(view: Any) -> Any:
    """Starts to load a matrix, a row for each thread of the warpgroup."""
    return emit("cake.tmem_load", _tmem(view))


def tmem_store(view: Any, value: Any) -> None:
    """Starts to store a fragment of the layout "tmem"."""
    emit("cake.tmem_store", expect(value, Fragment, "the value", "a fragment"), _tmem(view))


def tmem_wait_stores() -> None:
    """Waits for all of the warp's stores to tensor memory."""
    emit("cake.tmem_wait_stores")


def tmem_copy(view: Any, source: Any) -> None:
    """Starts to copy rows of 16 bytes, each 32 of them to every quarter of the lanes."""
    emit("cake.tmem_copy", as_view(source), _tmem(view))


def tmem_mma(a: Any, b: Any, /, *, into: Any, accumulate: Any = True, scales: Any = ()) -> None:
    """Starts `into += a @ b`. Where `accumulate` is false, the product overwrites."""
    if not isinstance(a, View | Tmem):
        mismatch(f"operand A must be in shared or tensor memory, but got {describe(a)}")
    emit(
        "cake.tmem_mma",
        a,
        expect(b, View, "operand B", "in shared memory"),
        _tmem(into, "`into`"),
        arithmetic.scalar(arithmetic.truth(accumulate), i1, "`accumulate`"),
        *(_tmem(view, "each of `scales`") for view in as_tuple(scales)),
    )
