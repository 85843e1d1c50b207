"""A kernel whose profile is known: one role computes, and the other only waits for it."""

import cake
from cake.lang import InOut, cta_id, f32, fma, i32, lane_id, named_barrier, pipeline, role, size


@cake.kernel(grid=lambda N: N)
def relay(y: InOut[f32, "N", 32], steps: i32, *, named: bool = False):
    size("steps", max=4096)
    ring = pipeline(1, producer="slow", consumer="idle")
    turn = named_barrier("slow", "idle")

    with role("slow", warps=1):
        value = y[cta_id(), lane_id()]
        for _ in range(steps):
            for _ in range(200):
                value = fma(value, 0.5, 1.0)
            if named:
                turn.meet()
            else:
                ring.acquire().commit()
        y[cta_id(), lane_id()] = value

    with role("idle", warps=1):
        for _ in range(steps):
            if named:
                turn.meet()
            else:
                ring.wait().release()


@cake.program
def twice(y: InOut[f32, "N", 32], steps: i32):
    size("steps", max=2048)
    relay(y, steps)
    if steps > 1000:
        relay(y, steps, named=True)
    relay(y, 2 * steps)
