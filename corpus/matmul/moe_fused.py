"""A layer of gated experts in e4m3, added to `y`, in one launch and with no sorting before it.

The experts' results are added in no fixed order.
"""

from gated_experts import BLOCK, domain
from moe_by_expert import by_expert
from moe_by_token import by_token

import cake
from cake.lang import In, InOut, align, f8e4m3, f32, i32


@cake.program(target="sm_90a")
def moe_fused(
    x: In[f8e4m3, "T", "K"],
    x_scales: In[f32, "Kt", "T", align(4)],
    up: In[f8e4m3, "E", 2 * BLOCK, "K"],
    up_scales: In[f32, "E", 2, "Kt", align(4)],
    down: In[f8e4m3, "E", "K", BLOCK],
    down_scales: In[f32, "E", "Kt", align(4)],
    experts: In[i32, "T", "top", align(4)],
    weights: In[f32, "T", "top", align(4)],
    y: InOut[f32, "T", "K"],
    *,
    K: int = 2048,
    top: int = 10,
):
    (T, _), blocks = domain(experts, K), K // BLOCK
    operands = x, x_scales, up, up_scales, down, down_scales, experts, weights, y
    # A cluster has up to 8 CTAs, and a CTA's shared memory holds the weights of 4 blocks.
    splits = min(
        (ctas for ctas in range(2, 9) if blocks % ctas == 0 and blocks <= 4 * ctas), default=0
    )
    if splits and 24 // top >= T:
        by_token(*operands, K=K, top=top, splits=splits)
    else:
        by_expert(*operands, K=K, top=top)
