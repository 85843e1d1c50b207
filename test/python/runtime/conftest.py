"""A mock of NVIDIA's driver, and small plans to launch on it."""

import ctypes
import shutil
import struct
from pathlib import Path
from types import SimpleNamespace

import pytest

from cake import runtime
from cake.runtime import watchdog

HERE = Path(__file__).parent
# The header of an ELF file with no sections.
CUBIN = b"\x7fELF".ljust(64, b"\0")


class Config(ctypes.Structure):
    _fields_ = (
        ("grid", ctypes.c_uint * 3),
        ("block", ctypes.c_uint * 3),
        ("shared", ctypes.c_uint),
        ("stream", ctypes.c_size_t),
        ("attributes", ctypes.POINTER(ctypes.c_uint)),
        ("count", ctypes.c_uint),
    )


OnLaunch = ctypes.CFUNCTYPE(
    None, ctypes.c_char_p, ctypes.c_int, ctypes.POINTER(Config), ctypes.POINTER(ctypes.c_void_p)
)
SETTINGS = ("init_result", "devices", "major", "ctas", "fault", "capturing", "dropped")
COUNTS = ("loads", "encodes", "allocations", "frees", "memsets", "waits", "resets")


class State(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_int) for name in SETTINGS + COUNTS),
        ("watchdog", ctypes.c_uint64),
        ("on_launch", OnLaunch),
    )


def read_parameter(code, address):
    """`code` is one of `struct`'s, or `T` for a tensor map."""
    if code != "T":
        return struct.unpack(code, ctypes.string_at(address, struct.calcsize(code)))[0]
    data, dtype, swizzle, rank, *rest = struct.unpack("16Q", ctypes.string_at(address, 128))
    return {
        "address": data,
        "dtype": dtype,
        "swizzle": swizzle,
        "extents": [word >> 16 for word in rest[0 : 2 * rank : 2]],
        "box": [word & 0xFFFF for word in rest[0 : 2 * rank : 2]],
        "strides": rest[3 : 2 * rank : 2],
    }


class Mock:
    """`launches` has what reached the driver, with the parameters that `layouts` describes."""

    cubin = CUBIN

    def __init__(self, path):
        self.library = ctypes.CDLL(path)
        self.state = State.in_dll(self.library, "mock")
        self.launches = []
        self.layouts = {}
        self.state.on_launch = self._callback = OnLaunch(self._record)

    def _record(self, name, device, pointer, parameters):
        config, name = pointer.contents, name.decode()
        layout = self.layouts.get(name, "")
        # An attribute is 18 words: its id, padding and its value.
        words = config.attributes
        attributes = {
            words[at]: tuple(words[at + 2 : at + 5]) for at in range(0, 18 * config.count, 18)
        }
        self.launches.append(
            SimpleNamespace(
                name=name,
                device=device,
                grid=tuple(config.grid),
                block=tuple(config.block),
                shared=config.shared,
                stream=config.stream,
                cluster=attributes.get(4),
                cooperative=attributes.get(2) == (1, 0, 0),
                overlaps=attributes.get(6) == (1, 0, 0),
                parameters=[read_parameter(code, parameters[i]) for i, code in enumerate(layout)],
            )
        )

    def program(self, program, *kernels, sites=None):
        kernels = [{"threads": 128, **kernel} for kernel in kernels]
        plan = {"format": "cake-plan", "version": 1, "kernels": kernels}
        return runtime.Program(plan | ({"program": program} if program else {}), CUBIN, sites)

    def kernel(self, layout="", *, name="k", sites=None, **fields):
        self.layouts[name] = layout
        return self.program(None, {"name": name, **fields}, sites=sites)


@pytest.fixture(scope="session")
def mock_library(cxx, tmp_path_factory):
    path = tmp_path_factory.mktemp("mock") / "libmock.so"
    cxx("-shared", "-fPIC", "-Wl,-Bsymbolic", HERE / "MockDriver.cpp", "-o", path)
    return path


@pytest.fixture
def mock(mock_library, tmp_path, monkeypatch):
    """A fresh driver: each copy of the library has its own state."""
    path = str(shutil.copy(mock_library, tmp_path))
    monkeypatch.setenv("CAKE_CUDA_DRIVER", path)
    monkeypatch.setenv("CAKE_CUPTI", path)
    monkeypatch.setattr(watchdog, "_watched", {})
    return Mock(path)
