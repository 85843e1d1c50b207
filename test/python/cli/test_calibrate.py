"""Calibration files: how they are made, fitted, found and refused."""

import copy
import json
import os
from pathlib import Path

import pytest

from cake.calibration import suite
from cake.calibration.fit import fit
from cake.compiler import calibrations
from cake.errors import UsageError

CARDS = sorted(path.stem for path in calibrations.SHIPPED.glob("*.json"))


@pytest.fixture
def own(tmp_path, monkeypatch):
    folder = tmp_path / "own"
    monkeypatch.setenv("CAKE_CALIBRATIONS", str(folder))
    return folder


@pytest.fixture
def h100():
    return calibrations.read(calibrations.SHIPPED / "h100.json")


@pytest.mark.parametrize("card", CARDS)
def test_a_shipped_card_is_the_fit_of_the_whole_suite(card):
    shipped = calibrations.read(calibrations.SHIPPED / f"{card}.json")
    assert calibrations.card_name(shipped["device"]) == card
    assert fit(shipped)["constants"] == shipped["constants"]
    assert [(r["kernel"], r["settings"], r["over"], r["at"]) for r in shipped["measurements"]] == [
        (s.kernel.name, s.settings, s.over, s.at) for s in suite.sweeps(shipped["multiprocessors"])
    ]


@pytest.mark.parametrize("card", CARDS)
def test_the_fit_agrees_with_what_is_known_of_the_hardware(card):
    datasheet_gbs = {"h100": 3350, "h200": 4800}[card]
    found = calibrations.read(calibrations.SHIPPED / f"{card}.json")["constants"]
    known = {"clock_ghz": 1.98, "fma_cycles": 1, "alu_cycles": 2, "shared_bytes_per_cycle": 128}
    assert {name: found[name] for name in known} == pytest.approx(known, rel=0.03)
    assert 0.9 * datasheet_gbs < found["dram_read_gbs"] < datasheet_gbs
    assert found["l1_latency_cycles"] < found["l2_latency_cycles"] < found["dram_latency_cycles"]
    assert found["tensor_clock_ghz"] < found["tensor_light_clock_ghz"] < found["clock_ghz"]


def test_a_card_of_half_the_speed_has_half_the_rates_and_the_same_cycles(h100):
    slow = copy.deepcopy(h100)
    for row in slow["measurements"]:
        row["ns"] = [2 * ns for ns in row["ns"]]
    factors = {"ghz": 0.5, "gbs": 0.5, "us": 2, "ns": 2}
    for name, value in fit(slow)["constants"].items():
        expected = h100["constants"][name] * factors.get(name.rpartition("_")[2], 1)
        assert value == pytest.approx(expected, rel=2e-3), name


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda c: c.pop("measurements"), "missing or malformed"),
        (lambda c: c["measurements"].insert(0, 7), "missing or malformed"),
        (lambda c: c["measurements"].clear(), "no times of `chains`"),
        (lambda c: [row["ns"].pop() for row in c["measurements"]], "missing or malformed"),
        (
            lambda c: [r["ns"].reverse() for r in c["measurements"] if r["kernel"] == "fences"],
            "times give -",
        ),
    ],
)
def test_bad_measurements_are_not_fitted(h100, spoil, complaint):
    spoil(h100)
    with pytest.raises(UsageError, match=complaint):
        fit(h100)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ("{", "is not JSON"),
        ("[]", "is not in the format `cake-calibration`"),
        ({"format": "cake-plan"}, "is not in the format `cake-calibration`"),
        ({"version": 2}, "has version 2 of cake-calibration, but this CAKE reads up to version 1"),
        ({"version": 0}, "needs a version of cake-calibration, but has 0"),
        ({"target": None}, "needs `target`"),
        ({"multiprocessors": 0}, "positive number for `multiprocessors`"),
        ({"constants": {"clock_ghz": float("nan")}}, "positive number for `clock_ghz`"),
        ({"constants": {"clock_ghz": "fast"}}, "positive number for `clock_ghz`"),
    ],
)
def test_a_bad_file_is_named_and_never_passed_over(own, h100, change, complaint):
    own.mkdir()
    (own / "mine.json").write_text(change if isinstance(change, str) else json.dumps(h100 | change))
    for choice in None, "mine", own / "mine.json":
        with pytest.raises(UsageError, match=complaint) as caught:
            calibrations.find(choice, "sm_90a")
        assert "mine.json" in str(caught.value)


def test_the_newest_of_ones_own_is_preferred(own, h100):
    assert calibrations.find(None, "sm_90a") == h100
    assert calibrations.find(None, "sm_80") is None
    for age, name in enumerate(["h200", "gh200"]):
        calibrations.write(own / f"{name}.json", h100 | {"device": f"my {name}"})
        os.utime(own / f"{name}.json", (100 - age, 100 - age))
    assert calibrations.find(None, "sm_90a")["device"] == "my h200"
    assert calibrations.find("H200", "sm_90a")["device"] == "my h200"
    assert calibrations.find("h100", "sm_80") == h100
    with pytest.raises(UsageError, match="no calibration `a100`; there are gh200, h100, h200"):
        calibrations.find("a100", "sm_80")
    with pytest.raises(UsageError, match="cannot read the calibration"):
        calibrations.find("absent.json", "sm_90a")


def test_cards_that_differ_have_different_names():
    devices = ["NVIDIA H100 80GB HBM3", "NVIDIA H100 PCIe", "NVIDIA H100 NVL", "NVIDIA GH200 480GB"]
    assert list(map(calibrations.card_name, devices)) == ["h100", "h100-pcie", "h100-nvl", "gh200"]


def test_refitting_needs_no_gpu_and_repeats_the_file(own, cake):
    path = own / "mine.json"
    result = cake.json("calibrate", "--refit", "h100", "-o", path)
    assert path.read_bytes() == (calibrations.SHIPPED / "h100.json").read_bytes()
    assert result["constants"] == calibrations.read(path)["constants"]
    assert [row["name"] for row in cake.json("calibrate", "--list")] == ["mine", *CARDS]
    assert "driver" in cake("calibrate", status=2).stderr


def test_another_architecture_or_a_bad_place_is_refused_at_once(own, cake_mock):
    assert "sm_90a" in cake_mock("calibrate", status=2, MOCK_GPU="ampere").stderr
    assert "is a folder" in cake_mock("calibrate", "-o", ".", status=2).stderr
    assert "no folder" in cake_mock("calibrate", status=2, CAKE_CALIBRATIONS="").stderr


def test_every_microbenchmark_launches_and_senseless_times_replace_nothing(own, cake, cxx, h100):
    driver = str(cake.folder / "libgraphs.so")
    source = Path(__file__).with_name("GraphDriver.cpp")
    cxx("-shared", "-fPIC", "-Wl,-Bsymbolic", source, "-o", driver)
    calibrations.write(own / "mock-gpu.json", h100)
    result = cake("calibrate", "--rounds", 1, status=2, CAKE_CUDA_DRIVER=driver, CAKE_CUPTI=driver)
    assert "do not grow with their work" in result.stderr
    assert calibrations.read(own / "mock-gpu.json") == h100
    rows = calibrations.read(own / "mock-gpu.rejected")["measurements"]
    assert len(rows) == len(suite.sweeps(10))
    # On the mock, a kernel takes 1000 ns and a gap 500.
    assert next(row["ns"] for row in rows if row["kernel"] == "launches") == [1000, 2500, 5500]


@pytest.mark.gpu
def test_on_a_gpu(own, cake_here):
    result = cake_here.json("calibrate")
    assert Path(result["path"]).parent == own
    assert result["constants"]["shared_bytes_per_cycle"] == pytest.approx(128, rel=0.03)
