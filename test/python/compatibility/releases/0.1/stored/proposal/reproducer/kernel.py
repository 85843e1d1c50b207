import cake
from cake.lang import In, Out, cdiv, erf, f32

@cake.kernel(warps=8, grid=lambda N: cdiv(N, 256))
def gelu(x: In[f32, 'N'], y: Out[f32, 'N']):
    i = 256
    value = x[i]
    y[i] = erf(value)
