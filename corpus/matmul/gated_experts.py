"""What the kernels of `moe_fused` share."""

from cake.lang import divide, exp, f8e4m3, maximum, precondition, require, size

# The depth that shares a scale is also the width of an expert.
BLOCK = 128


def domain(experts, K):
    assert K % BLOCK == 0 and K <= 10240, "K must be a multiple of 128, up to 10240"
    T, E = size("T", max=2**15), size("E", max=2**16)
    require(size("Kt") == K // BLOCK, "there is a scale for each 128 of K")
    precondition(experts, min=-1, max=E - 1)
    return T, E


def silu(gate):
    return divide(gate, 1.0 + exp(-gate), approximate=True)


def scale_for(largest):
    """The scale of hidden values whose greatest magnitude is `largest`."""
    return maximum(largest, 2.0**-100) * (1 / 448)


def quantized(values, scale):
    return (values * divide(1.0, scale, approximate=True)).to(f8e4m3)
