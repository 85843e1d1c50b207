"""What a user declares before tuning: a domain of shapes, and the variants to choose from."""

import hashlib
import itertools
import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from cake.errors import UsageError
from cake.harness.contract import Shape, format_entries
from cake.harness.kernel import DeclaredPortfolio
from cake.portfolio import formulas

Settings = dict[str, Any]


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


class Extent(NamedTuple):
    """The multiples of `step` from `least` to `most`."""

    least: int
    most: int
    step: int = 1


def _read_extent(name: str, given: Any) -> Extent:
    is_list = isinstance(given, tuple | list) and len(given) in (2, 3)
    if is_list and all(type(x) is int and 1 <= x <= 2**30 for x in given):
        least, most, step = Extent(*given)
        if least <= most and least % step == most % step == 0:
            return Extent(least, most, step)
    raise UsageError(
        f"the size `{name}` needs (least, most) or (least, most, step) from 1 to 2^30, in order "
        f"and with both ends multiples of the step, but got {given!r}"
    )


class Domain:
    """A range of each size, as `(least, most)` or `(least, most, step)`, cut by a condition."""

    def __init__(self, *, where: str = "True", **sizes: Sequence[int]) -> None:
        if not sizes:
            raise UsageError("a domain needs at least one size")
        self.sizes = {name: _read_extent(name, given) for name, given in sizes.items()}
        formulas.check(where, sizes)
        self.where = where

    def condition(self, within: "Domain | None" = None) -> str:
        """It leaves out what every shape of `within` meets."""
        parts = []
        for name, (least, most, step) in self.sizes.items():
            outer = within.sizes[name] if within else Extent(0, 2**31)
            if (least, most) != outer[:2]:
                lower = f"{least} <= " * (least != outer.least)
                parts.append(f"{lower}{name}" + f" <= {most}" * (most != outer.most))
            if outer.step % step:
                parts.append(f"{name} % {step} == 0")
        return formulas.all_of([*parts, self.where])

    def __contains__(self, shape: Shape) -> bool:
        return bool(formulas.evaluate(str(self), shape))

    def __str__(self) -> str:
        return self.condition()

    def to_json(self) -> dict[str, Any]:
        return {**{name: list(extent) for name, extent in self.sizes.items()}, "where": self.where}


def _check_setting(name: str, value: Any) -> None:
    if not isinstance(value, int | float | str):
        raise UsageError(f"`{name}` needs numbers, flags or strings, but got {value!r}")


@dataclass(frozen=True)
class Variant:
    settings: Settings
    # The shapes that it may be given.
    where: str = "True"

    def __str__(self) -> str:
        return format_entries(self.settings) or "default"


class Variants:
    """Every combination of the values of some compile-time parameters.

    `where` says which shapes they are candidates for. It may name sizes and parameters.
    """

    def __init__(self, *, where: str = "True", **choices: Any) -> None:
        lists = {k: v if isinstance(v, tuple | list | range) else [v] for k, v in choices.items()}
        for name, values in lists.items():
            for value in values or [values]:
                _check_setting(name, value)
        combinations = itertools.product(*lists.values())
        self.each = [Variant(dict(zip(lists, x, strict=True)), where) for x in combinations]


class Fallback:
    """The settings that serve the shapes of a wider `domain` which were not tuned for."""

    def __init__(self, domain: Domain, /, **settings: Any) -> None:
        if not isinstance(domain, Domain):
            raise UsageError(f"a fallback needs the `Domain` that it serves, but got {domain!r}")
        for name, value in settings.items():
            _check_setting(name, value)
        self.domain, self.settings = domain, settings


@dataclass(frozen=True)
class Padding:
    """One value of each padded parameter, and the range of the size that it serves."""

    settings: Settings
    # For each size, the value that it must exceed and the one that it must not.
    bounds: Mapping[str, tuple[int, int]]

    def __contains__(self, shape: Shape) -> bool:
        return all(above < shape[name] <= most for name, (above, most) in self.bounds.items())

    def __str__(self) -> str:
        return formulas.all_of(
            f"{above} < " * (above > 0) + f"{name} <= {most}"
            for name, (above, most) in self.bounds.items()
        )


@dataclass(frozen=True, kw_only=True)
class Portfolio:
    domain: Domain
    # How many shapes to draw from it, and from which seed. A third of them are held out.
    shapes: int
    seed: int = 0
    # The default is every combination in the kernel's `space`.
    variants: Sequence[Variants] = ()
    # For a parameter, a size and the values to choose from: it takes the least that holds the size.
    padded: Mapping[str, tuple[str, Sequence[int]]] = field(default_factory=dict)
    # What guards may compare with a constant besides each size, such as "M * N" or "M / N".
    measures: Sequence[str] = ()
    # Without one, a shape outside the domain is an error.
    fallback: Fallback | None = None
    # How many variants the dispatcher may use, and into how many regions it may cut the domain.
    most_variants: int = 6
    most_regions: int = 12
    # As for a command, with paths from this file. The defaults are NAME.py and its contract.
    kernel: str | None = None
    contract: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.domain, Domain) or not isinstance(self.fallback, Fallback | None):
            raise UsageError("a portfolio needs a `Domain`, and a `Fallback` or None")
        for name, least in ("shapes", 3), ("seed", 0), ("most_variants", 1), ("most_regions", 1):
            if type(value := getattr(self, name)) is not int or not least <= value <= 10**5:
                raise UsageError(f"`{name}` needs a number from {least} to 10^5, but got {value!r}")
        listed = isinstance(self.variants, Sequence)
        if not listed or not all(isinstance(group, Variants) for group in self.variants):
            raise UsageError(f"`variants` needs a list of `Variants`, but got {self.variants!r}")
        sizes = self.domain.sizes
        if set(self.accepted.sizes) != set(sizes):
            raise UsageError(f"the fallback's domain needs the sizes {', '.join(sizes)}")
        for measure in self.measures:
            for side in formulas.split_ratio(str(measure)):
                formulas.check(side, sizes)
        for name, entry in self.padded.items():
            self._check_padded(name, entry)
        for group in self.variants:
            first = group.each[0]
            formulas.check(first.where, [*sizes, *self.padded, *first.settings])
            if both := set(first.settings) & set(self.padded):
                raise UsageError(f"`{both.pop()}` is padded, so no variant can set it")

    def _check_padded(self, name: str, entry: Any) -> None:
        match entry:
            case (str(size), [*values]) if size in self.domain.sizes:
                most = self.accepted.sizes[size].most
                if all(type(x) is int for x in values) and max(values, default=0) >= most:
                    return
                raise UsageError(f"`{name}` needs whole numbers, one of which holds {size}={most}")
        raise UsageError(f'`{name}` needs a size and values, as in ("D", (64, 128)), not {entry!r}')

    @property
    def accepted(self) -> Domain:
        """Every shape that the dispatcher takes."""
        return self.fallback.domain if self.fallback else self.domain

    def declared_in(self, path: Path) -> DeclaredPortfolio:
        """How the harness, which knows no portfolios, takes the file of one as a kernel."""
        from cake.portfolio.files import Declared

        return Declared(path)

    def paddings(self, domain: Domain) -> list[Padding]:
        """Those that serve some part of the ranges of `domain`."""
        choices = [
            [(name, size, *pair) for pair in itertools.pairwise([0, *sorted(set(values))])]
            for name, (size, values) in self.padded.items()
        ]
        found = []
        for chosen in itertools.product(*choices):
            bounds: dict[str, tuple[int, int]] = {}
            for _, size, above, most in chosen:
                old = bounds.get(size, (0, math.inf))
                bounds[size] = max(old[0], above), int(min(old[1], most))
            if all(
                max(above, domain.sizes[size].least - 1) < min(most, domain.sizes[size].most)
                for size, (above, most) in bounds.items()
            ):
                found.append(Padding({name: most for name, _, _, most in chosen}, bounds))
        return found
