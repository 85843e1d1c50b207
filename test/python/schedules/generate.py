"""Seeded small schedules: one or two conversations between teams, and then a few slips.

A conversation adds its ops to the teams in an order in which they could run, and yields between
its turns. Two conversations take turns at random, so their ops mingle without a cycle of waits.
"""

import random
from collections import Counter

from .schedule import GETS_SLOT, Op, Party, Ring, Schedule, Slot, Team

BY = ("warp", "thread", "elected")
# The warps and the instances of each role.
CASTS = (
    [(1, 1), (1, 1)],
    [(1, 2)],
    [(1, 1), (2, 1)],
    [(1, 1), (1, 2)],
    [(1, 1), (1, 2)],
    [(1, 1), (1, 1), (1, 1)],
    [(2, 1), (2, 1)],
    [(2, 1), (1, 2)],
    [(1, 1), (1, 3)],
    [(1, 2), (1, 2)],
)


class Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)
        cast = self.random.choice(CASTS)
        teams = [Team(r, i, warps) for r, (warps, count) in enumerate(cast) for i in range(count)]
        self.schedule = Schedule(teams)

    def chance(self, probability):
        return self.random.random() < probability

    def parties(self, teams, by=None):
        counts = Counter(team.role for team in teams)
        return [Party(role, n, by or self.random.choice(BY)) for role, n in counts.items()]

    def pick_teams(self):
        """A writer and its readers."""
        writer, *others = self.random.sample(self.schedule.teams, len(self.schedule.teams))
        return writer, others[: self.random.randint(1, 2)]

    def before_arrival(self, team, parties):
        if next(p.by for p in parties if p.role == team.role) == "elected":
            team.ops.append(Op("sync", "team"))

    def channel(self, senders, receivers, named):
        """Returns the index of a new barrier, and a function that hands over once through it."""
        barriers = self.schedule.named if named else self.schedule.mbarriers
        parties = self.parties(senders + receivers, "warp") if named else self.parties(senders)
        index, uses = len(barriers), Counter()
        barriers.append(parties)
        arrival = self.random.choice(("enter", "meet")) if named else "arrive"
        explicit = self.chance(0.3)

        def hand_over():
            for team in senders:
                self.before_arrival(team, parties)
                team.ops.append(Op(arrival, index))
            for team in receivers:
                use = uses[index] if explicit else None
                team.ops.append(Op("meet", index) if named else Op("wait", index, use))
            uses[index] += 1

        return index, hand_over

    def access(self, kind):
        """Returns a function that adds a team's load or store, or its copy to the output."""
        elected, row = self.chance(0.3), self.schedule.rows
        only_read = self.chance(0.6)

        def add(team, place):
            if kind != "tma_store":
                team.ops.append(Op(kind, place, elected))
                return
            reuses_row = not only_read and self.chance(0.5)
            team.ops += [
                Op("tma_store", place, row if reuses_row else self.schedule.rows),
                Op("tma_commit"),
                Op("tma_wait", 0, only_read),
            ]
            self.schedule.rows += 1

        return add

    def pass_cell(self):
        """A writer fills a cell, and readers hand it back, through bare barriers."""
        writer, readers = self.pick_teams()
        cell = self.schedule.cells
        self.schedule.cells += 1
        copies_in, copies_out = self.chance(0.35), self.chance(0.3)
        full, hand_over = self.channel([writer], readers, not copies_in and self.chance(0.35))
        _, hand_back = self.channel(readers, [writer], self.chance(0.35))
        write, read = self.access("store"), self.access("tma_store" if copies_out else "load")
        writer_fences = self.chance(0.5)
        rounds = self.random.randint(1, 3)
        for turn in range(rounds):
            if copies_in:
                if turn and writer_fences:
                    writer.ops.append(Op("fence"))
                writer.ops.append(Op("tma_load", cell, full))
            else:
                write(writer, cell)
                if copies_out and writer_fences:
                    writer.ops.append(Op("fence"))
            hand_over()
            yield
            for reader in readers:
                if copies_out and not copies_in and not writer_fences:
                    reader.ops.append(Op("fence"))
                read(reader, cell)
                if copies_in and not copies_out and not writer_fences:
                    reader.ops.append(Op("fence"))
            if turn + 1 < rounds or self.chance(0.3):
                hand_back()
            yield

    def stream_out(self):
        """A team fills two cells in turn, while TMA stores the other."""
        team = self.random.choice(self.schedule.teams)
        first = self.schedule.cells
        self.schedule.cells += 2
        write = self.access("store")
        for turn in range(self.random.randint(2, 4)):
            team.ops += [Op("tma_wait", 1, True), Op("sync", "team")]
            write(team, first + turn % 2)
            team.ops += [Op("fence"), Op("sync", "team")]
            team.ops += [Op("tma_store", first + turn % 2, self.schedule.rows), Op("tma_commit")]
            self.schedule.rows += 1
            yield
        team.ops.append(Op("tma_wait", 0, self.chance(0.5)))

    def pass_slots(self):
        """A pipeline whose consumers share each slot, or take slots in turn."""
        producer, consumers = self.pick_teams()
        in_turn = len(consumers) == 2 and consumers[0].role == consumers[1].role
        in_turn = in_turn and self.chance(0.7)
        index, stages = len(self.schedule.rings), self.random.randint(1, 3)
        ring = Ring(stages, self.parties([producer]), self.parties(consumers[in_turn:]))
        self.schedule.rings.append(ring)
        copies_in = self.chance(0.5)
        write, read = self.access("store"), self.access("tma_store" if self.chance(0.2) else "load")
        # With a relay only the first consumer waits, and a named barrier orders the second.
        relays = len(consumers) == 2 and not in_turn and self.chance(0.3)
        relay = self.channel(consumers[:1], consumers[1:], True)[0] if relays else None
        lag = int(stages > 1 and not in_turn and self.chance(0.3))
        count = self.random.randint(1, 5)

        def release(team, age):
            self.before_arrival(team, ring.consumers)
            team.ops.append(Op("release", Slot(index, "consumer", age), False))

        for turn in range(count):
            slot = Slot(index, "producer")
            producer.ops.append(Op("acquire", index))
            if copies_in:
                producer.ops.append(Op("tma_load", slot))
            else:
                write(producer, slot)
            if not copies_in or self.chance(0.3):
                self.before_arrival(producer, ring.producers)
            producer.ops.append(Op("commit", slot))
            for position, team in enumerate(consumers):
                if in_turn and position != turn % 2:
                    team.ops.append(Op("skip", index, ("consumer", 1)))
                    continue
                team.ops.append(Op("take" if relays and position else "await", index))
                if relays:
                    team.ops.append(Op("meet", relay))
                read(team, Slot(index, "consumer"))
                if turn >= lag:
                    release(team, lag)
            yield
        for team in consumers if lag else ():
            release(team, 0)
        if self.chance(0.4):
            producer.ops.append(Op("drain", index))

    def alter(self, op):
        kind, target, option = op
        step = self.random.choice((-1, 1))
        swaps = {"await": "take", "take": "await", "enter": "meet", "meet": "enter"}
        if kind in swaps:
            return op._replace(kind=swaps[kind])
        if kind in ("load", "store") and self.chance(0.4):
            return op._replace(kind="store" if kind == "load" else "load")
        if isinstance(target, Slot) and self.chance(0.5):
            return op._replace(target=target._replace(age=1 - target.age))
        if kind in ("load", "store") and isinstance(target, int) and self.chance(0.4):
            return op._replace(target=self.random.randrange(self.schedule.cells))
        if kind == "tma_wait" and self.chance(0.6):
            return op._replace(target=abs(target + step))
        if kind in ("load", "store", "release", "tma_wait"):
            return op._replace(option=not option)
        if kind == "wait":
            return op._replace(option=max((option or 0) + step, -1))
        if kind == "tma_store":
            return op._replace(option=max(option - 1, 0))
        if kind == "skip":
            return op._replace(option=(option[0], max(option[1] + step, 0)))
        return Op("sync", "warp")

    def alter_party(self):
        schedule = self.schedule
        sides = [side for ring in schedule.rings for side in (ring.producers, ring.consumers)]
        parties = [(p, False) for listed in schedule.mbarriers + sides for p in listed]
        parties += [(p, True) for listed in schedule.named for p in listed]
        if not parties:
            return
        party, named = self.random.choice(parties)
        if named or self.chance(0.3):
            party.instances = self.random.randint(1, len(schedule.teams_of(party.role)))
        else:
            party.by = self.random.choice([by for by in BY if by != party.by])

    def slip(self):
        ops = self.random.choice([team.ops for team in self.schedule.teams if team.ops] or [None])
        if ops is None:
            return
        at = self.random.randrange(len(ops))
        kind = self.random.choices(("delete", "copy", "move", "alter", "party"), (3, 2, 3, 3, 1))[0]
        if kind == "delete":
            del ops[at]
        elif kind == "copy":
            ops.insert(self.random.choice((at, self.random.randint(0, len(ops)))), ops[at])
        elif kind == "move":
            ops.insert(max(at + self.random.choice((-3, -2, -1, -1, 1, 1, 2, 3)), 0), ops.pop(at))
        elif kind == "alter":
            ops[at] = self.alter(ops[at])
        else:
            self.alter_party()


def _with_slots(ops):
    """Leaves out the ops whose slot a slip took away, which IR cannot express."""
    held = Counter()
    for op in ops:
        if op.kind in GETS_SLOT:
            held[op.target, GETS_SLOT[op.kind]] += 1
        if not isinstance(op.target, Slot) or op.target.age < held[op.target[:2]]:
            yield op


def generate(seed):
    generator = Generator(seed)
    choose = generator.random
    kinds = (generator.pass_cell, generator.pass_slots, generator.stream_out)
    running = [kind() for kind in choose.choices(kinds, (5, 5, 1), k=choose.choice((1, 1, 2)))]
    while running:
        conversation = choose.choice(running)
        if next(conversation, "over") == "over":
            running.remove(conversation)
    for _ in range(choose.choice((0, 1, 1, 1, 1, 2, 2, 3))):
        generator.slip()
    for team in generator.schedule.teams:
        team.ops = list(_with_slots(team.ops))
    return generator.schedule
