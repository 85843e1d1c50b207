"""What holds for every kernel of the corpus, on each of its targets. A new one joins by itself."""

import json

import pytest

import cake
from cake.cli.main import main
from cake.harness import corpus
from cake.harness.contract import format_entries, load_contract
from cake.harness.kernel import corpus_kernels, find_kernel, load_kernel

CONTRACTS = {workload.name: workload.contract_path for workload in corpus.workloads()}
VARIANTS = [
    (workload.name, load_kernel(path).target)
    for workload in corpus.workloads()
    for path in workload.kernel_paths
]
# A mutant is simulated under many timings. Where the contract's small shape makes that slow, these
# are the least shapes that go round each ring.
MUTATED_SHAPES = {
    ("kda_prefill", "sm_90a"): "T=210,H=1,N1=2,Ni=1,Nf=1",
    ("gdn_prefill", "sm_90a"): "T=150,H=1,N1=2,Ni=1,Nf=1",
    ("gemm_fp8", "sm_90a"): "M=132,N=136,K=528,Nt=2,Kt=5",
    ("moe_fused", "sm_90a"): "T=25,E=1,top=1",
    ("gemm_bf16", "sm_80"): "M=70,N=72,K=200",
    ("kmeans_assign", "sm_80"): "B=1,N=70,K=130,D=64",
    ("attention_fwd", "sm_80"): "Tq=70,Tk=130,B1=2,H=1,G=1,D=64",
    ("sparse_gemm", "sm_90a"): "M=70,N=8,K=384,Kh=192,Mt=5,Kt=6",
    ("grouped_gemm", "sm_90a"): "T=150,G=4,N=8,K=192",
}
# Each mutant is checked whole, so a program of many like kernels is held to one of them.
MUTATED_SETTINGS = {"gemm_stream_k": "tile_n=128,cluster=1"}
MUTANTS = 16
# Where data chooses addresses, the checker has only their ranges. It passes no mutant that may
# race or go out of bounds there, but has no inputs that show the fault, and leaves it undecided.
ADDRESSED_BY_DATA = {"topk", "kmeans_update"}
each_variant = pytest.mark.parametrize(("name", "target"), VARIANTS)


def builds():
    """Each variant as the timed shapes specialise it, and on the targets that share it."""
    for name, target in VARIANTS:
        parameters = find_kernel(name, target).parameters
        shapes = load_contract(CONTRACTS[name]).shapes
        chosen = [{k: v for k, v in shape.items() if k in parameters} for shape in shapes]
        for label, settings in {format_entries(one): one for one in chosen}.items():
            yield pytest.param(name, target, settings, id=f"{name}-{target} {label}".strip())
        for other, shared in corpus.SHARED_VARIANTS.items():
            if shared == target:
                yield pytest.param(name, other, {}, id=f"{name}-{other}")


@pytest.fixture
def command(capsys, name, target):
    def run(verb, *words, statuses=(0,)):
        status = main([verb, name, "--target", target, *words, "--json"])
        out, err = capsys.readouterr()
        assert status in statuses, err + out
        return json.loads(out)

    return run


@pytest.mark.parametrize(("name", "target", "settings"), list(builds()))
def test_passes_with_symbolic_sizes_and_assembles_without_spills(name, target, settings):
    source = find_kernel(name, target).named_ir({}, settings)
    report = cake.check(source)
    assert (report.verdict, [str(finding) for finding in report.findings]) == ("pass", [])
    compiled = cake.compile(source)
    assert [str(finding) for finding in compiled.findings] == []
    assert f".target {target}\n" in compiled.ptx and "__local_depot" not in compiled.ptx


@each_variant
def test_matches_its_oracle_in_the_simulator(command):
    report = command("run", "--cases", "--on", "sim", "--seed", "1")
    assert report["correct"] and len(report["cases"]) > 5


@pytest.mark.gpu
@each_variant
def test_agrees_with_the_simulator_on_the_gpu(command, target):
    if target in corpus.SIMULATED_ONLY:
        pytest.skip("needs a card of its own")
    forward = ["--forward-compatible"] * (target != "sm_90a")
    report = command("run", "--cases", "--compare", "--seed", "1", *forward)
    assert (report["correct"], report["on"]) == (True, "gpu")


@each_variant
def test_no_mutant_gets_past_the_checker(command, name, target):
    shape = MUTATED_SHAPES.get((name, target))
    words = ["--shape", shape] if shape else []
    words += ["--set", MUTATED_SETTINGS[name]] if name in MUTATED_SETTINGS else []
    fates, statuses = ["reported", "correct", "wrong"], (0,)
    if name in ADDRESSED_BY_DATA:
        fates, statuses = [*fates, "undecided"], (0, 3)
    counts = command("mutate", "--sample", str(MUTANTS), *words, statuses=statuses)["counts"]
    assert counts["reported"] > 0
    assert sum(counts[fate] for fate in fates) == MUTANTS


def test_there_are_400_cases_for_the_gpu_and_400_without_one():
    """The first are those of `cake run --all --cases --on gpu`, the others those of this file."""
    on_gpu = 0
    for kernel in corpus_kernels():
        cases = load_contract(CONTRACTS[kernel.path.stem]).cases
        assert len({case.name for case in cases}) == len(cases), kernel.name
        on_gpu += 1 + sum(case.settings.keys() <= kernel.parameters.keys() for case in cases)
    assert on_gpu >= 400
    assert len(list(builds())) + MUTANTS * len(VARIANTS) >= 400
