"""Lists today's public names. As a script, it writes them to the folder of a new release."""

import argparse
import ast
import importlib
import inspect
import re
import subprocess
import sys
from pathlib import Path

import cake
from cake import formats, tactics
from cake.agents import tools
from cake.cli.main import make_parser
from cake.harness import corpus
from cake.judge.translate import _find_cake_opt
from cake.rules import all_rules
from cake.targets import TARGETS

ROOT = Path(__file__).parents[3]
PACKAGE = Path(cake.__file__).parent
# Their callables' parameters are all documented, so those are listed too.
WITH_PARAMETERS = ("cake", "cake.harness", "cake.lang")


def ops():
    for dialect in ("cake", "cake_role", "cake_res", "cake_bar", "cake_pipe"):
        yield from re.findall(
            r"^### `([\w.]+)`", (ROOT / f"docs/ops/{dialect}.md").read_text(), re.M
        )
    upstream = (ROOT / "include/cake/Dialect/Base/UpstreamOps.def").read_text()
    yield from map("::".join, re.findall(r"^CAKE_UPSTREAM_OP\((\w+), *(\w+)\)", upstream, re.M))


def catalogues():
    yield from (f"rule {rule.rule}" for rule in all_rules())
    yield from (f"target {name}" for name in TARGETS)
    yield from (f"tactic {tactic.name}" for tactic in tactics.catalogue())
    yield from (f"workload {workload.name}" for workload in corpus.workloads())
    yield from (f"portfolio {name}" for name in corpus.portfolios())
    yield from (f"format {f.name}" for f in vars(formats).values() if type(f) is formats.Format)


def _parameters(name, function):
    """A parameter that can be passed by position keeps its position too."""
    for position, each in enumerate(inspect.signature(function).parameters.values()):
        if each.kind is each.KEYWORD_ONLY:
            yield f"{name}({each.name}=)"
        elif each.kind is each.POSITIONAL_OR_KEYWORD and each.name != "self":
            yield f"{name}({each.name}=, at {position})"


def _members(name, thing):
    if inspect.isfunction(thing):
        yield from _parameters(name, thing)
    elif inspect.isclass(thing) and not issubclass(thing, BaseException):
        if thing.__module__.startswith(("cake.harness", "cake.lang.library")):
            yield from _parameters(name, thing.__init__)
        for member in (each for each in dir(thing) if not each.startswith("_")):
            if getattr(method := getattr(thing, member), "__module__", "cake").startswith("cake"):
                yield f"{name}.{member}"
                if inspect.isfunction(method):
                    yield from _parameters(f"{name}.{member}", method)


def python():
    for path in PACKAGE.rglob("__init__.py"):
        module = ".".join(path.parent.relative_to(PACKAGE.parent).parts)
        # `cake.ops` cannot be imported without PyTorch.
        listed = re.search(r"^__all__ = (\[.*?\])", path.read_text(), re.M | re.S)
        for name in ast.literal_eval(listed[1]) if listed else ():
            yield f"{module}.{name}"
            if module in WITH_PARAMETERS:
                thing = getattr(importlib.import_module(module), name)
                yield from _members(f"{module}.{name}", thing)


def symbols():
    """Each function that the library exports, with the types that its header declares."""
    command = ["nm", "--dynamic", "--defined-only", PACKAGE / "libcake.so"]
    exported = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    headers = "".join(path.read_text() for path in ROOT.glob("include/cake-c/*.h"))
    for head, parameters in re.findall(r"^CAKE_API ([^(]+)\(([^)]*)\);", headers, re.M):
        if re.search(rf"\b{re.findall('[A-Za-z0-9]+', head)[-1]}\b", exported):
            types = [re.sub(r"(?<=[ *])\w+$", "", each.strip()) for each in parameters.split(",")]
            yield " ".join(f"{head}({', '.join(map(str.strip, types))})".split())


def passes():
    text = subprocess.run([_find_cake_opt(), "--help"], capture_output=True, text=True).stdout
    for name, options in re.findall(
        r"^ {6}(--(?:convert-)?cake-\S+).*\n((?: {8}.*\n)*)", text, re.M
    ):
        yield name
        yield from (f"{name}={option}" for option in re.findall(r"^ +--([\w-]+)", options, re.M))


def _flags(name, parser):
    yield name
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for command, inner in action.choices.items():
                yield from _flags(f"{name} {command}", inner)
        for flag in action.option_strings:
            yield f"{name} {flag}"
            yield from (f"{name} {flag} {choice}" for choice in action.choices or ())


def commands():
    yield from _flags("cake", make_parser())


def mcp():
    for tool in tools.ALL:
        yield tool.name
        yield from (f"{tool.name}({each.name}: {each.type})" for each in tool.parameters)


LISTS = {f.__name__: f for f in (ops, catalogues, python, symbols, passes, commands, mcp)}


def write(folder):
    """A member of a class is promised only if the manual names it."""
    pages = "".join(path.read_text() for path in ROOT.glob("docs/*.md"))
    documented = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", pages))))
    folder.mkdir(parents=True)
    for kind, list_names in LISTS.items():
        members = {name: re.search(r"^cake.*\.[A-Z]\w*\.(\w+)", name) for name in list_names()}
        names = [name for name, member in members.items() if not member or member[1] in documented]
        (folder / f"{kind}.txt").write_text("".join(f"{name}\n" for name in sorted(names)))


if __name__ == "__main__":
    write(Path(sys.argv[1], "names"))
