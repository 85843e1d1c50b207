"""Order between CTAs and between launches, with real data."""

import itertools

import numpy as np
import pytest

import cake
import cake.lang as c
from cake.lang import In, InOut, Out, i32
from cake.runtime import DeviceArray, Recorder


@cake.kernel(warps=2, grid=lambda N: N)
def running_sum(x: In[i32, "N", 64], y: Out[i32, "N", 64]):
    N = c.size("N", max=2**16)
    order, done, chosen = c.counter(), c.counter(), c.smem(i32, 1)
    if c.warp_id() == 0:
        ticket = order.ticket(N)
        with c.elect("warp"):
            chosen[0] = ticket
            done.wait_until(ticket)
    c.sync_cta()
    row, column = chosen[0], c.thread_id()
    y[row, column] = x[row, column] + c.load(y, at=(row - 1, column), mask=row > 0)
    c.sync_cta()
    with c.elect():
        done.signal()


@cake.kernel(
    warps=2,
    grid=lambda N, resident: c.minimum(N, resident),
    cluster=lambda cluster: cluster,
    cooperative=True,
)
def rotate(x: InOut[i32, "N", 64], spare: Out[i32, "N", 64], turns: i32, *, cluster=1):
    """Moves each row up by two in each turn, with a barrier over the grid after each step."""
    N, arrived = c.size("N", max=2**16, multiple_of=2), c.counter()
    for turn in range(c.size("turns", max=100)):
        for half, (source, target) in enumerate([(x, spare), (spare, x)]):
            for row in range(c.cta_id(), N, c.grid_size()):
                target[row, c.thread_id()] = source[(row + 1) % N, c.thread_id()]
            c.sync_cta()
            with c.elect():
                arrived.signal()
                arrived.wait_until((2 * turn + half + 1) * c.grid_size())
            c.sync_cta()


@cake.kernel(warps=2, grid=lambda N: N)
def shift_and_add(bias: In[i32, 64], x: In[i32, "N", 64], y: Out[i32, "N", 64]):
    c.constant_input(bias)
    c.launch_dependents()
    offset = bias[c.thread_id()]
    c.dependency_wait()
    y[c.cta_id(), c.thread_id()] = x[(c.cta_id() + 1) % x.shape[0], c.thread_id()] + offset


@cake.program
def shift_eight_times(bias: In[i32, 64], x: InOut[i32, "N", 64]):
    spare = c.workspace(i32, "N", 64)
    for _ in c.unroll(4):
        shift_and_add(bias, x, spare)
        shift_and_add(bias, spare, x)


def test_ctas_take_turns_in_the_order_of_their_tickets(run, numbers):
    x, y = numbers(i32, 300, 64), np.empty((300, 64), np.int32)
    run(running_sum, x, y)
    assert (y == x.cumsum(0)).all()


@pytest.mark.parametrize("cluster", [1, 2])
def test_barrier_over_a_cooperative_grid(run, numbers, cluster):
    x = numbers(i32, 100, 64)
    expected = np.roll(x, -6, 0)
    run(rotate, x, np.empty_like(x), 3, cluster=cluster)
    assert (x == expected).all()


def test_chain_of_dependent_launches(run, numbers):
    bias, x = numbers(i32, 64), numbers(i32, 100, 64)
    expected = np.roll(x, -8, 0) + 8 * bias
    run(shift_eight_times, bias, x)
    assert (x == expected).all()


@pytest.mark.gpu
@pytest.mark.parametrize("watchdog", [True, False])
def test_grids_larger_than_the_device(numbers, watchdog):
    def launch(kernel, *args):
        assert cake.check(kernel).verdict == "pass"
        operands = [DeviceArray.from_numpy(a) if isinstance(a, np.ndarray) else a for a in args]
        cake.compile(kernel, watchdog=watchdog)(*operands)
        return operands

    x, bias = numbers(i32, 10_000, 64), numbers(i32, 64)
    assert (launch(running_sum, x, x)[1].numpy() == x.cumsum(0)).all()
    assert (launch(rotate, x, x, 20)[0].numpy() == np.roll(x, -40, 0)).all()
    assert (launch(shift_eight_times, bias, x)[1].numpy() == np.roll(x, -8, 0) + 8 * bias).all()


@pytest.mark.gpu
def test_a_graph_keeps_launches_cooperative_and_overlapped():
    torch = pytest.importorskip("torch")
    x = torch.randint(-9, 9, (1000, 64), dtype=torch.int32, device="cuda")
    bias, spare = x[0].clone(), torch.empty_like(x)
    expected = x.roll(-14, 0) + 8 * bias
    memory = torch.empty(2**20, dtype=torch.uint8, device="cuda")
    rotation, shifts = cake.compile(rotate), cake.compile(shift_eight_times)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        rotation(x, spare, 3, workspace=memory)
        shifts(bias, x, workspace=memory)
    with Recorder() as recorder:
        graph.replay()
        ran = [record for record in recorder.drain() if record.name == "shift_and_add"]
    assert torch.equal(x, expected)
    assert any(later.start_ns < earlier.end_ns for earlier, later in itertools.pairwise(ran)), ran
