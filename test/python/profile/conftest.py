import json
from pathlib import Path

import numpy as np
import pytest
from relay import relay

import cake
from cake import profile
from cake.compiler import find_ptxas
from cake.profile.records import Records


@pytest.fixture(scope="session")
def build():
    try:
        find_ptxas()
    except cake.DeviceError as error:
        pytest.skip(str(error))
    return profile.build


@pytest.fixture(scope="session")
def recorded(build):
    """What an H100 wrote for `relay` with N=2 and steps=12: `fits` or `overflows`."""
    runs = json.loads(Path(__file__).with_name("relay_records.json").read_text())

    def read(name, change=lambda words, layout: None):
        builds = build(relay, profile.Options(events=runs[name]["events"], ctas=3))
        words, layout = np.array(runs[name]["words"], np.uint32), builds.layouts["relay"]
        assert len(words) == layout["words"], "the layout has changed; record the words again"
        change(words, layout)
        records = Records("relay", layout, words, nominal_ghz=1.98)
        return profile.Profile(builds, runs["device"], 20, 21, [records.read(records.first_ns)])

    return read
