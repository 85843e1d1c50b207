"""`cake cost`, and the corpus under it."""

import json
import time
import timeit

import numpy as np
import pytest

import cake
from cake.cli.main import main
from cake.harness import corpus
from cake.harness.contract import load_contract
from cake.harness.cost import estimate, problem_of
from cake.harness.kernel import find_kernel
from cake.harness.prepare import find_contract


def run(capsys, *words):
    status = main(["cost", *words])
    return status, capsys.readouterr()


def test_the_json_has_the_time_and_a_hint_with_its_gain(capsys):
    status, output = run(capsys, "gemm_bf16", "--set", "stages=2,tile_n=128", "--json")
    record = json.loads(output.out)
    assert (status, record["calibrated"], record["bottleneck"]) == (0, True, "latency")
    hint = record["hints"][0]
    assert (hint["rule"], hint["severity"], hint["resource"]) == ("few-stages", "hint", "ring")
    assert "pipeline(" in cake.Location.from_json(hint["location"]).excerpt()[0]
    assert hint["time_us"] == pytest.approx(record["time_us"] * (1 - hint["gain"]))
    # A replay with more stages agrees with the kernel that has them.
    mended = estimate(find_kernel("gemm_bf16"), {}, {"stages": 6, "tile_n": 128})
    assert hint["time_us"] == pytest.approx(mended.time_us, rel=0.05)


def test_the_text_explains_a_persistent_grid_and_a_resource_that_outlasts_it():
    record = estimate(find_kernel("gemm_bf16"), {}, {}, hints=False).to_json()
    (launch,) = record["launches"]
    busiest_us = max(launch["terms"].values())
    launch["time_us"] = busiest_us + 5
    text = cake.Estimate.from_json(record).render()
    assert "all resident at once" in text and "or more" not in text
    launch |= {"time_us": busiest_us - 5, "waves": 2.5}
    text = cake.Estimate.from_json(record).render()
    assert "2.50 waves" in text and f"expect {busiest_us:.1f} us or more" in text


def test_it_writes_a_trace_and_a_page(capsys, tmp_path):
    trace, page = tmp_path / "trace.json", tmp_path / "page.html"
    options = "--no-assemble", "--trace", str(trace), "--html", str(page)
    status, output = run(capsys, "gemm_bf16", "--shape", "M=256,N=256,K=256", *options)
    assert status == 0
    assert "ring.full" in output.out
    assert any(
        "ring.full" in event["name"] for event in json.loads(trace.read_text())["traceEvents"]
    )
    assert "ring.full" in page.read_text()


def test_without_a_calibration_it_says_so_and_draws_nothing(capsys, tmp_path):
    status, output = run(capsys, "gemm_bf16", "--target", "sm_80")
    assert status == 0
    assert "not calibrated" in output.out
    page = tmp_path / "page.html"
    status, output = run(capsys, "gemm_bf16", "--target", "sm_80", "--html", str(page))
    assert (status, page.exists()) == (2, False)


def test_a_fault_of_the_kernel_has_status_1(capsys):
    status, output = run(capsys, "gemm_bf16", "--set", "stages=9")
    assert status == 1
    assert "[smem-overflow]" in output.err


@pytest.mark.parametrize("name", [workload.name for workload in corpus.workloads()])
def test_a_corpus_kernel_is_estimated_as_quickly_at_a_hundred_times_the_size(name):
    kernel = find_kernel(name)
    source, problem = problem_of(kernel, {}, {})
    start = time.process_time()
    usual = cake.cost(source, **problem)
    usual_s = time.process_time() - start
    assert usual.roofline_us > 0
    assert usual.calibrated == (kernel.target == "sm_90a")
    if usual.calibrated:
        tensors = {tensor.name: tensor for tensor in load_contract(find_contract(kernel)).tensors}
        outermost = next(iter(tensors.values())).dimensions[0]
        shape = problem["shape"] | {outermost: 100 * problem["shape"][outermost]}
        # Short tables along that size, such as a routing, decide how much work there is.
        data = {
            name: np.concatenate([table] * 100)
            for name, table in problem["data"].items()
            if table.size < 1000 and tensors[name].dimensions[0] == outermost
        }
        try:
            large = cake.cost(source, shape=shape, data=data)
        except cake.UsageError as error:
            pytest.skip(f"the kernel does not take that size: {error}")
        # One run alone can meet a pause of the process, such as a garbage collection.
        timer = timeit.Timer(
            lambda: cake.cost(source, shape=shape, data=data), timer=time.process_time
        )
        assert min(timer.repeat(2, number=1)) < 3 * usual_s + 0.1
        assert large.time_us > max(usual.time_us, 0.9 * large.roofline_us)
