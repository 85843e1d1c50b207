"""Each corpus oracle accepts plain fp32 code on every case, and rejects typical faults."""

import numpy as np
import plain_attention
import plain_delta_rule
import plain_fp8
import pytest

from cake.harness import corpus
from cake.harness.arrays import NumpyArrays
from cake.harness.contract import load_contract
from cake.harness.prepare import make_instance
from cake.harness.problem import Problem

PATHS = {workload.name: workload.contract_path for workload in corpus.contracts()}
CASES = [
    (name, case)
    for name, path in PATHS.items()
    for case in ("random", *(case.name for case in load_contract(path).cases if not case.large))
]


def f32(array):
    return array.astype(np.float32)


def scores(x, c, norms):
    return norms[:, None] - 2 * np.einsum("bnd,bkd->bnk", f32(x), f32(c))


def kmeans_assign(x, c, norms, labels):
    labels[:] = scores(x, c, norms).argmin(-1)


def kmeans_update(x, labels, c, means):
    members = f32(labels[:, None] == np.arange(c.shape[1])[:, None])
    counts = members.sum(-1, keepdims=True)
    means[:] = np.where(counts > 0, members @ f32(x) / counts.clip(1), f32(c))


def kmeans(x, c, norms, labels, means):
    kmeans_assign(x, c, norms, labels)
    kmeans_update(x, labels, c, means)


def knn_search(queries, points, neighbours, distances, precision=np.float32):
    apart = ((f32(queries)[:, None] - f32(points)) ** 2).sum(-1)
    neighbours[:] = f32(apart.astype(precision)).argsort(-1)[:, : neighbours.shape[1]]
    distances[:] = np.take_along_axis(apart, neighbours, -1)


def knn_build(points, neighbours, distances):
    knn_search(points, points, neighbours, distances)


def gemm_bf16(a, b, c):
    c[:] = f32(a) @ f32(b).T


gemm_stream_k = gemm_bf16


def tiny_gemm(x, weight, bias, y):
    y[:] = f32(x) @ f32(weight).T + f32(bias)


def gemm_mxfp8(a, b, a_scales, b_scales, c):
    def scaled(values, tiles):
        blocks = tiles.view(np.uint8).reshape(*tiles.shape[:3], 4, 4).transpose(0, 3, 2, 1, 4)
        exponents = blocks.reshape(128 * len(tiles), -1).repeat(32, 1).astype(int) - 127
        return np.ldexp(f32(values), exponents[: values.shape[0], : values.shape[1]])

    c[:] = scaled(a, a_scales) @ scaled(b, b_scales).T


def sparse_gemm(values, places, b, c):
    fields = places[..., None] >> 2 * np.arange(16) & 3
    by_row = fields.reshape(*places.shape[:2], 8, 4, 2, 8).transpose(0, 4, 2, 1, 3, 5)
    M, half = values.shape
    columns = by_row.reshape(16 * len(places), -1)[:M, :half] + np.arange(half) // 2 * 4
    a = np.zeros((M, 2 * half), np.float32)
    np.put_along_axis(a, columns, f32(values), 1)
    c[:] = a @ f32(b).T


def grouped_gemm(x, w, ends, y):
    for row, group in enumerate(np.searchsorted(ends, np.arange(len(x)), side="right")):
        y[row] = f32(w[group]) @ f32(x[row])


def rmsnorm(x, weight, y, eps):
    y[:] = f32(x) / np.sqrt((f32(x) ** 2).mean(-1, keepdims=True) + eps) * f32(weight)


def layernorm(x, weight, bias, y, eps):
    centred = f32(x) - f32(x).mean(-1, keepdims=True)
    y[:] = centred / np.sqrt((centred**2).mean(-1, keepdims=True) + eps) * f32(weight) + f32(bias)


def softmax(x, y):
    powers = np.exp(f32(x) - f32(x).max(-1, keepdims=True))
    y[:] = powers / powers.sum(-1, keepdims=True)


def topk(x, values, columns):
    columns[:] = x.argsort(-1)[:, -columns.shape[1] :]
    values[:] = np.take_along_axis(x, columns, -1)


def faults(name, case_name, implementation):
    cases = load_contract(PATHS[name]).cases
    position = next((i for i, case in enumerate(cases) if case.name == case_name), None)
    shape, settings = {}, {}
    if position is not None:
        shape, settings = cases[position].shape, cases[position].settings
    problem = Problem(make_instance(PATHS[name], shape, settings, 7, position), NumpyArrays(7))
    arguments = problem.arguments() | problem.instance.options
    if "causal" in problem.instance.shape:
        arguments["causal"] = problem.instance.shape["causal"]
    implementation(**arguments)
    return problem.faults()


@pytest.mark.parametrize(("name", "case"), CASES)
def test_plain_code_passes(name, case):
    plain = vars(plain_attention) | vars(plain_delta_rule) | vars(plain_fp8) | globals()
    assert faults(name, case, plain[name]) == []


@pytest.mark.parametrize("name", PATHS)
def test_all_zero_output_fails(name):
    def zeros(**arguments):
        for tensor in load_contract(PATHS[name]).outputs:
            arguments[tensor.name][:] = 0

    assert faults(name, "random", zeros) != []


def highest_index_wins(x, c, norms, labels):
    labels[:] = c.shape[1] - 1 - scores(x, c, norms)[..., ::-1].argmin(-1)


def compares_in_bf16(x, c, norms, labels):
    labels[:] = f32(scores(x, c, norms).astype(x.dtype)).argmin(-1)


def padding_can_win(x, c, norms, labels):
    labels[:] = np.pad(scores(x, c, norms), [(0, 0), (0, 0), (0, 1)]).argmin(-1)


def starts_from_a_finite_best(x, c, norms, labels):
    labels[:] = np.minimum(scores(x, c, norms), 1e30).argmin(-1)


def zeroes_empty_clusters(x, labels, c, means):
    kmeans_update(x, labels, 0 * c, means)


def ranks_in_bf16(queries, points, neighbours, distances):
    knn_search(queries, points, neighbours, distances, precision=points.dtype)


def repeats_a_neighbour(queries, points, neighbours, distances):
    knn_search(queries, points, neighbours, distances)
    neighbours[:, 1] = neighbours[:, 0]


def drops_the_last_step(a, b, c):
    gemm_bf16(a[:, :-8], b[:, :-8], c)


def rounds_before_the_bias(x, weight, bias, y):
    gemm_bf16(x, weight, y)
    y += bias


def accumulates_in_bf16(a, b, c):
    c[:] = 0
    for k in range(0, a.shape[1], 64):
        c[:] = f32(c) + f32(a[:, k : k + 64]) @ f32(b[:, k : k + 64]).T


def swaps_the_halves_of_places(values, places, b, c):
    sparse_gemm(values, places << 16 | places >> 16 & 0xFFFF, b, c)


def does_not_count_empty_groups(x, w, ends, y):
    grouped_gemm(x, w, np.unique(ends[ends > 0]), y)


def repeats_a_column(x, values, columns):
    topk(x, values, columns)
    columns[:, 1] = columns[:, 0]


def selects_in_f16(x, values, columns):
    topk(f32(x.astype(np.float16)), values, columns)
    values[:] = np.take_along_axis(x, columns, -1)


def forgets_eps(x, weight, y, eps):
    rmsnorm(x, weight, y, 0)


def divides_by_the_padded_width(x, weight, y, eps):
    y[:] = f32(x) / np.sqrt((f32(x) ** 2).sum(-1, keepdims=True) / 1024 + eps) * f32(weight)


@pytest.mark.parametrize(
    ("name", "case", "implementation"),
    [
        ("kmeans_assign", "exact ties", highest_index_wins),
        ("kmeans_assign", "all tied", highest_index_wins),
        ("kmeans_assign", "repeated centroids", highest_index_wins),
        ("kmeans_assign", "random", compares_in_bf16),
        ("kmeans_assign", "far centroids", padding_can_win),
        ("kmeans_assign", "huge", starts_from_a_finite_best),
        ("kmeans_update", "empty clusters", zeroes_empty_clusters),
        ("knn_search", "many tiles and neighbours", ranks_in_bf16),
        ("knn_search", "all tied", repeats_a_neighbour),
        ("gemm_bf16", "long sum", drops_the_last_step),
        ("gemm_bf16", "random", accumulates_in_bf16),
        ("gemm_stream_k", "long sum", accumulates_in_bf16),
        ("tiny_gemm", "wide", rounds_before_the_bias),
        ("sparse_gemm", "random", swaps_the_halves_of_places),
        ("grouped_gemm", "empty at both ends", does_not_count_empty_groups),
        ("quantize_fp8", "all negative", plain_fp8.forgets_the_sign),
        ("quantize_fp8", "random", plain_fp8.rounds_twice),
        ("gemm_fp8", "tails", plain_fp8.keeps_the_first_scale),
        ("moe_fused", "random", plain_fp8.does_not_requantise),
        ("moe_fused", "absent and repeated experts", plain_fp8.takes_absent_for_the_first),
        ("moe_fused", "one over a group", plain_fp8.stops_after_a_group),
        ("kda_prefill", "random", plain_delta_rule.transposes_the_state),
        ("kda_prefill", "ragged and empty", plain_delta_rule.ignores_the_offsets),
        ("kda_prefill", "parallel keys", plain_delta_rule.inverts_by_squaring),
        ("kda_prefill", "steep given gate", plain_delta_rule.clamps_the_gate),
        ("gdn_prefill", "parallel keys", plain_delta_rule.inverts_by_squaring),
        ("kda_decode", "padding", plain_delta_rule.starts_from_the_first_slot),
        ("kda_decode", "padding", plain_delta_rule.takes_padding_for_a_slot),
        ("topk", "all tied", repeats_a_column),
        ("topk", "close together", selects_in_f16),
        ("rmsnorm", "large eps", forgets_eps),
        ("rmsnorm", "ragged vectors", divides_by_the_padded_width),
    ],
)
def test_typical_fault_fails(name, case, implementation):
    assert faults(name, case, implementation) != []
