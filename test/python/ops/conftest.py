"""Each test here runs a small kernel and compares with NumPy, in the simulator and on a GPU."""

import numpy as np
import pytest

import cake
from cake.runtime.memory import DeviceArray, numpy_dtype


def simulate(kernel, *args, rtol=0, atol=0, **parameters):
    report = cake.simulate(kernel, *args, **parameters)
    assert report.verdict == "pass" and not report.findings, str(report)


def to_device(array):
    """A copy with the same strides, inside a copy of all the memory that `array` is a view of."""
    if array.flags.c_contiguous:
        return DeviceArray.from_numpy(array)
    whole = array.base
    return DeviceArray.from_numpy(whole).view(
        array.dtype,
        array.shape,
        array.ctypes.data - whole.ctypes.data,
        [stride // array.itemsize for stride in array.strides],
    )


def launch(kernel, *args, rtol=0, atol=0, **parameters):
    """Leaves the GPU's results in `args`, once they agree with the simulator's."""
    operands = [to_device(x) if isinstance(x, np.ndarray) else x for x in args]
    simulate(kernel, *args, **parameters)
    cake.compile(kernel, watchdog=True, forward_to="sm_90a", **parameters)(*operands)
    for simulated, operand in zip(args, operands, strict=True):
        if not isinstance(operand, DeviceArray):
            continue
        measured = operand.numpy()
        if measured.dtype.kind == "i":
            np.testing.assert_array_equal(measured, simulated)
        else:
            np.testing.assert_allclose(
                measured.astype(np.float32), simulated.astype(np.float32), rtol, atol
            )
        simulated[...] = measured


@pytest.fixture(params=["simulator", pytest.param("gpu", marks=pytest.mark.gpu)])
def run(request):
    """Runs a kernel in place. Floats must agree exactly, unless `rtol` or `atol` is given."""
    return launch if request.param == "gpu" else simulate


@pytest.fixture
def numbers():
    """Makes arrays of whole numbers from `-limit` to `limit`, whose sums and products are exact."""
    generator = np.random.default_rng(0)

    def make(dtype, *shape, limit=100):
        return generator.integers(-limit, limit + 1, shape).astype(numpy_dtype(str(dtype)))

    return make
