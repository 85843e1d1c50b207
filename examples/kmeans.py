"""Clusters scikit-learn's handwritten digits with `kmeans_assign`, and compares with scikit-learn.

Runs on a GPU that can run the kernel, or else in the simulator.
"""

import argparse
import sys
from collections.abc import Callable

import numpy as np
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits

import cake
from cake.harness import load
from cake.runtime import DeviceArray, devices

CLUSTERS = 10
MAX_ITERATIONS = 100

# From centroids and their squared norms to labels.
Assign = Callable[[np.ndarray, np.ndarray], np.ndarray]


def on_gpu(ir: str, x: np.ndarray) -> Assign:
    kmeans_assign = cake.compile(ir)
    points, labels = DeviceArray.from_numpy(x), DeviceArray.empty(x.shape[:2], "i32")

    def assign(c: np.ndarray, norms: np.ndarray) -> np.ndarray:
        inputs = DeviceArray.from_numpy(c), DeviceArray.from_numpy(norms)
        kmeans_assign(points, *inputs, labels)
        return labels.numpy()

    return assign


def in_simulator(ir: str, x: np.ndarray) -> Assign:
    def assign(c: np.ndarray, norms: np.ndarray) -> np.ndarray:
        labels = np.empty(x.shape[:2], np.int32)
        report = cake.simulate(ir, x, c, norms, labels)
        if report.verdict != "pass":
            sys.exit(str(report))
        return labels

    return assign


def lloyd(points: np.ndarray, centroids: np.ndarray, assign: Assign) -> tuple[np.ndarray, int]:
    """Moves `centroids` until no label changes. Returns the labels and the number of iterations."""
    labels = np.full(len(points), -1)
    for iteration in range(1, MAX_ITERATIONS + 1):
        # The pixels are whole numbers, exact in f16, but their means are not. So each centroid is
        # split into two f16 halves, and each point is doubled: x.c = x.high + x.low.
        high = centroids.astype(np.float16)
        low = (centroids - high).astype(np.float16)
        norms = (centroids**2).sum(1).astype(np.float32)
        previous, labels = labels, assign(np.hstack([high, low])[None], norms[None])[0]
        print(f"iteration {iteration}: {(labels != previous).sum()} labels changed")
        if (labels == previous).all():
            break
        for cluster in np.unique(labels):
            centroids[cluster] = points[labels == cluster].mean(0)
    return labels, iteration


def has_gpu(target: str) -> bool:
    try:
        return any(device.runs(target) for device in devices()[:1])
    except cake.DeviceError:
        return False


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--on", choices=("sim", "gpu"), help="where to run")
    kernel = load("kmeans_assign")
    gpu = on == "gpu" if (on := parser.parse_args().on) else has_gpu(kernel.target)

    points = load_digits().data
    # Each cluster starts from the mean of three images.
    start = points[: 3 * CLUSTERS].reshape(3, CLUSTERS, -1).mean(0)
    print(f"clustering {len(points)} digits {'on the GPU' if gpu else 'in the simulator'}")
    doubled = np.ascontiguousarray(np.hstack([points, points])[None], np.float16)
    ir = kernel.ir(D=doubled.shape[-1], dtype=cake.f16)
    centroids = start.copy()
    labels, iterations = lloyd(points, centroids, (on_gpu if gpu else in_simulator)(ir, doubled))
    inertia = ((points - centroids[labels]) ** 2).sum()

    theirs = KMeans(CLUSTERS, init=start, n_init=1, max_iter=MAX_ITERATIONS, tol=0).fit(points)
    same = (labels == theirs.labels_).sum()
    print(f"CAKE:         inertia {inertia:.2f} after {iterations} iterations")
    print(f"scikit-learn: inertia {theirs.inertia_:.2f} after {theirs.n_iter_} iterations")
    print(f"{same} of {len(points)} labels agree")
    return 0 if same == len(points) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except cake.CakeError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
