"""y = x weight^T + bias for a few rows, by whichever kernel suits the sizes.

`direct` starts sooner, but reads `weight` again for each 16 rows. Either is fastest in one wave of
CTAs that have all their loads in flight at once, and a cluster costs about a microsecond.
"""

from tiny_direct import direct, domain
from tiny_streamed import streamed

import cake
from cake.lang import In, Out, align, bf16, cdiv


@cake.program(target="sm_90a")
def tiny_gemm(
    x: In[bf16, "M", "K"],
    weight: In[bf16, "N", "K"],
    bias: In[bf16, "N", align(2)],
    y: Out[bf16, "M", "N"],
):
    M, N, K = domain()
    operands = x, weight, bias, y
    tiles, is_long = cdiv(M, 16) * cdiv(N, 8), K > 4096
    if K <= 256:
        direct(*operands, warps=4, depth=2)
    elif is_long and tiles <= 16:
        direct(*operands, depth=7, splits=8)
    elif is_long and tiles <= 64 and M <= 16:
        direct(*operands, outputs=16, splits=8)
    elif not is_long and K > 1024 and tiles <= 128:
        direct(*operands, warps=16, depth=6)
    elif M <= 16 or N % 2 != 0 or (K <= 1024 and tiles <= 256):
        direct(*operands, outputs=16)
    elif is_long and N <= 384:
        streamed(*operands, outputs=32, splits=8)
    elif N <= 1024:
        streamed(*operands, outputs=8)
    elif N <= 2048:
        streamed(*operands, outputs=16)
    else:
        streamed(*operands, outputs=32)
