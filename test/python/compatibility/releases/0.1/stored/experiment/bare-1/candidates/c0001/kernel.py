import cake
from cake.lang import In, Out, cdiv, cta_id, f32, size, thread_id


@cake.kernel(
    target="sm_90a",
    warps=lambda warps: warps,
    grid=lambda N, warps: cdiv(N, 32 * warps),
    space={"warps": (2, 4)},
)
def scale(x: In[f32, "N"], y: Out[f32, "N"], a: f32, *, warps=4, guarded=True):
    N, i = size("N"), cta_id() * 32 * warps + thread_id()
    if not guarded or i < N:
        y[i] = a * x[i]
