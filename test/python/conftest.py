"""Skips the tests that need a GPU where there is none, and keeps the user's files out of them."""

import functools
import shutil
import subprocess

import pytest

import cake
from cake import runtime


@functools.cache
def has_gpu():
    try:
        return any(device.runs("sm_90a") for device in runtime.devices()[:1])
    except cake.DeviceError:
        return False


def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("gpu") and not has_gpu():
            item.add_marker(pytest.mark.skip(reason="needs a GPU that runs sm_90a"))


@pytest.fixture(autouse=True, scope="session")
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CAKE_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("CAKE_CALIBRATIONS", "")
        yield


@pytest.fixture(scope="session")
def cxx():
    compiler = next(filter(None, map(shutil.which, ("c++", "clang++-22", "clang++"))), None)
    if compiler is None:
        pytest.skip("needs a C++ compiler")
    return lambda *args: subprocess.run([compiler, "-std=c++17", *args], check=True)
