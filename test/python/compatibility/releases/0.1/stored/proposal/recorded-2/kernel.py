import math

import cake
from cake import lang
from cake.lang import In, Out, cdiv, cta_id, f32, thread_id


@cake.kernel(warps=8, grid=lambda N: cdiv(N, 256))
def gelu(x: In[f32, "N"], y: Out[f32, "N"]):
    i = 256 * cta_id() + thread_id()
    if i < x.shape[0]:
        value = x[i]
        half = 0.5 * value
        y[i] = half + half * lang.erf(value * math.sqrt(0.5))
