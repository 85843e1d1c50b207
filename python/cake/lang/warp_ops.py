"""What every target has in place of TMA and `wgmma`: `cp.async` and `mma.sync`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from cake.lang import attributes, sync
from cake.lang.attributes import entries
from cake.lang.fragments import Fragment, fragment
from cake.lang.memory import Tensor, as_view, indices
from cake.lang.types import f32, i32
from cake.lang.values import emit, expect


def async_load(
    view: Any,
    tensor: Any,
    at: Any,
    *,
    signal: Any = None,
    dims: Sequence[int] | None = None,
    bytes: int = 16,
) -> None:
    """The team starts a copy of the tile at `at` into `view`, in pieces of `bytes`."""
    operands = [as_view(view), expect(tensor, Tensor, "the tensor", "in global memory")]
    origin = indices(at)
    barriers = [] if signal is None else [sync.signalled(signal)]
    text = entries(
        dims=attributes.array(dims, "an entry of `dims`"),
        bytes=attributes.count(bytes, "`bytes`"),
        operandSegmentSizes=attributes.segments(1, 1, len(origin), len(barriers)),
    )
    emit("cake.async_load", *operands, *origin, *barriers, attributes=text)


def async_commit() -> None:
    """Closes the open group of copies."""
    emit("cake.async_commit")


def async_wait(pending: int = 0) -> None:
    """Waits until at most `pending` groups of the thread's own copies are in flight."""
    emit("cake.async_wait", attributes=entries(pending=attributes.count(pending, "`pending`", 0)))


def mma(a: Any, b: Any, /, *, into: Any = None) -> Any:
    """`into + a @ b`, by one warp."""
    a = expect(a, Fragment, "operand A", "a fragment")
    b = expect(b, Fragment, "operand B", "a fragment")
    if into is None:
        into = fragment(0, f32 if a.dtype.is_float else i32, a.shape[0], b.shape[1], "mma_acc")
    return emit("cake.mma", a, b, expect(into, Fragment, "`into`", "a fragment"))


def movmatrix(tile: Any) -> Any:
    """The transpose of a warp's 16-bit tile, in the same layout."""
    return emit("cake.movmatrix", expect(tile, Fragment, "the tile", "a fragment"))
