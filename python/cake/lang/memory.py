"""Tensors, buffers in shared memory, and views of those."""

from __future__ import annotations

import json
import re
from typing import Any

from cake.lang import arithmetic, attributes, host, numeric, sync
from cake.lang.attributes import as_count, as_dtype, as_int, as_tuple, entries
from cake.lang.trace import current, fail, mismatch
from cake.lang.types import DTYPES_BY_IR, DType, i1, i32
from cake.lang.values import Value, describe, emit, expect

_INDEXED, _WHOLE = 0, -1
_DIMENSION = re.compile(r'"(?:[^"\\]|\\.)*"|[^\s,]+')


class Memory(Value):
    """A tensor or a view. With every index given, `x[i, j]` loads a scalar and stores one."""

    dtype: DType
    ndim: int

    def extent(self, dimension: int) -> Any:
        raise NotImplementedError

    @property
    def shape(self) -> tuple[Any, ...]:
        return tuple(self.extent(dimension) for dimension in range(self.ndim))

    def _from_end(self, index: Any, dimension: int) -> Any:
        """A negative constant counts from the end, as in Python."""
        return self.extent(dimension) + index if type(index) is int and index < 0 else index

    def _element(self, index: Any) -> list[Any]:
        parts = as_tuple(index)
        if len(parts) != self.ndim or any(isinstance(part, slice) for part in parts):
            mismatch(
                f"an element of {describe(self)} takes {self.ndim} indices and no slice",
                help="move several elements with `load`, `store`, their fragment forms or TMA",
            )
        return [self._from_end(part, dimension) for dimension, part in enumerate(parts)]

    def __getitem__(self, index: Any) -> Any:
        return load(self, at=self._element(index))

    def __setitem__(self, index: Any, value: Any) -> None:
        store(self, value, at=self._element(index))

    def __iter__(self) -> Any:
        fail(f"cannot iterate over {describe(self)}", help="loop over `range` and index it")


class Tensor(Memory, pattern=rf"!cake\.tensor<\w+ \[(?P<shape>.*)\] {numeric.ELEMENT}"):
    """A tensor in global memory."""

    noun = "a [{shape}] tensor of {dtype}"

    def __init__(self, handle: int, type: str, match: re.Match[str]) -> None:
        super().__init__(handle, type, match)
        self.dtype = DTYPES_BY_IR[match["dtype"]]
        # Constants, names of sizes, or in a workspace run-time values.
        self.dimensions: list[Any] = [
            _read_dimension(x) for x in _DIMENSION.findall(match["shape"])
        ]
        self.ndim = len(self.dimensions)

    def extent(self, dimension: int) -> Any:
        extent = self.dimensions[dimension]
        return host.size(extent) if isinstance(extent, str) else extent


def _read_dimension(text: str) -> int | str:
    if text.startswith('"'):
        latin = json.loads(
            re.sub(r"\\(\\)|\\(\w\w)", lambda m: m[0] if m[1] else f"\\u00{m[2]}", text)
        )
        return str(latin.encode("latin-1").decode())
    return int(text) if text.isdigit() else text


class View(Memory, pattern=rf"!cake_res\.buffer<(?P<shape>[\dx]+)x{numeric.ELEMENT}"):
    """A buffer in shared memory, or a part of one."""

    noun = "a {shape} view of {dtype}"

    def __init__(self, handle: int, type: str, match: re.Match[str]) -> None:
        super().__init__(handle, type, match)
        self.dtype = DTYPES_BY_IR[match["dtype"]]
        self._shape = tuple(map(int, match["shape"].split("x")))
        self.ndim = len(self._shape)

    def extent(self, dimension: int) -> int:
        return self._shape[dimension]

    def _slice(self, part: slice, dimension: int) -> tuple[Any, int]:
        if part.step is not None:
            fail("a slice of a view takes no step")
        first = 0 if part.start is None else self._from_end(part.start, dimension)
        last = self.extent(dimension) if part.stop is None else self._from_end(part.stop, dimension)
        first, last = (x if isinstance(x, Value) else as_int(x, "a bound") for x in (first, last))
        length = arithmetic.constant_difference(last, first)
        if length is None:
            fail(
                "the length of a slice must be a compile-time constant",
                help="write `first : first + 64`, `.rows(first, 64)` or `.columns(first, 64)`",
            )
        return first, as_count(length, "the length of a slice")

    def __getitem__(self, index: Any) -> Any:
        parts = list(as_tuple(index))
        for position, part in enumerate(parts):
            if part is Ellipsis:
                parts[position : position + 1] = [slice(None)] * (self.ndim - len(parts) + 1)
                break
        if len(parts) > self.ndim:
            mismatch(f"{describe(self)} takes at most {self.ndim} indices, but got {len(parts)}")
        if len(parts) == self.ndim and not any(isinstance(part, slice) for part in parts):
            return super().__getitem__(parts)
        offsets, sizes = [], [_WHOLE] * self.ndim
        for dimension, part in enumerate(parts):
            if not isinstance(part, slice):
                offsets.append(self._from_end(part, dimension))
                sizes[dimension] = _INDEXED
            elif any(bound is not None for bound in (part.start, part.stop, part.step)):
                first, sizes[dimension] = self._slice(part, dimension)
                offsets.append(first)
        return self._view(offsets, sizes)

    def _view(self, offsets: list[Any], sizes: list[int]) -> Any:
        text = entries(sizes=attributes.array(sizes, "a size"))
        return emit("cake_res.view", self, *indices(offsets), attributes=text)

    def _along(self, dimension: int, first: Any, count: int) -> Any:
        if self.ndim < -dimension:
            mismatch(f"{describe(self)} has no rows", help="use `.columns` or a slice")
        sizes = [_WHOLE] * self.ndim
        sizes[dimension] = as_count(count, "the length of a slice")
        return self._view([first], sizes)

    def rows(self, first: Any, count: int) -> Any:
        """`count` indices of the last dimension but one."""
        return self._along(-2, first, count)

    def columns(self, first: Any, count: int) -> Any:
        """`count` indices of the last dimension."""
        return self._along(-1, first, count)

    @property
    def T(self) -> Any:
        """The same memory with its last two dimensions swapped."""
        return emit("cake_res.transpose", self)

    def reshape(self, *shape: Any) -> Any:
        text = entries(shape=attributes.array(unpack_shape(shape), "a dimension"))
        return emit("cake_res.reshape", self, attributes=text)

    def bitcast(self, dtype: DType) -> Any:
        return emit("cake_res.bitcast", self, attributes=entries(element=as_dtype(dtype).ir))


def unpack_shape(shape: tuple[Any, ...]) -> tuple[Any, ...]:
    """Takes a shape given as one tuple, or as several arguments."""
    return as_tuple(shape[0]) if len(shape) == 1 else shape


def indices(at: Any) -> list[Any]:
    """Indices as run-time i32 values; a slot stands for its stage."""
    return [
        index.stage if isinstance(index, sync.Slot) else arithmetic.scalar(index, i32, "an index")
        for index in as_tuple(at)
    ]


def as_memory(value: Any) -> Memory:
    return expect(value, Memory, "the memory", "a tensor or a view")


def as_view(value: Any) -> View:
    return expect(value, View, "the view", "in shared memory")


def _buffer_type(
    dtype: DType, shape: tuple[Any, ...], swizzle: int | None, stages: int | None, pad: int
) -> str:
    sizes = [as_count(size, "a buffer's dimension") for size in unpack_shape(shape)]
    if not sizes:
        fail("a buffer needs at least one dimension")
    if stages is not None:
        sizes.insert(0, as_count(stages, "`stages`"))
    text = "x".join(map(str, [*sizes, as_dtype(dtype).ir]))
    if swizzle is not None and as_count(swizzle, "`swizzle`", 0):
        text += f", swizzle {swizzle}"
    if as_count(pad, "`pad`", 0):
        text += ", of " + "x".join(map(str, [*sizes[:-1], sizes[-1] + pad]))
    return f"!cake_res.buffer<{text}>"


def smem(
    dtype: DType,
    *shape: Any,
    swizzle: int | None = None,
    stages: int | None = None,
    pad: int = 0,
    name: str | None = None,
) -> Any:
    """Declares a buffer. `stages` adds a first dimension, and `pad` unused elements to each row."""
    type = _buffer_type(dtype, shape, swizzle, stages, pad)
    text = entries(name=attributes.string(current().resource_name(name, "buffer")))
    return emit("cake_res.shared", attributes=text, type=type)


def alias(
    view: Any,
    dtype: DType,
    *shape: Any,
    swizzle: int | None = None,
    stages: int | None = None,
    pad: int = 0,
    name: str | None = None,
) -> Any:
    """Declares a buffer that reuses the memory of `view`."""
    type = _buffer_type(dtype, shape, swizzle, stages, pad)
    text = entries(name=attributes.string(current().resource_name(name, "alias")))
    return emit("cake_res.alias", as_view(view), attributes=text, type=type)


def _mask(mask: Any) -> list[Any]:
    return [] if mask is None or mask is True else [arithmetic.scalar(mask, i1, "`mask`")]


def _peer(peer: Any) -> list[Any]:
    return [] if peer is None else [arithmetic.scalar(peer, i32, "`peer`")]


def load(
    memory: Any,
    at: Any,
    *,
    width: int | None = None,
    mask: Any = None,
    peer: Any = None,
    cache: str | None = None,
) -> Any:
    """Each thread loads a scalar, or a vector of `width`; it is zero where `mask` is false.

    `peer` is the rank of the CTA in the cluster whose buffer it reads.
    """
    source, position, masks, peers = as_memory(memory), indices(at), _mask(mask), _peer(peer)
    text = entries(
        width=attributes.count(width, "`width`"),
        cache=attributes.cache_hint(cache),
        operandSegmentSizes=attributes.segments(1, len(position), len(masks), len(peers)),
    )
    return emit("cake.load", source, *position, *masks, *peers, attributes=text)


def _data(value: Any, memory: Memory) -> Any:
    if isinstance(value, numeric.Vector):
        return value
    if isinstance(value, numeric.Numeric) and not isinstance(value, numeric.Scalar):
        mismatch(
            f"needs a scalar or a vector, but got {describe(value)}", help="use `store_fragment`"
        )
    return arithmetic.scalar(value, memory.dtype, "the value to store")


def store(
    memory: Any,
    value: Any,
    at: Any,
    *,
    mask: Any = None,
    peer: Any = None,
    cache: str | None = None,
) -> None:
    """Each thread stores a scalar or a vector, unless `mask` is false. `peer` is as in `load`."""
    data = _data(value, as_memory(memory))
    position, masks, peers = indices(at), _mask(mask), _peer(peer)
    text = entries(
        cache=attributes.cache_hint(cache),
        operandSegmentSizes=attributes.segments(1, 1, len(position), len(masks), len(peers)),
    )
    emit("cake.store", data, memory, *position, *masks, *peers, attributes=text)


def _atomic(kind: str) -> Any:
    def function(memory: Any, value: Any, at: Any) -> Any:
        data = arithmetic.scalar(value, as_memory(memory).dtype, "the value")
        text = entries(kind=f"#cake<atomic {kind}>")
        return emit("cake.atomic", data, memory, *indices(at), attributes=text)

    function.__name__ = function.__qualname__ = f"atomic_{kind}"
    function.__doc__ = f"A relaxed atomic {kind} on one element, which returns the old value."
    return function


atomic_add = _atomic("add")
atomic_min = _atomic("min")
atomic_max = _atomic("max")
atomic_and = _atomic("and")
atomic_or = _atomic("or")
atomic_xor = _atomic("xor")
atomic_exchange = _atomic("exchange")
