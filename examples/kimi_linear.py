"""Runs the Kimi Linear model of `transformers` with CAKE's kernels, beside its stock path.

The model has seeded weights, five layers and the real sizes of heads. It reads a batch of uneven
prompts and then decodes. Every path gets the same tokens, and its logits are compared at each step
with those of the stock path and of the same model in fp32.

The model computes its gate, -exp(A_log) * softplus(...), and the sigmoid of beta outside the
kernel, and keeps fp32 states key by value. Its stock path is fla if that is installed, and
otherwise plain PyTorch.
"""

import argparse
import contextlib
import copy
import inspect
import statistics
import sys
import time
from unittest.mock import patch

import torch
from transformers import KimiLinearConfig, KimiLinearForCausalLM
from transformers.models.kimi_linear import modeling_kimi_linear as modeling

import cake
from cake import ops

HOOKS = ("chunk_kimi_delta_attention", "recurrent_kimi_delta_attention")
# CAKE's distance from the fp32 model may be this many times the stock path's.
ALLOWANCE = 1.5

# Routing to experts is a discontinuous function of rounding errors, so all layers are dense.
SIZES = {
    "gpu": {"hidden_size": 2304, "linear_num_heads": 32, "num_attention_heads": 32},
    "sim": {"hidden_size": 128, "linear_num_heads": 2, "num_attention_heads": 2},
}
PROMPTS = {"gpu": [1024, 650, 273, 481, 135, 895, 16, 1], "sim": [37, 5]}
STEPS = {"gpu": 32, "sim": 3}


def make_model(sizes, device):
    config = KimiLinearConfig(
        **sizes,
        num_key_value_heads=sizes["num_attention_heads"],
        intermediate_size=2 * sizes["hidden_size"],
        num_hidden_layers=5,
        layer_types=["linear_attention"] * 3 + ["full_attention", "linear_attention"],
        mlp_layer_types=["dense"] * 5,
        vocab_size=4096,
        pad_token_id=0,
        bos_token_id=1,
        eos_token_id=2,
    )
    torch.manual_seed(0)
    with torch.device(device):
        return KimiLinearForCausalLM(config).bfloat16().eval()


def using(*functions):
    """The model calls these in place of its chunked and recurrent functions."""

    def adapted(function):
        # The model passes on all its own keywords, such as `position_ids`.
        known = inspect.signature(function).parameters
        return lambda *args, **kw: function(*args, **{k: kw[k] for k in kw.keys() & known})

    return patch.multiple(modeling, **dict(zip(HOOKS, map(adapted, functions), strict=True)))


def plain_pytorch():
    return using(*(inspect.unwrap(getattr(modeling, name)) for name in HOOKS))


def now(device):
    if device.type == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter()


def generate(model, prompts, mask, steps, forced=None):
    """Greedy, unless the tokens are `forced`. Returns logits by step, and both phases' seconds."""
    tokens, cache, logits, clock = prompts, None, [], [now(mask.device)]
    for step in range(steps + 1):
        result = model(tokens, attention_mask=mask, past_key_values=cache, logits_to_keep=1)
        cache = result.past_key_values
        logits.append(result.logits[:, -1].float())
        tokens = (logits[-1].argmax(-1) if forced is None else forced[step])[:, None]
        mask = torch.cat([mask, torch.ones_like(mask[:, :1])], 1)
        if step in (0, steps):
            clock.append(now(mask.device))
    return torch.stack(logits), (clock[1] - clock[0], clock[2] - clock[1])


def distance(logits, reference):
    """At each step, that of the sequence which is furthest, relative to its logits."""
    return ((logits - reference).norm(dim=-1) / reference.norm(dim=-1)).amax(1)


def compare(on, repeats):
    device = torch.device("cuda" if on == "gpu" else "cpu")
    model, lengths, steps = make_model(SIZES[on], device), PROMPTS[on], STEPS[on]
    # Prompts are padded on the left.
    mask = torch.tensor([[0] * (max(lengths) - n) + [1] * n for n in lengths], device=device)
    prompts = torch.randint(3, model.config.vocab_size, mask.shape, device=device) * mask
    with plain_pytorch():
        exact, _ = generate(copy.deepcopy(model).float(), prompts, mask, steps)

    def run():
        return generate(model, prompts, mask, steps, forced=exact.argmax(-1))

    def with_cake():
        return using(ops.chunk_kda, ops.fused_recurrent_kda)

    paths = {"stock, PyTorch": plain_pytorch}
    if on == "gpu" and "fla" in sys.modules:
        paths["stock, fla"] = contextlib.nullcontext
    stock = list(paths)[-1]
    paths["CAKE"] = with_cake
    logits, seconds = {}, {name: [] for name in paths}
    for _ in range(1 + repeats):
        for name, path in paths.items():
            with path():
                logits[name], taken = run()
            seconds[name].append(taken)

    print(f"prompts of {lengths} tokens, then {steps} steps")
    print(f"{'path':16}{'worst error':>12}{'prefill, ms':>13}{'a step, ms':>12}{'in all, ms':>12}")
    for name in paths:
        line = f"{name:16}{distance(logits[name], exact).max():12.4f}"
        if repeats:
            prefill, decode = (
                1e3 * statistics.median(x) for x in zip(*seconds[name][1:], strict=True)
            )
            line += f"{prefill:13.1f}{decode / steps:12.2f}{prefill + decode:12.1f}"
        print(line)
    # The error of bf16 is the stock path's distance from fp32. Two such errors lie apart by up to
    # their sum.
    error, apart = distance(logits[stock], exact), distance(logits["CAKE"], logits[stock])
    agree = (distance(logits["CAKE"], exact) <= ALLOWANCE * error) & (apart <= 2 * error)
    print(f"CAKE is at most {apart.max():.4f} from `{stock}`")
    print(f"the logits agree at {agree.sum()} of {steps + 1} steps")
    return bool(agree.all())


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--on", choices=("sim", "gpu"), help="sim runs a far smaller model")
    parser.add_argument("--repeats", type=int, default=5, help="timed runs of each path on a GPU")
    args = parser.parse_args()
    on = args.on or ("gpu" if torch.cuda.is_available() else "sim")
    if on == "gpu" and not torch.cuda.is_available():
        raise cake.DeviceError("needs a GPU, but PyTorch sees none")
    with torch.no_grad(), ops.simulated() if on == "sim" else contextlib.nullcontext():
        return 0 if compare(on, max(args.repeats, 0) if on == "gpu" else 0) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except cake.CakeError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
