"""Moves whole tiles: between tensors and shared memory with TMA, and to and from fragments."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from cake.lang import attributes, sync
from cake.lang.attributes import choice, entries
from cake.lang.fragments import LAYOUTS, Fragment, fragment_type
from cake.lang.memory import Tensor, as_memory, as_view, indices
from cake.lang.values import emit, expect


def _options(dims: Sequence[int] | None, cache: str | None, **more: str | None) -> str:
    return entries(
        dims=attributes.array(dims, "an entry of `dims`"),
        cache=attributes.cache_hint(cache),
        **more,
    )


def _tensor(value: Any) -> Tensor:
    return expect(value, Tensor, "the tensor", "in global memory")


def tma_load(
    view: Any,
    tensor: Any,
    at: Any,
    *,
    signal: Any,
    multicast: str | None = None,
    pair: bool = False,
    dims: Sequence[int] | None = None,
    cache: str | None = None,
) -> None:
    """Starts a copy of the tile at `at` into `view`, which signals a slot or an mbarrier."""
    barrier = sync.signalled(signal)
    if multicast is not None:
        multicast = (
            f"#cake<multicast {choice(multicast, '`multicast`', ('x', 'y', 'z', 'cluster'))}>"
        )
    text = _options(dims, cache, multicast=multicast, pair=attributes.unit(pair, "`pair`"))
    emit("cake.tma_load", as_view(view), _tensor(tensor), *indices(at), barrier, attributes=text)


def tma_store(
    tensor: Any,
    view: Any,
    at: Any,
    *,
    dims: Sequence[int] | None = None,
    reduce: str | None = None,
    cache: str | None = None,
) -> None:
    """Starts a copy of `view` to the tile at `at`, in the open group, or a reduction into it."""
    operands = [as_view(view), _tensor(tensor), *indices(at)]
    if reduce is not None:
        reduce = f"#cake<atomic {choice(reduce, '`reduce`', ('add', 'min', 'max'))}>"
    emit("cake.tma_store", *operands, attributes=_options(dims, cache, reduce=reduce))


def tma_commit() -> None:
    """Closes the open group of TMA stores."""
    emit("cake.tma_commit")


def tma_wait(pending: int = 0, *, read: bool = False) -> None:
    """Waits until at most `pending` groups are in flight; with `read`, only for their sources."""
    text = entries(
        pending=attributes.count(pending, "`pending`", 0), read=attributes.unit(read, "`read`")
    )
    emit("cake.tma_wait", attributes=text)


def _origin_and_mask(at: Any, mask: Any) -> tuple[list[Any], list[Any]]:
    origin = [] if at is None else indices(at)
    return origin, [] if mask is None else [expect(mask, Fragment, "`mask`", "a fragment of i1")]


def load_fragment(
    memory: Any,
    rows: int,
    columns: int,
    at: Any = None,
    *,
    layout: str = "wgmma_acc",
    mask: Any = None,
    dims: Sequence[int] | None = None,
    cache: str | None = None,
) -> Any:
    """Loads a fragment from a view of its shape, or from a tensor at `at`."""
    type = fragment_type(rows, columns, as_memory(memory).dtype, layout)
    origin, masks = _origin_and_mask(at, mask)
    text = _options(
        dims, cache, operandSegmentSizes=attributes.segments(1, len(origin), len(masks))
    )
    return emit("cake.load_fragment", memory, *origin, *masks, attributes=text, type=type)


def store_fragment(
    memory: Any,
    value: Any,
    at: Any = None,
    *,
    mask: Any = None,
    dims: Sequence[int] | None = None,
    cache: str | None = None,
) -> None:
    """Stores a fragment as `load_fragment` reads one."""
    operands = [expect(value, Fragment, "the value", "a fragment"), as_memory(memory)]
    origin, masks = _origin_and_mask(at, mask)
    sizes = attributes.segments(1, 1, len(origin), len(masks))
    text = _options(dims, cache, operandSegmentSizes=sizes)
    emit("cake.store_fragment", *operands, *origin, *masks, attributes=text)


def ldmatrix(view: Any, layout: str = "wgmma_a") -> Any:
    """Loads a tile from a view of its shape."""
    text = entries(layout=f"#cake<layout {choice(layout, '`layout`', LAYOUTS)}>")
    return emit("cake.ldmatrix", as_view(view), attributes=text)


def stmatrix(view: Any, value: Any) -> None:
    """Stores a 16-bit tile to a view of its shape."""
    emit("cake.stmatrix", expect(value, Fragment, "the value", "a fragment"), as_view(view))
