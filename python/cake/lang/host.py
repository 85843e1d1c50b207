"""What the host evaluates: sizes, the grid, conditions on arguments, workspaces and fills."""

from __future__ import annotations

from typing import Any

from cake.findings import Note
from cake.lang import arithmetic, attributes, memory
from cake.lang.attributes import as_count, as_dtype, entries
from cake.lang.trace import current, fail
from cake.lang.types import DType, i32
from cake.lang.values import Value, emit, emit_shared, expect, wrap


class LateDomain(BaseException):
    """A size was used before its domain was declared, so the body must be traced again."""


def _check_constant(name: str, value: Any, domain: dict[str, int]) -> Any:
    number = attributes.as_int(value, f"the size `{name}`")
    in_range = domain.get("min", number) <= number <= domain.get("max", number)
    if not in_range or number % domain.get("multiple_of", 1):
        wanted = ", ".join(f"{key}={bound}" for key, bound in domain.items())
        fail(f"the size `{name}` needs {wanted}, but is {number}")
    return number


def _require_domain(name: str, domain: dict[str, int]) -> Any:
    value = size(name)
    if "min" in domain:
        require(value >= domain["min"], f"{name} is at least {domain['min']}")
    if "max" in domain:
        require(value <= domain["max"], f"{name} is at most {domain['max']}")
    if (step := domain.get("multiple_of", 1)) > 1:
        require(value % step == 0, f"{name} is a multiple of {step}")
    return value


def size(
    name: str, *, min: int | None = None, max: int | None = None, multiple_of: int | None = None
) -> Any:
    """The value of a size. Bounds declare its domain, which is 1 to 2**30 otherwise.

    In a route they are requirements of that route.
    """
    trace = current()
    entry = trace.entry
    quoted = attributes.string(name, "a size's name")
    bounds = (("min", min, 0), ("max", max, 0), ("multiple_of", multiple_of, 1))
    domain = {key: as_count(x, f"`{key}`", least) for key, x, least in bounds if x is not None}
    if name in entry.parameters:
        return _check_constant(name, entry.parameters[name], domain)
    if name not in entry.settable:
        known = ", ".join(entry.settable) or "none"
        fail(
            f"no argument sets the size `{name}`; the sizes are {known}",
            help="name it in a tensor's shape, or add an i32 argument of that name",
        )
    if domain and entry.in_route:
        return _require_domain(name, domain)
    declared, site = entry.domains.get(name, ({}, None))
    if domain and site is None:
        trace.admit()
        declared, site = entry.domains[name] = domain, trace.site()
        if name in entry.sizes:
            raise LateDomain
    elif domain and site is not None and domain != declared:
        note = Note(site.location, "it is first declared here")
        fail(f"the size `{name}` is declared twice, with different domains", notes=[note])
    if name not in entry.sizes:
        text = entries(name=quoted, **{key: f"{bound} : i32" for key, bound in declared.items()})
        (result,) = trace.add("cake.size", [], text, harmless=True, block=entry.block, site=site)
        entry.sizes[name] = arithmetic.mark_nonnegative(wrap(result))
    return entry.sizes[name]


def declare_dimensions() -> None:
    """Adds the op of each size that a tensor names, or that has a domain."""
    entry = current().entry
    for name, is_dimension in entry.settable.items():
        if is_dimension or name in entry.domains:
            size(name)


def multiprocessors() -> Any:
    """How many multiprocessors the device has; for the host only."""
    return arithmetic.mark_nonnegative(emit_shared("cake.multiprocessors"))


def resident_ctas() -> Any:
    """How many CTAs of this kernel, in whole clusters, fit the device; for the grid only."""
    return arithmetic.mark_nonnegative(emit_shared("cake.resident_ctas"))


def grid(*sizes: Any) -> None:
    """Declares the grid, in CTAs."""
    extents = [arithmetic.scalar(x, i32, "a size of the grid") for x in memory.unpack_shape(sizes)]
    emit("cake.grid", *extents)


def _state(op: str, condition: Any, message: str) -> None:
    text = entries(message=attributes.string(message, "the message"))
    holds = arithmetic.truth(condition)
    if holds is False:
        fail(message)
    if holds is not True:
        emit(op, holds, attributes=text)


def require(condition: Any, message: str) -> None:
    """Declares a condition on the sizes, which every launch checks."""
    _state("cake.require", condition, message)


def assume(condition: Any, message: str) -> None:
    """States what the checker may rely on, and the simulator tests."""
    _state("cake.assume", condition, message)


def precondition(
    tensor: Any, *, min: Any = None, max: Any = None, sorted: bool = False, distinct: bool = False
) -> None:
    """Declares what an integer tensor argument holds. The bounds are inclusive."""
    source = expect(tensor, memory.Tensor, "the subject of a precondition", "a tensor")
    bounds = [arithmetic.scalar(x, i32, "a bound") for x in (min, max) if x is not None]
    text = entries(
        sorted=attributes.unit(sorted, "`sorted`"),
        distinct=attributes.unit(distinct, "`distinct`"),
        operandSegmentSizes=attributes.segments(1, int(min is not None), int(max is not None)),
    )
    emit("cake.precondition", source, *bounds, attributes=text)


def constant_input(tensor: Any) -> None:
    """Declares that no launch that may still be running writes this input."""
    emit("cake.constant_input", expect(tensor, memory.Tensor, "what is constant", "a tensor"))


def _workspace_dimension(extent: Any) -> str:
    if isinstance(extent, Value):
        names = [name for name, value in current().entry.sizes.items() if value is extent]
        return attributes.string(names[0]) if names else "?"
    return str(as_count(extent, "a dimension"))


def workspace(dtype: DType, *shape: Any, name: str | None = None) -> Any:
    """Declares a program's scratch tensor, which starts out unwritten."""
    extents = [size(x) if isinstance(x, str) else x for x in memory.unpack_shape(shape)]
    texts = [_workspace_dimension(extent) for extent in extents]
    operands = [
        arithmetic.scalar(extent, i32, "a dimension")
        for extent, text in zip(extents, texts, strict=True)
        if text == "?"
    ]
    tensor = emit(
        "cake.workspace",
        *operands,
        attributes=entries(name=attributes.string(current().resource_name(name, "workspace"))),
        type=f"!cake.tensor<inout [{', '.join(texts)}] {as_dtype(dtype).ir}>",
    )
    tensor.dimensions = extents
    return tensor


def fill(tensor: Any, value: float) -> None:
    """A step of a program: sets every element of a dense tensor to a constant."""
    target = expect(tensor, memory.Tensor, "what is filled", "a tensor")
    emit("cake.fill", target, arithmetic.scalar(value, target.dtype, "the value"))
