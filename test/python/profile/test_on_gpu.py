import json

import numpy as np
import pytest
from relay import relay, twice

from cake import profile
from cake.cli.main import main
from cake.runtime import DeviceArray

pytestmark = pytest.mark.gpu


def run(kernel, options=None, ctas=3, steps=50, **parameters):
    y = DeviceArray.from_numpy(np.zeros((ctas, 32), np.float32))
    result = profile.measure(profile.build(kernel, options, **parameters), y, steps, rounds=2)
    assert (y.numpy() == 2).all()
    return result


def longest(role):
    return max(role.rows, key=lambda row: row.time_us)


@pytest.mark.parametrize("events", [8000, 20])
@pytest.mark.parametrize(("named", "name"), [(False, "ring.full"), (True, "turn")])
def test_time_goes_to_the_role_that_spends_it(named, name, events):
    [launch] = run(relay, profile.Options(events=events), ctas=1, named=named).launches
    assert launch.all_events == (events == 8000)
    idle, slow = launch.times.roles
    wait, work = longest(idle), longest(slow)
    assert (wait.label.kind, wait.label.name, wait.visits) == ("wait", name, 50)
    assert (work.label.kind, work.label.lines[-1], work.visits) == ("work", 17, 50)
    assert idle.stalled_us > 4 * idle.busy_us
    assert slow.busy_us > 4 * slow.stalled_us
    # Every cycle of a warp's life is counted once, whether or not its events had room.
    for role, lane in zip(launch.times.roles, launch.times.ctas[0].lanes, strict=True):
        life_us = lane.end_us - lane.spans[0].start_us
        assert role.busy_us + role.stalled_us == pytest.approx(life_us, rel=1e-9)


def test_a_large_grid_is_sampled():
    [launch] = run(relay, profile.Options(ctas=10), ctas=1000, steps=2).launches
    assert (launch.grid, launch.recorded_ctas) == (1000, 10)


def test_each_launch_of_a_program_has_its_own_records():
    first, second = run(twice).launches
    assert [longest(launch.times.roles[0]).visits for launch in (first, second)] == [50, 100]
    assert second.times.ctas[0].start_us > first.times.ctas[0].lanes[0].end_us


def test_the_command(capsys, tmp_path):
    pytest.importorskip("torch")
    files = ["--html", str(tmp_path / "page.html"), "--trace", str(tmp_path / "trace.json")]
    assert main(["profile", "gemm_bf16", "--shape", "M=1024,N=1024", "--json", *files]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["correct"] and result["side_effects"] == []
    rows = [row for role in result["launches"][0]["roles"] for row in role["rows"]]
    assert {"ring.full", "ring.empty", "wgmma"} < {row["name"] for row in rows}
    assert sum(row["predicted_us"] for row in rows) > 0
    assert all(path.stat().st_size for path in tmp_path.iterdir())
