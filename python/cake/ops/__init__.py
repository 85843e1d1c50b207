"""The corpus as functions on PyTorch tensors, registered as custom ops in `torch.ops.cake`.

A call compiles its kernel the first time that it meets a combination of options. It does not wait
for the GPU and allocates only through PyTorch, so CUDA graphs and `torch.compile` take it.
"""

from cake.ops import flash_kda
from cake.ops.attention_family import (
    attention,
    attention_bwd,
    attention_decode,
    attention_fwd,
    mla_decode,
    mqa_logits,
    mqa_logits_paged,
    sparse_attention,
)
from cake.ops.clustering import (
    kmeans,
    kmeans_assign,
    kmeans_step,
    kmeans_update,
    knn,
    knn_build,
    knn_search,
)
from cake.ops.fla import (
    chunk_gated_delta_rule,
    chunk_kda,
    fused_recurrent_gated_delta_rule,
    fused_recurrent_kda,
    fused_recurrent_kda_fwd,
)
from cake.ops.fp8 import gemm_fp8, moe_fused, quantize_fp8
from cake.ops.kernels import simulated
from cake.ops.matmul import (
    gemm,
    gemm_mxfp8,
    gemm_stream_k,
    grouped_gemm,
    sparse_gemm,
    sparsify,
    tiny_gemm,
)
from cake.ops.normalization import layernorm, rmsnorm, softmax
from cake.ops.pooled import gdn_decode, kda_decode
from cake.ops.selection import topk

__all__ = [
    "attention",
    "attention_bwd",
    "attention_decode",
    "attention_fwd",
    "chunk_gated_delta_rule",
    "chunk_kda",
    "flash_kda",
    "fused_recurrent_gated_delta_rule",
    "fused_recurrent_kda",
    "fused_recurrent_kda_fwd",
    "gdn_decode",
    "gemm",
    "gemm_fp8",
    "gemm_mxfp8",
    "gemm_stream_k",
    "grouped_gemm",
    "kda_decode",
    "kmeans",
    "kmeans_assign",
    "kmeans_step",
    "kmeans_update",
    "knn",
    "knn_build",
    "knn_search",
    "layernorm",
    "mla_decode",
    "moe_fused",
    "mqa_logits",
    "mqa_logits_paged",
    "quantize_fp8",
    "rmsnorm",
    "simulated",
    "softmax",
    "sparse_attention",
    "sparse_gemm",
    "sparsify",
    "tiny_gemm",
    "topk",
]
