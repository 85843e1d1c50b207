import cake
from cake.lang import In, Out, cdiv, cta_id, f32, maximum, thread_id, unroll


@cake.kernel(warps=4, grid=lambda N: cdiv(N, 128))
def column_max(x: In[f32, "M", "N"], y: Out[f32, "N"]):
    M, N = x.shape
    column = 128 * cta_id() + thread_id()
    if column < N:
        largest = 0.0
        whole = M - M % 4
        for row in range(0, whole, 4):
            for step in unroll(4):
                largest = maximum(largest, abs(x[row + step, column]))
        for row in range(whole, M):
            largest = maximum(largest, abs(x[row, column]))
        y[column] = largest
