"""`delta_step` has no contract of its own; it computes what the decoding workloads do."""

import numpy as np
import pytest

import cake
from cake.harness import corpus
from cake.harness.arrays import NumpyArrays
from cake.harness.kernel import load_kernel
from cake.harness.prepare import make_instance
from cake.harness.problem import Problem

FOLDER = corpus.root() / "linear_attention"


@pytest.mark.parametrize("key_major", [False, True])
@pytest.mark.parametrize(("rule", "C", "T"), [("kda", 128, 1), ("kda", 128, 5), ("gdn", 1, 2)])
def test_passes_the_gates_and_agrees_with_the_oracle(rule, C, T, key_major):
    shape = {"B": 2, "T": T, "G": 1, "H": 2, "P": 2 * T}
    instance = make_instance(FOLDER / f"{rule}_decode_contract.py", shape, {}, 0)
    settings = {"C": C, "key_major": key_major, "gate": instance.options["gate"]}
    source = load_kernel(FOLDER / "delta_step.py").named_ir(shape, settings)
    report = cake.check(source)
    assert (report.verdict, report.findings) == ("pass", ())

    problem = Problem(instance, NumpyArrays(0))
    q, k, v, g, beta, A_log, dt_bias, slots, accepted, pool, o, *scalars = (
        problem.arguments().values()
    )
    stored = pool.swapaxes(2, 3) if key_major else pool
    initial = np.ascontiguousarray(stored[slots[[0, 1], accepted - 1]])
    final = np.empty_like(initial)
    inputs = [q, k, v, g.reshape(2, T, 2, C), beta, A_log, dt_bias.reshape(2, C), initial]
    assert cake.simulate(source, *inputs, o, final, *scalars).verdict == "pass"
    assert problem.output_faults({"o": o}) == []
    expected = problem.references["pool"][slots[:, -1]]
    np.testing.assert_allclose(final.swapaxes(2, 3) if key_major else final, expected, atol=1e-5)
