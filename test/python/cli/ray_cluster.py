"""Judges candidates on a Ray cluster of its own with two mock GPUs, and kills workers."""

import json
import os
import signal
import tempfile
import time
from pathlib import Path

# The second makes Ray take the loopback address, without looking for a route to the internet.
os.environ |= {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
os.environ.pop("CUDA_VISIBLE_DEVICES", None)

import ray
from ray._private.node import Node

from cake.judge import Candidate, Judge, Task
from cake.judge.ray_pool import RayPool

# Even with its statistics and its dashboard off, that server asks clouds' metadata services.
assert callable(Node.start_api_server)
Node.start_api_server = lambda node, **_: setattr(node, "_webui_url", "")

# A child process can import no function of this script, but it has `eval`.
SPAN = """(
    __import__("os").environ["CUDA_VISIBLE_DEVICES"],
    (clock := __import__("time")).time(), clock.sleep(0.2), clock.time(),
)"""


def main(folder):
    ray.init(
        "local",
        num_cpus=1,
        num_gpus=2,
        include_dashboard=False,
        object_store_memory=100 << 20,
        _temp_dir=folder,
    )
    pool = RayPool("auto", "sm_90a")
    with Judge(Task.of("axpy_contract.py"), pool=pool) as judge:
        variants = [
            Candidate.from_file(Path("axpy.py"), settings={"warps": n}) for n in (1, 2, 4, 8)
        ]
        screened = []
        for _, e in judge.screen(variants):
            if not screened:
                time.sleep(0.05)
                os.kill(pool.cpus.slots[0].pid, signal.SIGKILL)
                os.kill(pool.gpus.slots[0].pid, signal.SIGKILL)
            screened.append(e)
        validated = [
            not e.refused and "gpu" in e.cases for _, e in judge.measure(screened, "validate")
        ]
        spans = {}
        for job in [pool.gpus.submit(lambda slot: slot.call(eval, SPAN)) for _ in range(6)]:
            gpu, start, _, end = job.result()
            spans.setdefault(gpu, []).append((start, end))
    ray.shutdown()
    print(json.dumps({"validated": validated, "device": judge.device, "spans": spans}))


with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as short:
    main(short)
