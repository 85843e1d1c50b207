"""y = x weight^T + bias for a few rows, by whichever kernel suits the sizes."""

from tiny_direct import direct, domain
from tiny_streamed import streamed

import cake
from cake.lang import In, Out, align, bf16


@cake.program(target="sm_90a")
def tiny_gemm(
    x: In[bf16, "M", "K"],
    weight: In[bf16, "N", "K"],
    bias: In[bf16, "N", align(2)],
    y: Out[bf16, "M", "N"],
):
    M, N, K = domain()
    operands = x, weight, bias, y
    if K >= 4096 and N <= 256:
        direct(*operands, splits=8)
    elif M <= 16 or K <= 512 or N % 2 != 0:
        direct(*operands)
    elif N <= 1024:
        streamed(*operands, outputs=32, splits=4, stages=4)
    else:
        streamed(*operands)
