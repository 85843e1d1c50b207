"""Holds the kernel and the plan that examples/embedding made to NumPy and to the C API."""

import json
import sys
from pathlib import Path

import numpy as np

import cake
from cake import _cake

ir, plan = (Path(name).read_text() for name in sys.argv[1:])
for columns in (1, 32, 77):
    x = np.random.default_rng(columns).integers(-8, 8, (3, columns)).astype(np.float16)
    sums = np.full(3, np.nan, np.float32)
    cake.simulate(ir, x, sums)
    np.testing.assert_array_equal(sums, x.sum(axis=1, dtype=np.float32))
assert json.loads(plan) == json.loads(_cake.lower(ir, "kernel.mlir", ""))["plan"]
