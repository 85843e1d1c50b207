"""FlashKDA and fla, as the baselines of the linear attention contracts."""

import functools

from cake.harness import Baseline

FLA_PACKAGES = ["fla-core", "triton"]


def batchings(cu_seqlens, *tensors):
    """The tensors as one packed batch, and where the lengths are equal, as a plain one too."""
    forms = {"packed": ([x[None] for x in tensors], cu_seqlens.long())}
    lengths = cu_seqlens.diff().tolist()
    if len(set(lengths)) == 1:
        forms["batched"] = ([x.unflatten(0, (len(lengths), -1)) for x in tensors], None)
    return forms


def fla_options(A_log, dt_bias, gate, sigmoid, normalize):
    fused = {"use_gate_in_kernel": True, "A_log": A_log, "dt_bias": dt_bias.flatten()}
    return {
        **({} if gate == "given" else fused),
        "use_qk_l2norm_in_kernel": bool(normalize),
        "use_beta_sigmoid_in_kernel": bool(sigmoid),
        "state_v_first": True,
    }


def flash_kda_prefill(
    q, k, v, g, beta, A_log, dt_bias, cu_seqlens, initial, o, final, scale, lower_bound,
    has_initial, has_final,
):  # fmt: skip
    import flash_kda

    states = (initial if has_initial else None, final if has_final else None)
    return {
        label: functools.partial(
            flash_kda.fwd, *inputs, scale, out, A_log, dt_bias, lower_bound, *states, offsets
        )
        for label, ((*inputs, out), offsets) in batchings(cu_seqlens, q, k, v, g, beta, o).items()
    }


def fla_prefill(
    q, k, v, g, beta, A_log, dt_bias, cu_seqlens, initial, scale, lower_bound,
    gate, sigmoid, normalize, has_initial, has_final,
):  # fmt: skip
    """With gradients enabled, as they are here, `chunk_kda` does not hand over to FlashKDA."""
    options = fla_options(A_log, dt_bias, gate, sigmoid, normalize) | {
        "scale": scale,
        "initial_state": initial.float() if has_initial else None,
        "output_final_state": bool(has_final),
    }
    if dt_bias.ndim == 1:
        from fla.ops.gated_delta_rule import chunk_gated_delta_rule as chunked
    else:
        from fla.ops.kda import chunk_kda as chunked

        if gate == "bounded":
            options |= {"lower_bound": lower_bound, "safe_gate": True}

    def call(inputs, offsets):
        o, final = chunked(*inputs, cu_seqlens=offsets, **options)
        return {"o": o, "final": final} if has_final else {"o": o}

    forms = batchings(cu_seqlens, q, k, v, g, beta)
    # fla tunes each form once, whatever the lengths. This leaves the packed one to be tuned on
    # several sequences, and not on one long one.
    if len(cu_seqlens) == 2:
        del forms["packed"]
    return {label: functools.partial(call, *form) for label, form in forms.items()}


def fla_kda_decode(
    q, k, v, g, beta, A_log, dt_bias, slots, accepted, pool, o, scale, lower_bound,
    gate, sigmoid, normalize, T,
):  # fmt: skip
    """The function under `fused_recurrent_kda`, which takes a pool and need not clear an output."""
    from fla.ops.kda.fused_recurrent import fused_recurrent_kda_fwd

    options = fla_options(A_log, dt_bias, gate, sigmoid, normalize) | {
        "scale": scale,
        "lower_bound": lower_bound if gate == "bounded" else None,
        "initial_state": pool,
        "ssm_state_indices": slots,
        "num_accepted_tokens": accepted if T > 1 else None,
    }
    return functools.partial(fused_recurrent_kda_fwd, q, k, v, g, beta, out=o, **options)


def fla_gdn_decode(q, k, v, g, beta, A_log, dt_bias, slots, pool, scale, gate, sigmoid, normalize):
    """It has no pool, so it gets the states already gathered, and need not put them back."""
    from fla.ops.gated_delta_rule import fused_recurrent_gated_delta_rule

    places = slots[:, 0].long()
    options = fla_options(A_log, dt_bias, gate, sigmoid, normalize) | {
        "scale": scale,
        "initial_state": pool[places].float(),
        "output_final_state": True,
    }

    def call():
        o, final = fused_recurrent_gated_delta_rule(q, k, v, g, beta=beta, **options)
        return {"o": o, "pool": lambda: pool.index_copy(0, places, final.to(pool.dtype))}

    return call


FLASH_KDA = Baseline("FlashKDA", flash_kda_prefill, packages=["flash_kda"])
FLA_PREFILL = Baseline("fla", fla_prefill, packages=FLA_PACKAGES)
FLA_KDA_DECODE = Baseline("fla", fla_kda_decode, packages=FLA_PACKAGES)
FLA_GDN_DECODE = Baseline("fla", fla_gdn_decode, packages=FLA_PACKAGES)
