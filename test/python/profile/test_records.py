import itertools
import json

import numpy as np
import pytest
from frozen import RELEASES, lost, outline

from cake.profile.records import summary_words


def rows(result):
    roles = result.launches[0].times.roles
    return {(role.role, row.label): row for role in roles for row in role.rows}


@pytest.mark.parametrize("name", ["fits", "overflows"])
def test_rows_add_up_to_the_life_of_their_role(recorded, name):
    [launch] = recorded(name).launches
    assert (launch.grid, launch.recorded_ctas, launch.all_events) == (2, 2, name == "fits")
    for position, role in enumerate(launch.times.roles):
        lanes = [cta.lanes[position] for cta in launch.times.ctas]
        life_us = np.mean([lane.end_us - lane.spans[0].start_us for lane in lanes])
        assert role.busy_us + role.stalled_us == pytest.approx(life_us, rel=0.01)


def test_a_full_buffer_loses_no_visit(recorded):
    whole, cut = (rows(recorded(name)) for name in ("fits", "overflows"))
    assert {key: row.visits for key, row in whole.items()} == {k: r.visits for k, r in cut.items()}
    longest = max(whole, key=lambda key: whole[key].time_us * (key[0] == "idle"))
    assert (longest[1].title, longest[1].where) == ("wait ring.full", "relay.py:29")
    assert whole[longest].visits == 12
    assert "ran out of room" in recorded("overflows").render()


def test_spans_follow_each_other(recorded):
    for lane in recorded("fits").launches[0].times.ctas[0].lanes:
        assert all(a.end_us == b.start_us for a, b in itertools.pairwise(lane.spans))
        assert lane.spans[-1].end_us == lane.end_us


def test_the_clock_may_wrap(recorded):
    def wrap_midway(words, layout):
        split, tracks = summary_words(layout), layout["ctas"] * len(layout["tracks"])
        headers, events = words[:split].reshape(tracks, -1), words[split:].reshape(-1, 4)
        shift = np.uint32((-int(headers[0, 3]) - 3000) % 2**32)
        headers[:, [3, 6]] += shift
        events[:, :2] += shift

    assert rows(recorded("fits", wrap_midway)) == rows(recorded("fits"))


def test_json(recorded):
    data = recorded("fits").to_json()
    assert (data["format"], data["version"], data["overhead"]) == ("cake-profile", 1, 0.05)
    idle, slow = data["launches"][0]["roles"]
    assert idle["stalled_us"] > idle["busy_us"] and slow["busy_us"] > slow["stalled_us"]
    assert max(slow["rows"], key=lambda row: row["time_us"])["lines"] == [16, 17]


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)
def test_json_keeps_the_keys_of_each_release(recorded, release):
    promised = outline(json.loads((release / "stored/profile.json").read_text()))
    assert lost(promised, recorded("fits").to_json()) == []
