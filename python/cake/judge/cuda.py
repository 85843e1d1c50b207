"""CUDA device code with a declared launch: the control for experiments on the language."""

import json
import re
import shutil
from pathlib import Path
from typing import Any

from cake import _cake, formats
from cake.compiler import Compiled, find_ptxas
from cake.compiler.ptxas import AssemblyError, read_resources, read_warnings
from cake.errors import DeviceError
from cake.harness.contract import Tensor
from cake.harness.prepare import Build
from cake.judge import sandbox
from cake.judge.candidate import Evaluation, Refusal
from cake.judge.task import Task

GUIDE = """\
Write one .cu file of device code only. Each kernel is `extern "C" __global__`. The file is compiled
with `nvcc -std=c++17 -O3` for the target, and may include the toolkit's headers and use inline PTX.
It may not have `__device__` variables, or call `printf`, `assert` or `malloc`. Declare each launch,
in order, as JSON in a comment:

/* launch {"name": "scale", "grid": [["ceildiv", "M", 128]], "threads": 128, "shared": 0,
           "parameters": ["x", "y", "M"]} */

- `grid` has one to three expressions, `cluster` as many numbers, and `shared` is the bytes of
  dynamic shared memory. An expression is an integer, a size's name, `["multiprocessors"]`,
  `["resident_ctas"]`, or `[operator, a, b]` with add, sub, mul, div, rem, ceildiv, min or max.
  `resident_ctas` is how many of this kernel's CTAs the GPU holds at once, in whole clusters, which
  makes it the grid of a persistent kernel. A grid counts CTAs, and is a multiple of its cluster.
- `parameters` are the function's, in order. A tensor's name passes its address, a scalar's its
  value, and a size's an `int`. `{"map": "x", "box": [128, 64], "swizzle": 128}` passes a tiled TMA
  tensor map over all of `x`, as `const __grid_constant__ CUtensorMap` (from <cuda.h>). `box` is
  outermost first, `swizzle` is 0, 32, 64 or 128, and a map that is stored through needs
  `"stores": true`. What lies outside the tensor reads as zero, and is not written. A tensor may
  have several maps, each with its own box, and be passed by address as well.
- `"fixed": ["D"]` says that the code is right only for the timed value of those sizes.
- `"workspaces": [{"name": "sums", "dtype": "f32", "shape": ["M", 8]}]` declares scratch tensors,
  for this launch and later ones. They start with arbitrary contents, as outputs do.
  `"zero": ["sums"]` fills workspaces or outputs with zeros before this launch.

`check` shows the warnings of nvcc and ptxas. If ptxas serialises your `wgmma`, it says so there.

## Hopper's PTX

`$0` and so on stand for operands. Addresses in shared memory have 32 bits, and come from
`__cvta_generic_to_shared`. A tile with the 128-byte swizzle starts at a multiple of 1024 bytes, so
declare `extern __shared__ __align__(1024) char smem[];`. In such a tile, byte `b` of row `r` is at
`128 r + (b ^ (16 (r % 8)))`. In general, a swizzle of `s` bytes moves the address `a` to
`a ^ ((a >> 3) & (s - 16))`.

| To | Write |
|---|---|
| set up a barrier | `mbarrier.init.shared::cta.b64 [$0], $1;` and, before the first CTA-wide or cluster-wide barrier, `fence.mbarrier_init.release.cluster;` |
| arrive, and expect bytes | `mbarrier.arrive.expect_tx.shared::cta.b64 _, [$0], $1;` |
| arrive in another CTA | `mapa.shared::cluster.u32 $0, $1, $2;` with its rank last, and `mbarrier.arrive.shared::cluster.b64 _, [$0];` |
| meet the whole cluster | `barrier.cluster.arrive;` and `barrier.cluster.wait;`, in every thread that has not exited. The rank is `%cluster_ctarank` |
| wait | `mbarrier.try_wait.parity.shared::cta.b64 p, [$0], $1;` until the predicate `p` holds |
| load a tile | `cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [$0], [$1, {$2, $3}], [$4];` with the tile, the map's address, the coordinates innermost first, and the barrier |
| multicast it | `.multicast::cluster` after `bytes`, and a 16-bit mask of ranks as one more operand |
| hint to L2 | `.L2::cache_hint` last, and as the last operand the result of `createpolicy.fractional.L2::evict_first.b64 $0, 1.0;` or its `evict_last` |
| write 16x16 accumulators to shared memory | `stmatrix.sync.aligned.m8n8.x4.shared.b16 [$0], {$1, $2, $3, $4};` with accumulators `8 j` to `8 j + 7` packed in pairs. Lane `l` gives the swizzled address of row `16 w + l % 16`, column `16 j + 8 (l / 16)` |
| store a tile | `fence.proxy.async.shared::cta;` in the writers and a barrier; then in one thread `cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [$0, {$1, $2}], [$3];`, `cp.async.bulk.commit_group;` and later `cp.async.bulk.wait_group.read 0;` |
| multiply | `wgmma.fence.sync.aligned;`, then `wgmma.mma_async.sync.aligned.m64n8k16.f32.bf16.bf16 {$0, $1, $2, $3}, $4, $5, p, 1, 1, 0, 0;` with N/2 accumulators, two descriptors and whether to add; `wgmma.commit_group.sync.aligned;` and `wgmma.wait_group.sync.aligned 0;` |
| move registers | `setmaxnreg.dec.sync.aligned.u32 40;` or `.inc`, in a whole warpgroup. The kernel needs `__launch_bounds__(threads, 1)` |

A CTA's shared memory exists only while it runs. In a cluster, meet the whole cluster after the
barriers are set up and before any remote arrival or multicast. No CTA may exit until every arrival
and copy aimed at it has landed: let its producer wait for the last release of each stage, or meet the
whole cluster again at the end.

A `wgmma` descriptor has, in units of 16 bytes, the address in bits 0-13, the leading offset in
16-29 and the stride in 32-45. Bits 62-63 are 1, 2 or 3 for a swizzle of 128, 64 or 32 bytes. For
rows of 128 swizzled bytes along K, the leading offset is not used, the stride is 1024 bytes, and
each step along K adds 32 bytes to the address. Lane `l` of warp `w` holds, in accumulator `i`, the
row `16 w + l / 4 + 8 (i / 2 % 2)` and the column `8 (i / 4) + 2 (l % 4) + i % 2`.
"""  # noqa: E501

_LAUNCH = re.compile(r"/\*\s*launch\s*(\{.*?\})\s*\*/", re.DOTALL)
_PARAMETER = re.compile(r"\.param\b[^,]*?\.[bsuf](\d+)\b[^,\[]*(?:\[(\d+)\])?")
_TENSOR_MAP_BYTES = 128


def _launches(text: str) -> list[dict[str, Any]]:
    try:
        launches = [json.loads(found) for found in _LAUNCH.findall(text)]
    except json.JSONDecodeError as error:
        raise Refusal(f"a launch comment is not JSON: {error}") from None
    if not launches:
        raise Refusal('needs a comment `/* launch {"name": ..., "grid": ...} */` for each launch')
    return launches


def _signature(task: Task) -> tuple[list[dict[str, Any]], list[str]]:
    """The contract's arguments as a plan states them, and the sizes that they set."""
    dtypes, arguments, sizes = task.dtypes(), [], []
    for each in task.contract.arguments:
        argument: dict[str, Any] = {"name": each.name, "dtype": dtypes[each.name]}
        if isinstance(each, Tensor):
            access = "in" * each.is_input + "out" * each.is_output
            argument |= {"shape": list(each.dimensions), "access": access}
            sizes += [size for size in each.dimensions if isinstance(size, str)]
        arguments.append(argument)
    return arguments, list(dict.fromkeys(sizes))


def _plan(task: Task, launches: list[dict[str, Any]]) -> dict[str, Any]:
    arguments, sizes = _signature(task)
    workspaces: list[dict[str, Any]] = []
    kernels: dict[str, dict[str, Any]] = {}
    steps: list[dict[str, Any]] = []
    for launch in launches:
        workspaces += [{"access": "inout", **each} for each in launch.get("workspaces", [])]
        # A kernel knows a workspace's extents as sizes of its own.
        extents = [[f"{w['name']}_{n}" for n in range(len(w["shape"]))] for w in workspaces]
        own = [each | {"shape": shape} for each, shape in zip(workspaces, extents, strict=True)]
        names = [*sizes, *(name for shape in extents for name in shape)]
        kernel = {k: v for k, v in launch.items() if k not in ("workspaces", "zero", "fixed")}
        kernel["arguments"], kernel["target"] = arguments + own, task.target
        kernel["sizes"] = [{"name": name, "min": 0} for name in names]
        if kernels.setdefault(kernel["name"], kernel) != kernel:
            raise Refusal(f"`{kernel['name']}` is launched twice, in different ways")
        steps += [{"fill": [name, {"bits": 0}]} for name in launch.get("zero", [])]
        steps.append({"launch": kernel["name"], "operands": [a["name"] for a in arguments + own]})
    program = {
        "name": task.name,
        "sizes": [{"name": name, "min": 0} for name in sizes],
        "arguments": arguments,
        "workspaces": workspaces,
        "steps": steps,
    }
    plan = {**formats.PLAN.header, "program": program, "kernels": [*kernels.values()]}
    return dict(json.loads(_cake.normalize_plan(json.dumps(plan))))


def _check_parameters(task: Task, launch: dict[str, Any], ptx: str) -> None:
    """The driver would read whatever the function takes, whatever it was given."""
    name = launch["name"]
    entry = re.search(rf"\.entry {re.escape(name)}\s*\((.*?)\)", ptx, re.DOTALL)
    if entry is None:
        raise Refusal(f'the code has no `extern "C" __global__` function `{name}`')
    taken = [int(bits) // 8 * int(count or 1) for bits, count in _PARAMETER.findall(entry[1])]
    narrow = {*task.shape, *task.dtypes()} - {tensor.name for tensor in task.contract.tensors}

    def width(parameter: Any) -> int:
        if isinstance(parameter, str):
            return 4 if parameter in narrow else 8
        if "map" in parameter:
            return _TENSOR_MAP_BYTES
        return 4 if {"size", "scalar"} & set(parameter) else 8

    if (given := list(map(width, launch.get("parameters", [])))) != taken:
        raise Refusal(f"`{name}` takes parameters of {taken} bytes, but its launch passes {given}")


def _to_ptx(text: str, target: str) -> tuple[str, list[str]]:
    """Also nvcc's warnings."""
    beside = shutil.which("nvcc", path=find_ptxas().path.parent)
    if (found := beside or shutil.which("nvcc")) is None:
        raise DeviceError(
            "CUDA candidates need nvcc, but it is neither beside ptxas nor on the PATH"
        )
    nvcc = Path(found).resolve()
    script = '"$0" -ptx -std=c++17 -O3 -arch="$1" kernel.cu -o "$TMPDIR/out" >&2; cat "$TMPDIR/out"'
    result = sandbox.run(
        ["/bin/sh", "-ec", script, str(nvcc), target],
        {"kernel.cu": text},
        readable=[nvcc.parents[1]],
        timeout_s=180,
    )
    if result.status != 0:
        raise Refusal(sandbox.explain(result, "nvcc"))
    return result.stdout, [
        line.strip() for line in result.stderr.splitlines() if ": warning" in line
    ]


def translate(task: Task, evaluation: Evaluation) -> None:
    """Sets `evaluation.ir` to PTX."""
    if evaluation.candidate.tactics:
        raise Refusal("tactics apply to CAKE's IR, not to CUDA")
    launches = _launches(evaluation.candidate.text)
    try:
        _plan(task, launches)
        fixed = {name for launch in launches for name in launch.get("fixed", [])}
    except (KeyError, TypeError) as error:
        lacks = isinstance(error, KeyError)
        raise Refusal(f"a launch comment {'lacks' if lacks else 'is malformed:'} {error}") from None
    if unknown := fixed - set(task.shape):
        raise Refusal(f"`fixed` names `{unknown.pop()}`, but the sizes are {', '.join(task.shape)}")
    evaluation.fixed = [name for name in task.shape if name in fixed]
    evaluation.confinement = sandbox.describe()
    evaluation.ir, evaluation.warnings = _to_ptx(evaluation.candidate.text, task.target)
    code = re.sub(r"//[^\n]*|/\*.*?\*/", " ", evaluation.ir, flags=re.DOTALL)
    if re.search(r"\.extern\s+\.func", code):
        raise Refusal("the code calls the device runtime, as `printf`, `assert` and `malloc` do")
    # The toolkit's own tables have names that a C++ program may not use, and start with values.
    for found in re.finditer(r"(?:^|[\s;{}])\.global\s+\.(?:align|attr|[bsufv]\d)[^;]*", code):
        if not re.search(r"\b__cudart_\w+\[\d+\] =|\b_ZN\d+_INTERNAL_\w+\[1\]$", found[0]):
            raise Refusal("the code has a `__device__` variable, which outlives a call")
    for launch in launches:
        _check_parameters(task, launch, code)


def build(task: Task, evaluation: Evaluation) -> Build:
    plan = _plan(task, _launches(evaluation.candidate.text))
    try:
        cubin, report = find_ptxas().assemble(evaluation.ir, task.target)
        resources = {
            kernel["name"]: vars(read_resources(report, kernel["name"], kernel.get("shared", 0)))
            for kernel in plan["kernels"]
        }
    except AssemblyError as error:
        raise Refusal(str(error)[:4000]) from None
    evaluation.warnings = [*evaluation.warnings, *read_warnings(report)]
    record = {"plan": plan, "ptx": evaluation.ir, "resources": resources}
    return Build(
        Compiled(record | {"watchdog_sites": [], "findings": []}, cubin, cached=False), None
    )
