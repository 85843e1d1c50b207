"""A few tokens of the delta rule, from one state for each sequence to another, in either layout.

It is what fla's recurrent functions compute, with the schedule of `recurrent`. C is the number of
decays in a head: 128 for Kimi Delta Attention, and 1 for Gated DeltaNet.
"""

from recurrent import Answers, D, KeyMajorPart, Part, Tokens, widened

import cake
from cake.lang import DType, In, Out, align, bf16, f32, strided

WARPS = 4


@cake.kernel(target="sm_90a", warps=WARPS)
def delta_step(
    q: In[bf16, "B", "T", "G", D, strided],
    k: In[bf16, "B", "T", "G", D, strided],
    v: In[bf16, "B", "T", "H", D, strided],
    g: In["decay", "B", "T", "H", "C"],
    beta: In[bf16, "B", "T", "H", align(2)],
    A_log: In[f32, "H", align(4)],
    dt_bias: In[f32, "H", "C"],
    initial: In["state", "B", "H", D, D],
    o: Out[bf16, "B", "T", "H", D],
    final: Out["state", "B", "H", D, D],
    scale: f32,
    lower_bound: f32,
    *,
    T: int = 1,
    G: int = 16,
    H: int = 32,
    C: int = D,
    key_major: bool = False,
    decay: DType = bf16,
    state: DType = f32,
    gate: str = "bounded",
    sigmoid: bool = True,
    normalize: bool = True,
):
    assert C in (1, D), "a head has one decay, or one for each channel"
    part = KeyMajorPart(G, H, WARPS) if key_major else Part(G, H, WARPS, lanes=16, depth=2)
    tokens = Tokens(part, q, k, v, g, beta, A_log, dt_bias)
    held = part.load(initial, part.sequence)
    tokens.prepare(scale, lower_bound, gate, sigmoid, normalize)
    tokens.wait()
    held, answers = widened(held), Answers(tokens)
    for t in range(T):
        held = tokens.advance(held, t)
        answers.keep(held, t)
    part.store(final, part.sequence, held)
    answers.write(o)
