"""The gradients of attention over packed sequences, full or causal, with grouped heads."""

from itertools import pairwise

from attention_oracle import causal_mask, packed, scaled, weigh

from cake.harness import Baseline, Case, Contract, Input, Output, Scalar, Tolerance


def problems(q, k, q_offsets, k_offsets, scale, causal, xp):
    """Yields the queries and keys of each sequence and head, their weights and log-sum-exp."""
    H, G = q.shape[1], k.shape[1]
    spans = zip(pairwise(q_offsets.tolist()), pairwise(k_offsets.tolist()), strict=True)
    for (a, b), (c, d) in spans:
        visible = causal_mask(b - a, d - c, q, xp) | (not causal)
        for h in range(H):
            rows, columns = (slice(a, b), h), (slice(c, d), h // (H // G))
            yield rows, columns, *weigh(scale * q[rows] @ k[columns].T, visible, xp)


def forward_output(q, k, v, q_offsets, k_offsets, scale, causal, xp):
    o = xp.zeros_like(q)
    for rows, columns, p, _ in problems(q, k, q_offsets, k_offsets, scale, causal, xp):
        o[rows] = p @ v[columns]
    return o


def forward_lse(q, k, q_offsets, k_offsets, scale, causal, xp):
    lse = xp.zeros_like(q[:, :, 0])
    for rows, _, _, logs in problems(q, k, q_offsets, k_offsets, scale, causal, xp):
        lse[rows] = logs
    return lse.T


def oracle(q, k, v, o, do, q_offsets, k_offsets, scale, causal, xp):
    dq, dk, dv = xp.zeros_like(q), xp.zeros_like(k), xp.zeros_like(v)
    for rows, columns, p, _ in problems(q, k, q_offsets, k_offsets, scale, causal, xp):
        ds = scale * p * (do[rows] @ v[columns].T - (do[rows] * o[rows]).sum(-1)[:, None])
        dq[rows] = ds @ k[columns]
        dk[columns] += ds.T @ q[rows]
        dv[columns] += p.T @ do[rows]
    return {"dq": dq, "dk": dk, "dv": dv}


def cudnn(q, k, v, o, do, lse, scale, causal, B1):
    """On sequences of one length, in the kernel's layout and with each head's tokens together."""
    import torch

    logs = lse.unflatten(1, (B1 - 1, -1, 1)).transpose(0, 1).contiguous()
    unused = torch.zeros((), dtype=torch.int64, device=q.device)

    def configuration(do, q, k, v, o):
        def call():
            gradients = torch.ops.aten._scaled_dot_product_cudnn_attention_backward(
                *(do, q, k, v, o, logs, unused, unused, None, None, None),
                *(q.shape[2], k.shape[2], 0.0, bool(causal)),
                scale=scale,
            )
            return {
                name: gradient.transpose(1, 2)
                for name, gradient in zip(("dq", "dk", "dv"), gradients, strict=True)
            }

        return call

    views = [t.unflatten(0, (B1 - 1, -1)).transpose(1, 2) for t in (do, q, k, v, o)]
    return {"BSHD": configuration(*views), "BHSD": configuration(*(t.contiguous() for t in views))}


# As in the forward pass, the operands of the second products are rounded to bf16. A query with one
# dominant key has a gradient of two terms that cancel, and what remains is their fp32 rounding.
TOLERANCE = Tolerance(2**-8, 2**-6, per_row=True, floor=2**-4)
TIMED = {"Tq": 16384, "Tk": 16384, "B1": 3, "H": 16, "G": 16, "D": 128}

contract = Contract(
    arguments=[
        Input("q", "dtype", "Tq", "H", "D"),
        Input("k", "dtype", "Tk", "G", "D"),
        Input("v", "dtype", "Tk", "G", "D"),
        Input("o", "dtype", "Tq", "H", "D", value=forward_output),
        Input("do", "dtype", "Tq", "H", "D"),
        Input("lse", "f32", "H", "Tq", value=forward_lse),
        Input(
            "q_offsets", "i32", "B1", value=lambda Tq, B1: [Tq * b // (B1 - 1) for b in range(B1)]
        ),
        Input(
            "k_offsets", "i32", "B1", value=lambda Tk, B1: [Tk * b // (B1 - 1) for b in range(B1)]
        ),
        Output("dq", "dtype", "Tq", "H", "D", tolerance=TOLERANCE),
        Output("dk", "dtype", "Tk", "G", "D", tolerance=TOLERANCE),
        Output("dv", "dtype", "Tk", "G", "D", tolerance=TOLERANCE),
        Scalar("scale", lambda D: D**-0.5),
    ],
    types={"dtype": "bf16"},
    oracle=oracle,
    small={"Tq": 512, "Tk": 512, "B1": 3, "H": 2, "G": 1, "D": 128, "causal": 0},
    shapes=[
        {**TIMED, **other, "causal": causal}
        for other in ({}, {"G": 4}, {"D": 64})
        for causal in (0, 1)
    ],
    cases=[
        *packed("one query", [1], [2]),
        *packed("ragged and empty", [0, 130, 0, 0, 1, 257, 63, 0]),
        *packed("more keys", [5, 0, 130], [300, 20, 385]),
        *packed("wholly masked rows", [200, 70, 3], [9, 0, 140]),
        *packed("many heads", [65, 3], H=10, G=5),
        *packed("narrow", [300, 129], D=64),
        *packed("sharp scores", [300], inputs={"q": scaled(30)}),
        Case("half precision", {"Tq": 200, "Tk": 300, "causal": 1}, settings={"dtype": "f16"}),
    ],
    baseline=Baseline("cuDNN", cudnn, packages=["nvidia-cudnn-cu13"]),
    flops=lambda Tq, Tk, B1, H, D, causal: 10 * Tq * Tk // (B1 - 1) * H * D // (1 + causal),
    target="sm_90a",
)
