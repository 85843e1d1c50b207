"""Cluster launch control: a running cluster takes over one that has not started."""

from __future__ import annotations

from typing import Any

from cake.lang import arithmetic, sync
from cake.lang.memory import as_view
from cake.lang.trace import current
from cake.lang.values import emit, wrap


def cluster_cancel(response: Any, *, signal: Any) -> None:
    """Asks for a cluster. The answer lands in `response`, and signals a slot or an mbarrier."""
    emit("cake.cluster_cancel", as_view(response), sync.signalled(signal))


def cluster_query(response: Any) -> tuple[Any, tuple[Any, ...]]:
    """Whether a cluster was cancelled, and the (x, y, z) of the CTA that this one replaces."""
    operands = [as_view(response).handle]
    cancelled, *place = current().add("cake.cluster_query", operands, types="i1, i32, i32, i32")
    return wrap(cancelled), tuple(arithmetic.mark_nonnegative(wrap(index)) for index in place)
