"""A program with the arguments of a kernel, which gives each shape to one of its variants."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import cake
from cake.compiler import Compiled
from cake.errors import UsageError
from cake.harness.contract import Shape, format_entries
from cake.lang import Definition, require, route, size
from cake.portfolio import formulas
from cake.portfolio.declaration import Domain, Settings


@dataclass(frozen=True)
class Route:
    # Of the variant, which has a route for each padding.
    variant: str
    # A condition on the sizes. It may also name the settings.
    guard: str
    settings: Settings
    fallback: bool = False

    @property
    def name(self) -> str:
        return "fallback " * self.fallback + (format_entries(self.settings) or "default")


class Dispatcher(Definition):
    """Takes the shapes of `accepted`. Its parameters are those of `kernel` that no route sets."""

    def __init__(self, kernel: Definition, accepted: Domain, routes: Sequence[Route]) -> None:
        self.kernel, self.accepted, self.routes = kernel, accepted, tuple(routes)
        vars(self).update(vars(kernel), is_program=True, space={}, _options={})
        self._tuned = {name: x for each in routes for name, x in each.settings.items()}
        self.parameters = {k: v for k, v in kernel.parameters.items() if k not in self._tuned}
        self._compiled: dict[str, Compiled] = {}
        self._compiling = threading.Lock()

    def ir(self, target: str | None = None, **parameters: Any) -> str:
        self._check_free(parameters)
        return super().ir(target, **self._tuned, **parameters)

    def _check_free(self, parameters: Mapping[str, Any]) -> None:
        if taken := [name for name in parameters if name in self._tuned]:
            raise UsageError(f"`{taken[0]}` is chosen by the routes of `{self.name}`")

    def _run_body(self, function: Any, values: dict[str, Any], parameters: dict[str, Any]) -> None:
        free = {name: parameters[name] for name in self.parameters}
        self._emit_routes(lambda each: self.kernel(*values.values(), **free, **each.settings))

    def _name_route(self, position: int) -> str:
        return self.routes[position].name

    def _emit_routes(self, launch: Callable[[Route], object]) -> None:
        sizes = {
            name: size(name, min=least, max=most, multiple_of=step)
            for name, (least, most, step) in self.accepted.sizes.items()
        }
        require(formulas.evaluate(self.accepted.where, sizes), self.accepted.where)
        for position, each in enumerate(self.routes):
            guard = formulas.evaluate(each.guard, each.settings | sizes)
            block = route(self._name_route(position), when=guard)
            block.enter()
            launch(each)
            block.leave()

    def route(self, shape: Shape) -> Route:
        """The route that a call with these sizes takes."""
        if missing := [name for name in self.accepted.sizes if name not in shape]:
            raise UsageError(f"a route depends on `{missing[0]}`, which the shape lacks")
        if shape in self.accepted:
            for each in self.routes:
                if formulas.evaluate(each.guard, {**each.settings, **shape}):
                    return each
        raise UsageError(f"`{self.name}` needs {self.accepted}, but got {format_entries(shape)}")

    def compile_for(self, shape: Shape, /, **parameters: Any) -> Compiled:
        """Compiles only the variant that `shape` takes. It has the dispatcher's arguments."""
        self._check_free(parameters)
        chosen = self.route(shape).settings | parameters
        key = repr(sorted(chosen.items()))
        with self._compiling:
            if key not in self._compiled:
                self._compiled[key] = cake.compile(self.kernel, **chosen)
            return self._compiled[key]


def _nothing() -> None:
    pass


class Outline(Dispatcher):
    """Only the guards, which are quick to prove things of. A route's name is its position."""

    def _run_body(self, function: Any, values: dict[str, Any], parameters: dict[str, Any]) -> None:
        # A module needs a kernel.
        cake.kernel(_nothing, warps=1)()
        self._emit_routes(lambda _: None)

    def _name_route(self, position: int) -> str:
        return str(position)
