from pathlib import Path

import pytest

import cake
from cake import tactics
from cake.evolve import Budget, RunFolder, evolve
from cake.evolve.tuner import Tuner
from cake.harness import corpus
from cake.harness.kernel import load_kernel
from cake.judge import Candidate, Task

PLAIN = Path(__file__).parents[3] / "examples/plain"
SPACES = {
    path.stem: kernel
    for workload in corpus.workloads()
    for path in workload.kernel_paths
    if (kernel := load_kernel(path)).source.space
}


@pytest.mark.parametrize(
    ("name", "applies", "does_not"),
    [
        ("gemm_bf16", "overlap-products", "take-turns"),
        ("kmeans_assign", "take-turns", "overlap-products"),
    ],
)
def test_tactics_keep_the_plain_kernels_right(make_judge, name, applies, does_not):
    def candidate(*chosen):
        return Candidate.from_file(PLAIN / f"{name}.py", settings={"teams": 2}, tactics=chosen)

    with make_judge(task=Task.of(name)) as judge:
        choices = [(), (does_not,), (applies,), ("pipeline-depth=3",), (applies, applies)]
        plain, same, changed, deeper, twice = (
            judge.evaluate(candidate(*chosen), "translate").ir for chosen in choices
        )
        assert plain == same and changed == twice and len({plain, changed, deeper}) == 3
        both = judge.evaluate(candidate(applies, "pipeline-depth=3"))
        assert both.passed("validate") and both.verdict == "pass", judge.feedback(both)
        assert [f.rule for f in both.findings if f.severity != "hint"] == []


def test_the_search_combines_the_tactics_that_apply(make_judge, tmp_path):
    """Products of 256 columns overflow shared memory from 5 stages on."""
    task, settings = Task.of("gemm_bf16"), {"teams": 2, "tile_n": 256, "persistent": True}
    start = Candidate.from_file(PLAIN / "gemm_bf16.py", settings=settings)
    with RunFolder.create(tmp_path, task) as folder, make_judge(lambda *_: 1, task=task) as judge:
        first, again = (evolve(folder, judge, Tuner(), Budget(gpu_runs=4), start) for _ in range(2))
    assert first["candidates"] == again["candidates"]
    depths = [[], *([f"pipeline-depth={stages}"] for stages in (3, 4, 5, 6, 8))]
    expected = [overlap + depth for overlap in ([], ["overlap-products"]) for depth in depths]
    assert sorted(row["tactics"] for row in first["candidates"]) == sorted(expected)
    assert sum(row["rules"] == ["smem-overflow"] for row in first["candidates"]) == 6


@pytest.mark.parametrize("tactic", tactics.catalogue(), ids=lambda tactic: tactic.name)
def test_a_tactic_has_measured_evidence(tactic):
    assert any(each.after_us < each.before_us for each in tactic.evidence)
    assert set(tactic.families) <= {workload.family for workload in corpus.workloads()}
    assert tactic.precondition in tactic.render() and "Measured: " in tactic.render()


@pytest.mark.parametrize("name", SPACES)
def test_every_declared_value_of_the_corpus_gives_other_ir(name):
    kernel = SPACES[name]
    for parameter, values in kernel.source.space.items():
        assert len({kernel.ir({}, {parameter: value}) for value in values}) == len(values)


@pytest.mark.parametrize("space", [{"tiles": (1, 2)}, {"tile": ()}, {"tile": 2}, ["tile"]])
def test_a_space_needs_values_for_parameters(space):
    def function(*, tile=1):
        pass

    with pytest.raises(cake.UsageError, match="`space`"):
        cake.kernel(space=space)(function)
