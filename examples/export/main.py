"""Uses exported packages from PyTorch, without CAKE: `python main.py FOLDER`.

FOLDER has the built packages gemm_bf16, attention_fwd, kmeans and knn_search. Each runs through
each of its bindings: first under a CUDA graph's capture, and then from two threads on two streams.
"""

import importlib
import importlib.util
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch


def integers(*shape):
    """Small ones, so that sums of their products are exact."""
    return torch.randint(-2, 2, shape, device="cuda").bfloat16()


def unset(*shape, dtype=torch.bfloat16):
    return torch.full(shape, -1, dtype=dtype, device="cuda")


def squared_distances(a, b):
    a, b = a.double(), b.double()
    return a.square().sum(-1)[..., None] + b.square().sum(-1)[..., None, :] - 2 * a @ b.mT


# Each of these gives a call's arguments, and a function that checks its outputs.


def gemm_bf16():
    a, b, c = integers(777, 64), integers(1032, 64), unset(777, 1032)
    return (a, b, c), lambda: torch.testing.assert_close(c.double(), a.double() @ b.double().T)


def attention_fwd():
    q, k, v = (torch.randn(700, 4, 128, device="cuda").bfloat16() for _ in range(3))
    offsets = torch.tensor([0, 700], dtype=torch.int32, device="cuda")
    o, lse = unset(700, 4, 128), unset(4, 700, dtype=torch.float32)

    def check():
        scores = 0.1 * torch.einsum("qhd,khd->hqk", q.double(), k.double())
        expected = torch.einsum("hqk,khd->qhd", scores.softmax(-1), v.double())
        torch.testing.assert_close(o.double(), expected, atol=4e-3, rtol=1e-2)
        torch.testing.assert_close(lse.double(), scores.logsumexp(-1), atol=1e-4, rtol=0)

    return (q, k, v, offsets, offsets, o, lse, 0.1), check


def kmeans():
    x = integers(2, 5000, 72)
    c, labels, means = x[:, :50].clone(), unset(2, 5000, dtype=torch.int32), unset(2, 50, 72)

    def check():
        nearest = squared_distances(x, c).argmin(-1)
        torch.testing.assert_close(labels.long(), nearest)
        members = torch.nn.functional.one_hot(nearest, 50).double().mT
        expected = members @ x.double() / members.sum(-1, keepdim=True)
        torch.testing.assert_close(means.double(), expected, atol=1e-6, rtol=2**-7)

    return (x, c, c.float().square().sum(-1), labels, means), check


def knn_search():
    queries, points = integers(300, 128), integers(20000, 128)
    found, distances = unset(300, 10, dtype=torch.int32), unset(300, 10, dtype=torch.float32)

    def check():
        every = squared_distances(queries, points)
        torch.testing.assert_close(distances.double(), every.topk(10, largest=False).values)
        torch.testing.assert_close(distances.double(), every.gather(1, found.long()))
        assert (found.sort().values.diff() > 0).all()

    return (queries, points, found, distances), check


def from_a_graph(launch, make):
    arguments, check = make()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        launch(*arguments)
    graph.replay()
    check()


def from_two_threads(launch, make):
    def work(_):
        with torch.cuda.stream(torch.cuda.Stream()):
            for _ in range(5):
                arguments, check = make()
                for _ in range(20):
                    launch(*arguments)
                check()

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(work, range(2)))


def under_torch_compile(launch, make):
    arguments, check = make()
    torch.compile(lambda *values: launch(*values), fullgraph=True, backend="aot_eager")(*arguments)
    check()


def trials(package):
    name = package.name
    sys.path.insert(0, str(package))
    launch = getattr(importlib.import_module(f"{name}_torch"), name)
    yield from (("PyTorch", launch, way) for way in (from_a_graph, from_two_threads))
    yield "PyTorch", launch, under_torch_compile
    if (path := package / "build" / f"{name}_tvm_ffi.so").exists():
        module = importlib.import_module("tvm_ffi").load_module(str(path))
        yield from (("TVM-FFI", module[name], way) for way in (from_a_graph, from_two_threads))


def main(folder):
    print("CAKE is", "importable" if importlib.util.find_spec("cake") else "not importable")
    failures = 0
    for make in (gemm_bf16, attention_fwd, kmeans, knn_search):
        for binding, launch, way in trials(folder / make.__name__):
            try:
                way(launch, make)
                outcome = "right"
            except Exception:
                failures, outcome = failures + 1, traceback.format_exc()
            print(f"{make.__name__}, {binding}, {way.__name__}: {outcome}", flush=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
