"""A small schedule as data, and as authored IR.

Shared memory is made of cells of 64 elements. A *place* is a cell's number, or the stage of a slot.
A slot is `Slot(ring, side, age)`: the one that its team got `age` slots before the latest.
"""

from dataclasses import dataclass, field
from typing import NamedTuple


class Slot(NamedTuple):
    ring: int
    side: str
    age: int = 0


class Op(NamedTuple):
    """The kinds, with their `target` and `option`:

    load, store     a place; whether the elected thread accesses it all, or each its own element
    tma_load        a place; the mbarrier to signal, or None for the slot's
    tma_store       a place; the row of the output
    tma_wait        the pending count; whether it waits only for reads
    arrive, wait    an mbarrier; for a wait, the use or None
    enter, meet     a named barrier, of which `enter` only arrives
    sync            "warp" or "team"
    acquire, await, take, drain     a ring
    skip            a ring; the side and the count
    commit, release a slot; for a release, whether it is unfenced
    fence, tma_commit
    """

    kind: str
    target: object = None
    option: object = None


@dataclass
class Party:
    role: int
    instances: int
    by: str = "warp"


@dataclass
class Ring:
    stages: int
    producers: list[Party]
    consumers: list[Party]


@dataclass
class Team:
    role: int
    instance: int
    warps: int
    ops: list[Op] = field(default_factory=list)


@dataclass
class Schedule:
    teams: list[Team]
    cells: int = 0
    rows: int = 0
    mbarriers: list[list[Party]] = field(default_factory=list)
    named: list[list[Party]] = field(default_factory=list)
    rings: list[Ring] = field(default_factory=list)

    def teams_of(self, role):
        return [team for team in self.teams if team.role == role]


GETS_SLOT = {"acquire": "producer", "await": "consumer", "take": "consumer"}

_SOURCE = "!cake.tensor<in [1, 64] f16>"
_RESULT = "!cake.tensor<inout [32, 64] f16>"
_CELL = "!cake_res.buffer<1x64xf16>"


def _buffer(count):
    return f"!cake_res.buffer<{count}x1x64xf16>"


def _parties(parties):
    listed = (f'"r{p.role}" instances {p.instances} by {p.by}' for p in parties)
    return f"[{', '.join(listed)}]"


class _Printer:
    def __init__(self, schedule):
        self.schedule = schedule
        self.lines = []
        self.constants = {0, 8, 64}
        self.slots = {}

    def value(self, text):
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name} = {text}")
        return name

    def constant(self, number):
        self.constants.add(number)
        return f"%c{number}"

    def slot(self, slot):
        name = self.slots[slot.ring, slot.side][-1 - slot.age]
        return name, f'!cake_pipe.slot<"ring{slot.ring}", {slot.side}>'

    def view(self, place):
        if isinstance(place, Slot):
            index = self.value("cake_pipe.stage {} : {}".format(*self.slot(place)))
            buffer, count = f"%stages{place.ring}", self.schedule.rings[place.ring].stages
        else:
            index, buffer, count = self.constant(place), "%cells", self.schedule.cells
        return self.value(f"cake_res.view {buffer}[{index}, :, :] : {_buffer(count)}")

    def access(self, op):
        view = self.view(op.target)
        if op.option:
            self.lines.append("cake_role.elect team { scf.for %i = %c0 to %c64 step %c8 : i32 {")
        at = f"{view}[%c0, {'%i' if op.option else '%thread'}]"
        if op.kind == "load":
            self.value(f"cake.load {at} {'width 8' if op.option else ''} : {_CELL}")
        elif op.option:
            self.lines.append(f"cake.store %ones, {at} : vector<8xf16>, {_CELL}")
        else:
            self.lines.append(f"cake.store %one, {at} : f16, {_CELL}")
        return "} }" if op.option else ""

    def op(self, op):
        kind, target, option = op
        if kind in ("load", "store"):
            return self.access(op)
        if kind == "tma_load":
            signal = f"%mbarrier{option}"
            if option is None:
                signal = self.value("cake_pipe.signal {} : {}".format(*self.slot(target)))
            view = self.view(target)
            return f"cake.tma_load {view}, %x[%c0, %c0] signal {signal} : {_CELL}, {_SOURCE}"
        if kind == "tma_store":
            view = self.view(target)
            return f"cake.tma_store {view}, %y[{self.constant(option)}, %c0] : {_CELL}, {_RESULT}"
        if kind in GETS_SLOT:
            name = self.value(f'cake_pipe.{"wait" if kind == "await" else kind} "ring{target}"')
            self.slots.setdefault((target, GETS_SLOT[kind]), []).append(name)
            return ""
        if kind in ("commit", "release"):
            name, type_ = self.slot(target)
            return f"cake_pipe.{kind} {name} {'unfenced' if option else ''} : {type_}"
        if kind == "skip":
            return f'cake_pipe.skip "ring{target}" {option[0]} {self.constant(option[1])}'
        if kind == "wait" and option is not None:
            return f"cake_bar.wait %mbarrier{target} use {self.constant(option)}"
        return {
            "tma_commit": "cake.tma_commit",
            "tma_wait": f"cake.tma_wait {'read' if option else ''} pending {target}",
            "fence": "cake_bar.fence_proxy shared",
            "sync": f"cake_bar.sync {target}",
            "arrive": f"cake_bar.arrive %mbarrier{target} : !cake_bar.mbarrier",
            "wait": f"cake_bar.wait %mbarrier{target}",
            "enter": f"cake_bar.arrive %named{target} : !cake_bar.named",
            "meet": f"cake_bar.meet %named{target}",
            "drain": f'cake_pipe.drain "ring{target}"',
        }[kind]

    def declarations(self):
        schedule, add = self.schedule, self.lines.append
        for i, parties in enumerate(schedule.mbarriers):
            add(f'%mbarrier{i} = cake_bar.mbarrier "mbarrier{i}" parties {_parties(parties)}')
        for i, parties in enumerate(schedule.named):
            add(f'%named{i} = cake_bar.named "named{i}" parties {_parties(parties)}')
        buffers = {"cells": schedule.cells} if schedule.cells else {}
        for i, ring in enumerate(schedule.rings):
            buffers[f"stages{i}"] = ring.stages
            add(
                f'cake_pipe.ring "ring{i}" stages {ring.stages} '
                f"producers {_parties(ring.producers)} consumers {_parties(ring.consumers)}"
            )
        for name, count in buffers.items():
            add(f'%{name} = cake_res.shared "{name}" : {_buffer(count)}')
        # With all memory written at the start, only order can be at fault.
        add("cake_role.elect team { scf.for %i = %c0 to %c64 step %c8 : i32 {")
        for name, count in buffers.items():
            for index in map(self.constant, range(count)):
                add(
                    f"cake.store %ones, %{name}[{index}, %c0, %i] : vector<8xf16>, {_buffer(count)}"
                )
        add("} }\ncake_bar.fence_proxy shared\ncake_bar.sync cta")

    def role(self, role):
        teams, add = self.schedule.teams_of(role), self.lines.append
        add(f'cake_role.role "r{role}" warps {teams[0].warps} instances {len(teams)} {{')
        add("%thread = cake_role.thread\n%instance = cake_role.instance")
        for team in teams:
            self.slots = {}
            chosen = self.value(f"arith.cmpi eq, %instance, {self.constant(team.instance)} : i32")
            add(f"scf.if {chosen} {{")
            for op in team.ops:
                add(self.op(op))
            add("}")
        add("}")


def to_ir(schedule):
    printer = _Printer(schedule)
    printer.declarations()
    for role in sorted({team.role for team in schedule.teams}):
        printer.role(role)
    return "\n".join(
        [
            f'cake.kernel @schedule(%x: {_SOURCE}, %y: {_RESULT}) target "sm_90a" {{',
            *(f"%c{n} = arith.constant {n} : i32" for n in sorted(printer.constants)),
            "%one = arith.constant 1.0 : f16",
            "%ones = arith.constant dense<1.0> : vector<8xf16>",
            *filter(None, printer.lines),
            "}",
        ]
    )
