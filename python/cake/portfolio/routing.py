"""From regions to routes. The gates say which routes are dead, and where one is missing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from cake.compiler import Source
from cake.compiler.gates import check_programs
from cake.errors import CompileError, UsageError
from cake.findings import Finding
from cake.harness.contract import Shape, format_entries
from cake.portfolio import formulas
from cake.portfolio.declaration import Domain, Padding, Variant
from cake.portfolio.dispatcher import Outline, Route
from cake.portfolio.files import Declared
from cake.portfolio.selection import Region


@dataclass(frozen=True)
class Preference:
    region: Region
    # The best first.
    variants: Sequence[Variant]


def suits(variant: Variant, padding: Padding, shape: Shape) -> bool:
    return bool(formulas.evaluate(variant.where, {**variant.settings, **padding.settings, **shape}))


def _prove(declared: Declared, domain: Domain, routes: Sequence[Route]) -> list[Finding]:
    outline = Outline(declared.definition, domain, routes)
    errors = check_programs(Source(outline.ir()), cases=False).errors
    if others := [f for f in errors if f.rule not in ("dead-route", "uncovered-shape")]:
        raise CompileError(others)
    return list(errors)


def fallback_routes(declared: Declared) -> list[Route]:
    """They come first and take only what lies outside the domain, so can hide no gap in it."""
    portfolio = declared.portfolio
    if (fallback := portfolio.fallback) is None:
        return []
    outside = f"not ({portfolio.domain.condition(within=fallback.domain)})"
    routes = [
        Route("fallback", formulas.all_of([str(p), outside]), fallback.settings | p.settings, True)
        for p in portfolio.paddings(fallback.domain)
    ]
    cover = Route("fallback", str(fallback.domain), routes[0].settings)
    for finding in _prove(declared, portfolio.domain, [cover]):
        if finding.rule == "uncovered-shape":
            shape = format_entries(finding.shape or {})
            raise UsageError(
                f"the fallback's domain needs to hold the tuned one, but lacks {shape}"
            )
    return routes


def _route(variant: Variant, padding: Padding, regions: Sequence[Region | str]) -> Route:
    guard = formulas.all_of([str(padding), variant.where, formulas.any_of(map(str, regions))])
    return Route(str(variant), guard, variant.settings | padding.settings)


def _meet(region: Region, padding: Padding) -> bool:
    return all(
        max(above, region.above.get(size, 0)) < min(most, region.most.get(size, most))
        for size, (above, most) in padding.bounds.items()
    )


def make_routes(
    declared: Declared,
    preferences: Sequence[Preference],
    builds: Callable[[Variant, Padding], bool],
) -> list[Route]:
    """Each region gets its best variant, and the next best wherever that one cannot serve."""
    portfolio = declared.portfolio
    paddings = portfolio.paddings(portfolio.domain)
    routes = fallback_routes(declared)
    for padding in paddings:
        firsts = [
            (next((v for v in each.variants if builds(v, padding)), None), each.region)
            for each in preferences
            if _meet(each.region, padding)
        ]
        for variant in declared.variants:
            if regions := [region for first, region in firsts if first is variant]:
                is_alone = len(regions) == len(firsts)
                routes.append(_route(variant, padding, ["True"] if is_alone else regions))

    def fill(shape: Shape) -> Route:
        padding = next(padding for padding in paddings if shape in padding)
        each = next(each for each in preferences if formulas.evaluate(str(each.region), shape))
        for variant in each.variants:
            if builds(variant, padding) and suits(variant, padding, shape):
                return _route(variant, padding, [each.region])
        raise UsageError(f"no variant that compiles is declared for {format_entries(shape)}")

    while findings := _prove(declared, portfolio.accepted, routes):
        dead = {finding.resource for finding in findings if finding.rule == "dead-route"}
        routes = [route for position, route in enumerate(routes) if str(position) not in dead]
        routes += [fill(f.shape or {}) for f in findings if f.rule == "uncovered-shape"]
    return routes
