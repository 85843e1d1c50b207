"""Runs one instance of a contract, in the simulator or on the GPU, and judges the result.

These functions run in a `Worker`.
"""

import gc
import importlib.util
from dataclasses import dataclass, field, replace
from typing import Any

import cake
from cake import runtime
from cake.compiler import Compiled, Source
from cake.errors import DeviceError
from cake.findings import Finding
from cake.harness.arrays import NumpyArrays, TorchArrays
from cake.harness.compare import compare, default_tolerance
from cake.harness.contract import call_by_name, load_contract
from cake.harness.prepare import Build
from cake.harness.problem import GUARD_BYTES, POISON, Instance, Problem
from cake.harness.worker import step

# Past these, the oracle on the CPU takes longer than importing PyTorch does.
_CPU_BYTES = 64 << 20
_CPU_FLOPS = 5e10


@dataclass
class Outcome:
    # What is wrong with the result.
    faults: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    # Whether the simulator gave up before the end.
    undecided: bool = False
    # After a comparison, how many output elements the simulator and the GPU round differently.
    differing: int | None = None

    @property
    def at_fault(self) -> bool:
        return bool(self.faults) or any(f.severity == "error" for f in self.findings)


def find_gpu(target: str | None, forward: bool = False) -> runtime.Device:
    """The first visible GPU, which must run `target`; with `forward`, perhaps only its PTX."""
    step("looking for a GPU")
    devices = runtime.devices()
    if not devices:
        raise DeviceError("needs a GPU, but the driver shows none")
    device = devices[0]
    if target is None or device.runs(target):
        return device
    number = target.removeprefix("sm_")
    runs_ptx = number.isdecimal() and int(number) < device.capability
    if runs_ptx and forward:
        return device
    raise DeviceError(
        f"needs a GPU that runs {target}, but the {device.name} is sm_{device.capability}"
        + "; --forward-compatible runs the PTX there" * runs_ptx
    )


def has_torch() -> bool:
    return importlib.util.find_spec("torch") is not None


def simulate(source: Source, problem: Problem) -> Outcome:
    step("simulating")
    problem.reset()
    report = cake.simulate(source, *problem.arguments().values())
    finished = report.verdict == "pass"
    faults = problem.faults() if finished else []
    return Outcome(faults, list(report.findings), undecided=report.verdict == "undecided")


def run_in_simulator(source: Source, instance: Instance) -> Outcome:
    step("running the oracle")
    return simulate(source, Problem(instance, NumpyArrays(instance.seed)))


def _launch_from_host(compiled: Compiled, problem: Problem, doing: str) -> None:
    """Copies the problem's memory to the GPU, guard bands and all, runs, and copies it back."""
    step("copying the tensors to the GPU")
    memory = {name: runtime.DeviceArray.from_numpy(b.memory) for name, b in problem.buffers.items()}
    arguments = problem.arguments()
    for name, buffer in problem.buffers.items():
        arguments[name] = memory[name].view(buffer.dtype, buffer.shape, offset=GUARD_BYTES)
    step(doing, runs_kernel=True)
    size = compiled.workspace_bytes(*arguments.values())
    workspace = None
    if size:
        workspace = runtime.DeviceArray.from_numpy(problem.arrays.filled(size, POISON))
    compiled(*arguments.values(), workspace=workspace)
    runtime.synchronize()
    for name, buffer in problem.buffers.items():
        buffer.memory[:] = memory[name].numpy()


class TorchLaunch:
    """A call of `compiled` on a problem in GPU memory, on PyTorch's current stream.

    `extra` arguments follow the problem's.
    """

    def __init__(self, compiled: Compiled, problem: Problem, *extra: object) -> None:
        self._compiled = compiled
        self._cuda = problem.arrays.xp.cuda
        self._arguments = [*problem.arguments().values(), *extra]
        size = compiled.workspace_bytes(*self._arguments)
        self.workspace: Any = problem.arrays.filled(size, POISON) if size else None

    def __call__(self) -> None:
        stream = self._cuda.current_stream().cuda_stream
        self._compiled(*self._arguments, stream=stream, workspace=self.workspace)


def validate(build: Build, problem: Problem) -> list[str]:
    """Runs the watchdog build and then the real one. The outputs of the last run stay."""
    for compiled in (build.watchdog, build.release):
        if compiled is None:
            continue
        doing = "running the kernel" if compiled is build.release else "running the watchdog build"
        problem.reset()
        if isinstance(problem.arrays, TorchArrays):
            step(doing, runs_kernel=True)
            launch = TorchLaunch(compiled, problem)
            launch()
            runtime.synchronize()
        else:
            _launch_from_host(compiled, problem, doing)
        step("comparing with the oracle")
        if faults := problem.faults():
            return faults
    return []


def is_large(instance: Instance) -> bool:
    contract = load_contract(instance.contract_path)
    flops = call_by_name(contract.flops, instance.shape.__getitem__) if contract.flops else 0
    size = contract.compulsory_bytes(instance.shape, instance.types)
    return size > _CPU_BYTES or flops > _CPU_FLOPS


def run_on_gpu(build: Build, instance: Instance) -> Outcome:
    step("running the oracle")
    if not (is_large(instance) and has_torch()):
        return Outcome(validate(build, Problem(instance, NumpyArrays(instance.seed))))
    arrays = TorchArrays(instance.seed)
    faults = validate(build, Problem(instance, arrays))
    # PyTorch would keep the memory from later small cases, which ask the driver for theirs.
    gc.collect()
    arrays.xp.cuda.empty_cache()
    return Outcome(faults)


def run_on_both(source: Source, build: Build, instance: Instance) -> Outcome:
    """Also demands that the two agree: integers exactly, and floats up to rounding."""
    step("running the oracle")
    problem = Problem(instance, NumpyArrays(instance.seed))
    gpu_faults = validate(build, problem)
    on_gpu = problem.snapshot()
    outcome = simulate(source, problem)
    comparable = not (gpu_faults or outcome.at_fault or outcome.undecided)
    outcome.faults = gpu_faults + [f"in the simulator, {fault}" for fault in outcome.faults]
    if not comparable:
        return outcome
    outcome.differing = 0
    for buffer in problem.outputs:
        if not buffer.tensor.repeatable:
            continue
        name, tolerance = buffer.tensor.name, buffer.tensor.tolerance
        if tolerance is None:
            tolerance = default_tolerance(buffer.dtype)
        else:
            # Each side may round away from the reference, in opposite directions.
            tolerance = replace(
                tolerance,
                relative=min(2 * tolerance.relative, 0.5),
                absolute=min(tolerance.absolute, 0.25),
            )
        gpu, simulated = (
            problem.arrays.widen(a, buffer.dtype) for a in (on_gpu[name], buffer.array)
        )
        outcome.differing += int((gpu != simulated).sum())
        outcome.faults += [
            f"taking the simulator as the reference, {fault}"
            for fault in compare(name, gpu, simulated, tolerance)
        ]
    return outcome
