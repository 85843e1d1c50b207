"""Attention over packed sequences, full or causal, with grouped heads and the log-sum-exp."""

from itertools import pairwise

from attention_oracle import (
    LSE_TOLERANCE,
    OUTPUT_TOLERANCE,
    attend,
    causal_mask,
    offsets,
    packed,
    scaled,
)

from cake.harness import Baseline, Case, Contract, Input, Output, Scalar


def oracle(q, k, v, q_offsets, k_offsets, scale, causal, H, G, xp):
    o = xp.zeros_like(q)
    lse = xp.zeros_like(q[:, :, 0].T)
    spans = zip(pairwise(q_offsets.tolist()), pairwise(k_offsets.tolist()), strict=True)
    for (a, b), (c, d) in spans:
        visible = causal_mask(b - a, d - c, q, xp) | (not causal)
        for h in range(H):
            g = h // (H // G)
            o[a:b, h], lse[h, a:b] = attend(q[a:b, h], k[c:d, g], v[c:d, g], visible, scale, xp)
    return {"o": o, "lse": lse}


def cudnn(q, k, v, scale, causal, B1):
    """On sequences of one length, in the kernel's layout and with each head's tokens together."""
    import torch

    def configuration(tensors):
        def call():
            o, lse, *_ = torch.ops.aten._scaled_dot_product_cudnn_attention(
                *tensors, None, True, is_causal=bool(causal), scale=scale
            )
            return {"o": o.transpose(1, 2), "lse": lse.transpose(0, 1)}

        return call

    views = [t.unflatten(0, (B1 - 1, -1)).transpose(1, 2) for t in (q, k, v)]
    return {"BSHD": configuration(views), "BHSD": configuration([t.contiguous() for t in views])}


def rising_keys(random, Tk, G, D):
    """Later keys score ever higher, so that the running maximum keeps moving."""
    return random.normal((Tk, G, D)) + 8 * random.uniform((Tk, 1, 1)).cumsum(0) / Tk


def positive(random, shape):
    return 1 + random.uniform(shape)


TIMED = {"Tq": 16384, "Tk": 16384, "B1": 3, "H": 16, "G": 16, "D": 128}

contract = Contract(
    arguments=[
        Input("q", "dtype", "Tq", "H", "D"),
        Input("k", "dtype", "Tk", "G", "D"),
        Input("v", "dtype", "Tk", "G", "D"),
        Input(
            "q_offsets", "i32", "B1", value=lambda Tq, B1: [Tq * b // (B1 - 1) for b in range(B1)]
        ),
        Input(
            "k_offsets", "i32", "B1", value=lambda Tk, B1: [Tk * b // (B1 - 1) for b in range(B1)]
        ),
        Output("o", "dtype", "Tq", "H", "D", tolerance=OUTPUT_TOLERANCE),
        Output("lse", "f32", "H", "Tq", tolerance=LSE_TOLERANCE),
        Scalar("scale", lambda D: D**-0.5),
    ],
    types={"dtype": "bf16"},
    oracle=oracle,
    small={"Tq": 768, "Tk": 768, "B1": 3, "H": 2, "G": 1, "D": 128, "causal": 0},
    shapes=[
        {**TIMED, **other, "causal": causal}
        for other in ({}, {"G": 4}, {"D": 64})
        for causal in (0, 1)
    ],
    cases=[
        *packed("one token", [1]),
        *packed("ragged and empty", [0, 130, 0, 0, 1, 257, 63, 0]),
        *packed("more keys", [5, 130], [300, 641]),
        *packed("wholly masked rows", [200, 70, 3], [9, 0, 140]),
        *packed("many heads", [65, 3], H=18, G=6),
        *packed("narrow", [200, 129], D=64),
        *packed("sharp scores", [300], inputs={"q": scaled(30)}),
        *packed("rising maximum", [20], [700], inputs={"q": positive, "k": rising_keys}),
        Case("half precision", {"Tq": 200, "Tk": 300, "causal": 1}, settings={"dtype": "f16"}),
        Case(
            "beyond 2^31 elements",
            {"Tq": 4, "Tk": 2**19 + 300, "H": 32, "G": 32},
            {"k_offsets": offsets(2**19, 300)},
            large=True,
        ),
    ],
    baseline=Baseline("cuDNN", cudnn, packages=["nvidia-cudnn-cu13"]),
    flops=lambda Tq, Tk, B1, H, D, causal: 4 * Tq * Tk // (B1 - 1) * H * D // (1 + causal),
    target="sm_90a",
)
