"""A portfolio on disk: its declaration `NAME_portfolio.py`, and the tuned routes beside that."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

from cake import formats
from cake.errors import UsageError
from cake.harness import corpus
from cake.harness.contract import load_contract
from cake.harness.kernel import find_kernel
from cake.harness.loading import load_module, read_json
from cake.harness.prepare import find_contract
from cake.lang import Definition
from cake.portfolio import formulas
from cake.portfolio.declaration import Domain, Portfolio, Variant, Variants, digest
from cake.portfolio.dispatcher import Dispatcher, Route
from cake.portfolio.shapes import Sample, draw_shapes


class Declared:
    """A declaration, with the kernel and the contract that it speaks of."""

    def __init__(self, path: Path) -> None:
        portfolio = getattr(load_module(path), "portfolio", None)
        if not isinstance(portfolio, Portfolio):
            raise UsageError(f"{path} needs a variable `portfolio` that is a `Portfolio`")
        self.path, self.portfolio = path, portfolio
        self.name = path.name.removesuffix(corpus.PORTFOLIO_SUFFIX)
        self.stored_path = path.with_suffix(".json")
        self.kernel = find_kernel(self._beside(portfolio.kernel or f"{self.name}.py"))
        if not isinstance(self.kernel.source, Definition):
            raise UsageError(f"{self.kernel.path} is IR, which has no parameters to choose")
        self.definition = self.kernel.source
        for name in portfolio.domain.sizes:
            if name in self.kernel.parameters:
                raise UsageError(
                    f"the domain's `{name}` is a compile-time parameter of `{self.kernel.name}`; "
                    "make it a size, with a parameter that bounds it listed in `padded`"
                )

    def _beside(self, spec: str) -> str:
        is_file = spec.partition("::")[0].lower().endswith((".py", ".mlir"))
        return str(self.path.parent / spec) if is_file else spec

    @cached_property
    def contract_path(self) -> Path:
        named = self.portfolio.contract
        path = find_contract(self.kernel, named and self._beside(named))
        load_contract(path).complete(self.samples[0].shape)
        return path

    @property
    def in_corpus(self) -> bool:
        return self.path.resolve() in corpus.portfolios().values()

    @cached_property
    def samples(self) -> list[Sample]:
        return draw_shapes(self.portfolio.domain, self.portfolio.shapes, self.portfolio.seed)

    @cached_property
    def variants(self) -> list[Variant]:
        space = {k: v for k, v in self.definition.space.items() if k not in self.portfolio.padded}
        groups = self.portfolio.variants or [Variants(**space)]  # type: ignore[arg-type]
        return [variant for group in groups for variant in group.each]

    def split(self) -> dict[str, Any]:
        """What is fixed before tuning."""
        shapes = [asdict(sample) for sample in self.samples]
        return {"domain": self.portfolio.domain.to_json(), "shapes": shapes}

    @cached_property
    def split_sha256(self) -> str:
        return digest(self.split())

    @property
    def choices_sha256(self) -> str:
        """Of all else that the routes depend on."""
        p = self.portfolio
        fallback = p.fallback and [p.fallback.domain.to_json(), p.fallback.settings]
        padded = {name: [size, list(values)] for name, (size, values) in p.padded.items()}
        limits = [p.most_variants, p.most_regions]
        return digest([[*map(asdict, self.variants)], padded, list(p.measures), fallback, limits])

    def write(self, routes: Sequence[Route], tuning: Mapping[str, Any]) -> None:
        record = {
            **formats.PORTFOLIO.header,
            "name": self.name,
            "split_sha256": self.split_sha256,
            "choices_sha256": self.choices_sha256,
            "tuning": tuning,
            "accepted": self.portfolio.accepted.to_json(),
            "routes": [asdict(route) for route in routes],
        }
        partial = self.stored_path.with_suffix(".partial")
        partial.write_text(json.dumps(record, indent=2) + "\n")
        partial.replace(self.stored_path)

    def read(self) -> dict[str, Any] | None:
        """The stored record, unless there is none or it was tuned on other shapes."""
        if not (path := self.stored_path).exists():
            return None
        record: dict[str, Any] = read_json(path)
        formats.PORTFOLIO.check(record, path)
        return record if record.get("split_sha256") == self.split_sha256 else None

    def dispatcher(self) -> Dispatcher:
        if (record := self.read()) is None:
            state = "was tuned on other shapes" if self.stored_path.exists() else "is not tuned yet"
            raise UsageError(f"`{self.name}` {state}; run `cake portfolio {self.path}`")
        try:
            accepted = Domain(**record["accepted"])
            routes = [Route(**route) for route in record["routes"]]
            for route in routes:
                formulas.check(route.guard, [*accepted.sizes, *route.settings.keys()])
            if not routes:
                raise UsageError("it has no route")
        except (AttributeError, KeyError, TypeError, UsageError) as error:
            raise UsageError(f"{self.stored_path} is damaged: {error}") from None
        return Dispatcher(self.definition, accepted, routes)


def find(spec: str | Path) -> Declared:
    """`spec` is a corpus name, or the path of a `NAME_portfolio.py`."""
    text, known = str(spec), corpus.portfolios()
    if text.endswith(corpus.PORTFOLIO_SUFFIX):
        return Declared(Path(text))
    if path := known.get(text.removesuffix("_portfolio")):
        return Declared(path)
    raise UsageError(
        f"`{spec}` is neither a file NAME{corpus.PORTFOLIO_SUFFIX} nor a portfolio of the corpus, "
        f"which has {', '.join(known) or 'none'}"
    )


def load(spec: str | Path) -> Dispatcher:
    """The tuned dispatcher of a corpus portfolio, or of a file `NAME_portfolio.py`."""
    return find(spec).dispatcher()
