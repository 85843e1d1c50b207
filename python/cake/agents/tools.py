"""The tools of an agent. MCP, the built-in agent and an agent's `cake` command all serve these."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from cake.errors import UsageError
from cake.judge.task import SIMULATED_BYTES, SIMULATED_FLOPS

_TYPES: dict[str, type] = {"string": str, "integer": int, "object": dict}


@dataclass(frozen=True)
class Parameter:
    name: str
    type: str
    description: str
    required: bool = False


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: Sequence[Parameter]
    # For a tool that takes a kernel, the last stage of the judge that it runs.
    stage: str | None = None

    def without(self, *names: str) -> "Tool":
        return replace(self, parameters=[p for p in self.parameters if p.name not in names])

    def schema(self) -> dict[str, Any]:
        return {
            "type": "object",
            "properties": {
                p.name: {"type": p.type, "description": p.description} for p in self.parameters
            },
            "required": [p.name for p in self.parameters if p.required],
            "additionalProperties": False,
        }

    def checked(self, arguments: Any) -> dict[str, Any]:
        """The arguments, without those that are null."""
        if not isinstance(arguments, Mapping):
            raise UsageError(f"the arguments of `{self.name}` need to be a JSON object")
        given = {name: value for name, value in arguments.items() if value is not None}
        known = {p.name: p for p in self.parameters}
        for name, value in given.items():
            if name not in known:
                raise UsageError(f"`{self.name}` has no `{name}`; it takes {', '.join(known)}")
            if type(value) is not _TYPES[known[name].type]:
                raise UsageError(f"`{name}` needs a JSON {known[name].type}, but got {value!r:.60}")
        if missing := [p.name for p in self.parameters if p.required and p.name not in given]:
            raise UsageError(f"`{self.name}` needs `{missing[0]}`")
        return given


_KERNEL = (
    Parameter("source", "string", "The kernel's whole text."),
    Parameter(
        "kernel", "string", "In place of `source`: file.py[::name], file.mlir or a corpus name."
    ),
    Parameter(
        "contract",
        "string",
        "A contract's file or a corpus workload. The default is the task's, or NAME_contract.py "
        "beside the kernel.",
    ),
    Parameter("settings", "object", 'Compile-time parameters, such as {"stages": 3}.'),
)
_SHAPE = Parameter("shape", "object", 'Sizes in place of the timed ones, such as {"M": 1024}.')
_OFFSET = Parameter("offset", "integer", "The character to start at, in a long text.")
SIMULATED = f"up to {SIMULATED_BYTES >> 20} MiB of tensors and {SIMULATED_FLOPS / 1e9:g} GFLOP"
# What a tool takes only when it is not bound to one task.
UNBOUND = ("kernel", "contract")

CHECK = Tool(
    "check",
    "Checks a kernel for hangs, races, and faults of layout and bounds, over all its sizes.",
    _KERNEL,
    "gates",
)
SIMULATE = Tool(
    "simulate",
    "Checks and compiles a kernel, and simulates the contract's cases against the oracle. "
    f"With a shape, of {SIMULATED}, it simulates that one instead.",
    (*_KERNEL, replace(_SHAPE, description="Sizes in place of the contract's small ones.")),
    "validate",
)
COST = Tool(
    "cost",
    "Estimates a kernel's time without a GPU: the bottleneck, hints, registers and spills.",
    (*_KERNEL, _SHAPE),
    "compile",
)
PTX = Tool("ptx", "Shows the PTX that a kernel compiles to.", (*_KERNEL, _OFFSET), "gates")
BENCH = Tool(
    "bench",
    "Validates a kernel on the GPU, and times it beside the contract's baseline.",
    (*_KERNEL, _SHAPE),
    "time",
)
EXPLAIN = Tool(
    "explain",
    "Shows a finding's rule, with a bad and a good example, or lists the rules.",
    [Parameter("rule", "string", "Such as `early-release`.")],
)
MANUAL = Tool(
    "manual",
    "Shows a page of the manual, or lists the pages. Start with `guide`.",
    [Parameter("page", "string", "Such as `guide`."), _OFFSET],
)
ALL = (CHECK, SIMULATE, COST, PTX, BENCH, EXPLAIN, MANUAL)

# CUDA has no gates, so compiling is its only check.
CHECK_CUDA = replace(
    CHECK.without("settings"),
    description="Compiles a kernel, checks its launch comment, and reports registers and spills.",
    stage="compile",
)
# These two are the built-in agent's, which has no files.
SUBMIT = Tool(
    "submit",
    "Hands a kernel to the judge, which validates and times it on the GPU. This is one try.",
    (*CHECK.without(*UNBOUND).parameters, Parameter("note", "string", "What changed, in a line.")),
)
EDIT = Tool(
    "edit",
    "Replaces one passage in the last kernel given, which spares writing it all again.",
    [
        Parameter("old", "string", "Text that occurs exactly once.", required=True),
        Parameter("new", "string", "What takes its place.", required=True),
    ],
)
