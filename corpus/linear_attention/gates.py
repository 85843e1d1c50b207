"""The activations of the delta rule's gates, on scalars, vectors and fragments."""

from cake.lang import divide, exp, log, maximum


def logistic(x):
    return divide(1.0, 1.0 + exp(-x), approximate=True)


def log_decay(gate, g, rate, bias, lower_bound):
    assert gate in ("bounded", "softplus", "given"), "the gate is bounded, softplus or given"
    if gate == "given":
        return g
    x = g + bias
    if gate == "bounded":
        return lower_bound * logistic(rate * x)
    return -rate * (maximum(x, 0.0) + log(1.0 + exp(-abs(x))))
