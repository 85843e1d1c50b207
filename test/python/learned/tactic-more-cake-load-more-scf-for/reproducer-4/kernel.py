import operator

import cake
from cake.lang import In, Out, cdiv, cta_id, f32, fma, lane_id, unroll, warp_id, warp_reduce


@cake.kernel(warps=4, grid=lambda M: cdiv(M, 4))
def gemv(a: In[f32, "M", "K"], x: In[f32, "K"], y: Out[f32, "M"]):
    M, K = a.shape
    row = 4 * cta_id() + warp_id()
    if row < M:
        total = 0.0
        for k in range(lane_id(), K, 32):
            total = fma(a[row, k], x[k], total)
        total = warp_reduce(operator.add, total)
        if lane_id() == 0:
            y[row] = total
