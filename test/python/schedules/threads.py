"""Spells a schedule out as the steps of threads, for Search.cpp.

It follows the ops' documentation and uses nothing of the compiler. A warp is two threads: its
elected lane, and one that stands for the other 31. A cell is four pieces: the elements of those two
threads in each of a team's two warps. Each copy is a thread of its own.
"""

from collections import Counter, defaultdict

from .schedule import GETS_SLOT, Slot

_LANES = (1, 31)
_FIRST_ROW_PIECE = 32


class _Team:
    def __init__(self, schedule, team, threads, barriers):
        self.schedule, self.team, self.threads, self.barriers = schedule, team, threads, barriers
        self.members = [self.spawn(asynchronous=False) for _ in range(2 * team.warps)]
        self.elected = self.members[0]
        self.warps = [self.members[i : i + 2] for i in range(0, len(self.members), 2)]
        self.uses = Counter()
        self.cursors = Counter()
        self.slots = defaultdict(list)
        # The groups of TMA stores, of which the last is open.
        self.groups = [[]]

    def spawn(self, asynchronous):
        self.threads.append((asynchronous, []))
        return len(self.threads) - 1

    def place(self, thread):
        return len(self.threads[thread][1])

    def add(self, thread, word, a=0, b=0, c=0):
        self.threads[thread][1].append(f"{word} {a} {b} {c}")

    def each(self, *step):
        for thread in self.members:
            self.add(thread, *step)

    def barrier(self, key):
        return self.barriers.setdefault(key, len(self.barriers))

    def join_lanes(self, word, warps):
        for first, second in warps:
            places = self.place(first), self.place(second)
            self.add(first, word, second, places[1])
            self.add(second, word, first, places[0])

    def elect(self):
        self.join_lanes("converge", self.warps[:1])

    def arrivals(self, parties):
        total = 0
        for party in parties:
            warps = self.schedule.teams_of(party.role)[0].warps
            total += party.instances * {"thread": 32 * warps, "warp": warps, "elected": 1}[party.by]
        return total

    def arrive(self, key, parties):
        barrier, needed = self.barrier(key), self.arrivals(parties)
        by = next(party.by for party in parties if party.role == self.team.role)
        if by == "elected":
            self.elect()
        if by == "warp":
            self.join_lanes("after", self.warps)
        for warp in self.warps[: 1 if by == "elected" else None]:
            for thread, lanes in zip(warp if by == "thread" else warp[:1], _LANES, strict=False):
                self.add(thread, "arrive", barrier, lanes, needed)

    def wait(self, key, use):
        self.each("wait", self.barrier(key), use + 1)

    def named(self, key, warps, leave):
        """A warp arrives as one, and only leaving orders its lanes' accesses."""
        barrier = self.barrier(key)
        self.join_lanes("converge", self.warps)
        entries = [self.place(thread) for thread in self.members]
        for warp in self.warps:
            for thread, lanes in zip(warp, _LANES, strict=True):
                self.add(thread, "enter", barrier, lanes, 32 * warps)
        self.join_lanes("converge", self.warps)
        for thread, entry in zip(self.members if leave else (), entries, strict=False):
            self.add(thread, "leave", barrier, entry)

    def stage(self, slot):
        return self.slots[slot.ring, slot.side][-1 - slot.age] % self.ring(slot.ring).stages

    def ring(self, index):
        return self.schedule.rings[index]

    def pieces(self, place, within=0b1111):
        if isinstance(place, Slot):
            before = sum(ring.stages for ring in self.schedule.rings[: place.ring])
            place = self.schedule.cells + before + self.stage(place)
        assert 4 * place < _FIRST_ROW_PIECE
        return within << 4 * place

    def wait_for_slot(self, ring, side, position):
        lap, stage = divmod(position, self.ring(ring).stages)
        if side == "producer":
            self.wait(("empty", ring, stage), lap - 1)
        else:
            self.wait(("full", ring, stage), lap)

    def start_copy(self, word, pieces):
        self.add(self.elected, word, pieces)
        copy = self.spawn(asynchronous=True)
        self.add(copy, "after", self.elected, self.place(self.elected))
        return copy

    def hand_over(self, op):
        """A commit or a release, with the proxy fence that its documentation promises."""
        index = op.target.ring

        def on_stages(teams, *kinds):
            ops = (other for team in teams for other in team.ops if other.kind in kinds)
            return any(isinstance(o.target, Slot) and o.target.ring == index for o in ops)

        own, everyone = self.schedule.teams_of(self.team.role), self.schedule.teams
        if op.kind == "commit":
            fenced = on_stages(own, "store") and on_stages(everyone, "tma_store")
            part, parties = "full", self.ring(index).producers
        else:
            fenced = on_stages(own, "load", "store") and on_stages(everyone, "tma_load")
            part, parties = "empty", self.ring(index).consumers
        if fenced and not op.option:
            self.each("fence")
        self.arrive((part, index, self.stage(op.target)), parties)

    def copy(self, op):
        kind, target, option = op
        self.elect()
        if kind == "tma_load":
            key = ("mbarrier", option)
            if option is None:
                key = ("full", target.ring, self.stage(target))
            self.add(self.elected, "expect", self.barrier(key))
            copy = self.start_copy("issue-write", self.pieces(target))
            self.add(copy, "write", self.pieces(target))
            self.add(copy, "land", self.barrier(key))
        elif kind == "tma_store":
            copy = self.start_copy("issue-read", self.pieces(target))
            self.add(copy, "read", self.pieces(target))
            self.add(copy, "write", 1 << _FIRST_ROW_PIECE + option)
            self.groups[-1].append(copy)
        elif kind == "tma_commit":
            self.groups.append([])
        else:
            for group in self.groups[: -1 - target]:
                for copy in group:
                    self.add(self.elected, "after", copy, self.place(copy) - (1 if option else 0))

    def use_ring(self, op):
        kind, ring, option = op
        if kind == "skip":
            self.cursors[ring, option[0]] += option[1]
        elif kind == "drain":
            for ahead in range(self.ring(ring).stages):
                self.wait_for_slot(ring, "producer", self.cursors[ring, "producer"] + ahead)
        else:
            side = GETS_SLOT[kind]
            if kind != "take":
                self.wait_for_slot(ring, side, self.cursors[ring, side])
            self.slots[ring, side].append(self.cursors[ring, side])
            self.cursors[ring, side] += 1

    def run(self, op):
        kind, target, option = op
        if kind in ("load", "store"):
            word = "read" if kind == "load" else "write"
            if option:
                self.elect()
                self.add(self.elected, word, self.pieces(target))
            else:
                for i, thread in enumerate(self.members):
                    self.add(thread, word, self.pieces(target, 1 << i))
        elif kind.startswith("tma_"):
            self.copy(op)
        elif kind == "fence":
            self.each("fence")
        elif kind == "sync" and (target == "warp" or self.team.warps == 1):
            self.join_lanes("after", self.warps)
        elif kind == "sync":
            self.named(("team", self.team.role, self.team.instance), self.team.warps, leave=True)
        elif kind in ("enter", "meet"):
            self.named(
                ("named", target), self.arrivals(self.schedule.named[target]), kind == "meet"
            )
        elif kind == "arrive":
            self.arrive(("mbarrier", target), self.schedule.mbarriers[target])
        elif kind == "wait":
            use = self.uses[target] if option is None else option
            self.uses[target] = use + 1
            self.wait(("mbarrier", target), use)
        elif kind in ("commit", "release"):
            self.hand_over(op)
        else:
            self.use_ring(op)


def to_threads(schedule):
    threads, barriers = [], {}
    for team in schedule.teams:
        runner = _Team(schedule, team, threads, barriers)
        for op in team.ops:
            runner.run(op)
    assert all(len(steps) < 256 for _, steps in threads)
    lines = (
        f"{int(asynchronous)} {len(steps)} {' '.join(steps)}" for asynchronous, steps in threads
    )
    return "\n".join([str(len(threads)), *lines, ""])
