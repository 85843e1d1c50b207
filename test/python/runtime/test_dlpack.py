"""The three ways in which a library can hand over a tensor, and whose stream is used."""

import ctypes
import dataclasses
import sys
from types import SimpleNamespace

import pytest

from cake import UsageError
from cake.runtime import DeviceArray

TENSOR_BYTES, FLAGS_OFFSET, TENSOR_OFFSET = 48, 24, 32
View = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_void_p)
GetStream = ctypes.PYFUNCTYPE(
    ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.POINTER(ctypes.c_void_p)
)
new_capsule = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p
)(("PyCapsule_New", ctypes.pythonapi))
open_capsule = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Table(ctypes.Structure):
    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("unused", ctypes.c_void_p * 4),
        ("view", View),
        ("get_stream", GetStream),
    )


@View
def view(tensor, out):
    ctypes.memmove(out, open_capsule(tensor.capsule, b"dltensor"), TENSOR_BYTES)
    return 0


@GetStream
def get_stream(_, device, out):
    out[0] = 1000 + device
    return 0


TABLE, TABLE_NAME = Table((1, 3), view=view, get_stream=get_stream), b"dlpack_exchange_api"


class Exchanged:
    __dlpack_c_exchange_api__ = new_capsule(ctypes.addressof(TABLE), TABLE_NAME, None)

    def __init__(self, array):
        self.capsule = array.__dlpack__()


class Legacy:
    def __init__(self, array):
        self.array = array
        self.__dlpack_device__ = array.__dlpack_device__

    def __dlpack__(self, stream):
        self.stream = stream
        return self.array.__dlpack__()


class ReadOnly(Legacy):
    def __dlpack__(self, **options):
        capsule = self.array.__dlpack__(**options)
        managed = open_capsule(capsule, b"dltensor_versioned")
        ctypes.c_uint64.from_address(managed + FLAGS_OFFSET).value = 1
        return capsule


class Offset(Legacy):
    """Has no strides, and a byte offset."""

    def __dlpack__(self, **options):
        capsule = self.array.__dlpack__(**options)
        tensor = open_capsule(capsule, b"dltensor_versioned") + TENSOR_OFFSET
        (ctypes.c_uint64 * 6).from_address(tensor)[4:] = (0, 64)
        return capsule


@pytest.fixture
def kernel(mock):
    x = {"name": "x", "dtype": "f32", "shape": ["M", 4], "strided": True}
    return mock.kernel(
        "QQ",
        sizes=["M"],
        arguments=[x, x | {"name": "y", "access": "out"}],
        parameters=["x", "y"],
    )


def pair(device=0):
    return [DeviceArray.empty((32, 4), "f32", device).view("f32", (2, 4)) for _ in "xy"]


def test_the_exchange_table_gives_the_tensor_and_the_current_stream(mock, kernel):
    x, y = pair(1)
    other = Legacy(y)
    kernel(Exchanged(x), other)
    kernel(Exchanged(x), Exchanged(y), stream=0)
    assert [launch.parameters for launch in mock.launches] == [[x.address, y.address]] * 2
    assert [launch.stream for launch in mock.launches] == [1001, 0]
    assert other.stream == 1001


def test_a_legacy_capsule_is_made_ready_for_the_default_stream(mock, kernel):
    x, y = map(Legacy, pair())
    kernel(x, y)
    assert (x.stream, mock.launches[0].stream) == (1, 0)
    del x, y
    assert mock.state.frees == 2


def test_a_framework_without_the_table_is_asked_for_its_stream(mock, kernel, monkeypatch):
    cuda = SimpleNamespace(current_stream=lambda device: SimpleNamespace(cuda_stream=50 + device))
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(Tensor=Legacy, cuda=cuda))
    kernel(*map(Legacy, pair(1)))
    assert mock.launches[0].stream == 51


@pytest.mark.parametrize(
    "fields", [{"cuda_stream": 9}, {"ptr": 9}, {"__cuda_stream__": lambda: (0, 9)}]
)
def test_stream_objects(mock, kernel, fields):
    kernel(*pair(), stream=SimpleNamespace(**fields))
    assert mock.launches[0].stream == 9


def test_null_strides_and_a_byte_offset(mock, kernel):
    x, y = pair()
    kernel(Offset(x), y)
    assert mock.launches[0].parameters[0] == x.address + 64


def test_only_an_input_may_be_read_only(kernel):
    x, y = pair()
    kernel(ReadOnly(x), y)
    with pytest.raises(UsageError, match="`y` needs to be writable, but is read-only"):
        kernel(x, ReadOnly(y))


@pytest.mark.parametrize(
    ("strides", "message"),
    [((-4, 1), "`x` needs strides that are not negative"), ((2**62, 1), "too large to address")],
)
def test_impossible_strides(kernel, strides, message):
    x, y = pair()
    with pytest.raises(UsageError, match=message):
        kernel(dataclasses.replace(x, strides=strides), y)


def refuse(**_):
    raise BufferError("it requires a gradient")


@pytest.mark.parametrize(
    ("export", "cause"), [(refuse, "it requires a gradient"), (lambda **_: 5, "gave no capsule")]
)
def test_a_failed_export_names_the_argument(kernel, export, cause):
    x = SimpleNamespace(__dlpack_device__=lambda: (2, 0), __dlpack__=export)
    with pytest.raises(UsageError, match=f"k: `x` cannot be passed by DLPack: .*{cause}"):
        kernel(x, pair()[1])
