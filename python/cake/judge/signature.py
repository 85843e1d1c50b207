"""Holds what a kernel declares against its task. Arguments match by position, not by name."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from cake.harness.contract import Tensor
from cake.judge.candidate import Refusal
from cake.judge.task import Task

Plan = Mapping[str, Any]


def _extents(task: Task, program: Plan) -> Iterator[tuple[str | int, str | int]]:
    """Each extent of each tensor, as the contract has it and as the kernel does."""
    for wanted, declared in zip(task.contract.arguments, program["arguments"], strict=True):
        if isinstance(wanted, Tensor):
            yield from zip(wanted.dimensions, declared.get("shape", ()), strict=False)


def timed_sizes(task: Task, program: Plan) -> dict[str, int]:
    """The timed shape, in the kernel's own names."""
    return {
        own: task.shape[size] if isinstance(size, str) else size
        for size, own in _extents(task, program)
        if isinstance(own, str)
    }


def check(task: Task, plan: Plan, fixed: Collection[str]) -> list[str]:
    """Returns `fixed`, and the sizes that are constants in the signature."""
    if other := {kernel["target"] for kernel in plan["kernels"]} - {task.target}:
        raise Refusal(f"needs a kernel for {task.target}, but got one for {other.pop()}")
    program, wanted = plan["program"], task.contract.arguments
    if len(wanted) != (count := len(program["arguments"])):
        names = ", ".join(argument.name for argument in wanted)
        raise Refusal(f"needs {len(wanted)} arguments ({names}), but the kernel has {count}")
    for each, own in zip(wanted, program["arguments"], strict=True):
        if isinstance(each, Tensor) and not each.is_output and own.get("access", "in") != "in":
            raise Refusal(f"`{each.name}` is an input, but the kernel declares that it writes it")
    constant = set(fixed)
    for size, own in _extents(task, program):
        if isinstance(size, str) and isinstance(own, int):
            if own != task.shape[size]:
                raise Refusal(f"{size} is timed at {task.shape[size]}, but fixed at {own}")
            constant.add(size)
    timed = timed_sizes(task, program)
    for domain in (each for each in program.get("sizes", ()) if isinstance(each, dict)):
        if (value := timed.get(domain["name"])) is not None and (
            not domain.get("min", 1) <= value <= domain.get("max", value)
            or value % domain.get("multiple_of", 1)
        ):
            raise Refusal(f"{domain['name']} is timed at {value}, outside its declared domain")
    return [name for name in task.shape if name in constant]
