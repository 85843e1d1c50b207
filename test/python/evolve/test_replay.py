"""The default proposer, against the times of an exhaustive search on an H100."""

from pathlib import Path

import pytest

from cake import tactics
from cake.evolve import surrogate
from cake.harness.kernel import load_kernel
from cake.harness.loading import load_module

ROOT = Path(__file__).parents[3]
search = load_module(ROOT / "benchmarks/search.py")
each_workload = pytest.mark.parametrize("name", ["gemm_bf16", "kmeans_assign"])


@each_workload
@pytest.mark.parametrize("seed", range(4))
def test_reaches_97_percent_with_a_fifth_of_the_runs(name, seed):
    record = search.read(name)
    reached = search.replay(record, seed, "default")
    assert 5 * (len(reached) + 1) <= len(record["points"])
    assert reached[0] < 0.85 and reached[-1] >= 0.97


@each_workload
def test_the_record_is_of_the_example(name):
    record = search.read(name)
    space = load_kernel(ROOT / f"examples/plain/{name}.py").source.space
    assert {key: set(values) for key, values in record["space"].items()} == {
        key: set(values) for key, values in space.items()
    }
    known = {spelling for tactic in tactics.catalogue() for spelling in tactic.spellings}
    assert {tactic for point in record["points"] for tactic in point["tactics"]} <= known


def test_learns_to_distrust_a_misleading_cost_model():
    points = [{"width": width, "kind": kind} for width in range(20) for kind in "abc"]
    truth = [100 + 5 * point["width"] + 10 * "bac".index(point["kind"]) for point in points]
    backwards, times = [1e4 / time_us for time_us in truth], {}
    while len(times) < 12:
        chosen = surrogate.rank(points, backwards, times, seed=0)[0]
        times[chosen] = truth[chosen]
    assert min(times.values()) == min(truth)
