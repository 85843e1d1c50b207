import pytest


def test_falls_back_to_the_simulator_and_says_why(cake):
    result = cake("run", "axpy.py")
    assert result.stdout == "axpy N=1024 in the simulator: correct\n"
    assert "using the simulator" in result.stderr
    assert "driver" in result.stderr


def test_wrong_result_is_the_kernels_fault(cake):
    cake.edit("axpy.py", "+ load(y, i)", "- load(y, i)")
    result = cake.json("run", "axpy.py", status=1)
    assert (result["correct"], result["on"]) == (False, "sim")
    assert "elements of `y` are wrong" in result["faults"][0]


def test_cases_find_what_the_usual_shape_hides(cake):
    cake.edit("axpy.py", "i < x.shape[0]", "i < x.shape[0] // 128 * 128")
    cake("run", "axpy.py")
    cases = cake.json("run", "axpy.py", "--cases", status=1)["cases"]
    assert [case["name"] for case in cases if not case["correct"]] == ["tail"]


def test_simulator_reports_findings_at_their_line(cake):
    cake.edit("axpy.py", "i < x.shape[0]", "i <= x.shape[0]")
    result = cake.json("run", "axpy.py", "--shape", "N=100", status=1)
    assert [(f["rule"], f["location"]["line"]) for f in result["findings"]] == [
        ("out-of-bounds", 9)
    ]


def test_seed_repeats_a_run(cake):
    cake.edit("axpy.py", "+ load(y, i)", "- load(y, i)")
    first, other = (cake.json("run", "axpy.py", status=1) for _ in range(2))
    assert first != other
    assert cake.json("run", "axpy.py", "--seed", first["seed"], status=1) == first


def test_contract_may_be_named_or_in_the_kernels_file(cake):
    contract = (cake.folder / "axpy_contract.py").rename(cake.folder / "elsewhere.py")
    assert cake.json("run", "axpy.py", "--contract", "elsewhere.py")["correct"]
    cake.edit("axpy.py", "import cake\n", "import cake\nprint('noise')\n" + contract.read_text())
    assert cake.json("run", "axpy.py")["correct"]


def test_runs_on_a_matching_gpu_only(cake_mock):
    result = cake_mock.json("run", "axpy.py", "--cases", "--compare")
    assert (result["correct"], result["on"], result["device"]) == (True, "gpu", "Mock GPU")
    assert all("differing" in case for case in result["cases"])
    assert cake_mock.json("run", "axpy.py", MOCK_GPU="ampere")["on"] == "sim"


def test_runs_on_a_newer_gpu_only_on_request(cake_mock):
    words = ("run", "axpy.py", "--target", "sm_80", "--on", "gpu")
    assert "--forward-compatible" in cake_mock(*words, status=2).stderr
    assert cake_mock.json(*words, "--forward-compatible")["correct"]
    assert cake_mock.json(*words, MOCK_GPU="ampere")["correct"]
    cake_mock("run", "axpy.py", "--on", "gpu", "--forward-compatible", status=2, MOCK_GPU="ampere")


def test_comparison_finds_a_fault_that_only_the_simulator_shows(cake_mock):
    cake_mock.edit("axpy.py", "+ load(y, i)", "- load(y, i)")
    [fault] = cake_mock.json("run", "axpy.py", "--compare", status=1)["faults"]
    assert fault.startswith("in the simulator")


@pytest.mark.parametrize("repeatable", [True, False])
def test_comparison_leaves_out_what_timing_chooses(cake_mock, repeatable):
    cake_mock.edit("axpy.py", "+ load(y, i)", "- load(y, i)")
    with (cake_mock.folder / "axpy_contract.py").open("a") as contract:
        contract.write(
            "from dataclasses import replace\n"
            "x, y, a = contract.arguments\n"
            f"contract = replace(contract, arguments=[x, replace(y, repeatable={repeatable}), a],\n"
            "    oracle=lambda: lambda y: y == y)\n"
        )
    assert cake_mock.json("run", "axpy.py", "--compare", status=int(repeatable))["on"] == "gpu"


def test_guard_bands_travel_to_the_gpu(cake_mock):
    result = cake_mock.json("run", "axpy.py", "--shape", "N=128", status=1, MOCK_GPU="overruns")
    assert result["faults"] == ["4 bytes after `y` were overwritten"]


@pytest.mark.parametrize(
    ("behaviour", "message"),
    [("hangs", "no answer within 2 s"), ("crashes", "died"), ("traps", "faulted")],
)
def test_failure_on_the_gpu_costs_one_case(cake_mock, behaviour, message):
    words = ("run", "axpy.py", "--cases", "--shape", "N=128", "--timeout", "2")
    result = cake_mock.json(*words, status=1, MOCK_GPU=behaviour)
    assert [case["correct"] for case in result["cases"]] == [True, False, True]
    assert message in result["faults"][0]


def test_a_full_gpu_is_not_the_kernels_fault(cake_mock):
    done = cake_mock("run", "axpy.py", status=2, MOCK_GPU="full")
    assert "out of memory" in done.stderr
    assert "WRONG" not in done.stdout + done.stderr


def test_all_runs_each_workload_of_the_corpus(cake_mock):
    cake = cake_mock
    family = cake.folder / "corpus/vectors"
    family.mkdir(parents=True)
    for name in ("axpy.py", "axpy_contract.py"):
        (family / name).write_text((cake.folder / name).read_text())
        (family / name.replace("axpy", "twin")).write_text((cake.folder / name).read_text())
    for on in ("sim", "gpu"):
        reports = cake.json("run", "--all", "--on", on, CAKE_CORPUS=str(family.parent))
        assert [(r["kernel"], r["correct"], r["on"]) for r in reports] == [("axpy", True, on)] * 2
    assert "either a KERNEL or --all" in cake("run", "axpy", "--all", status=2).stderr
