import os
import time

import pytest

from cake import CakeError, InternalError, UsageError
from cake.harness.worker import ChildLost, KernelFailure, Worker

KERNEL_STEP = "from cake.harness.worker import step; step('running it', runs_kernel=True)\n"


def test_child_is_kept_between_calls():
    with Worker() as worker:
        assert worker.call(os.getpid) == worker.call(os.getpid) != os.getpid()


@pytest.mark.parametrize(
    ("code", "kind", "message"),
    [
        (KERNEL_STEP + "import time; time.sleep(60)", KernelFailure, "within 0.2 s while running"),
        (KERNEL_STEP + "import os; os.kill(os.getpid(), 9)", KernelFailure, r"died \(Killed\)"),
        (KERNEL_STEP + "import cake; raise cake.DeviceError('trap')", KernelFailure, "trap"),
        ("import os; os._exit(3)", ChildLost, "exit status 3"),
        ("1 / 0", InternalError, "ZeroDivisionError"),
    ],
)
def test_failure_costs_one_call(code, kind, message):
    with Worker(limit_s=0.2) as worker:
        first = worker.call(os.getpid)
        with pytest.raises(CakeError, match=message) as caught:
            worker.call(exec, code)
        assert caught.type is kind
        assert worker.call(os.getpid) != first
        with pytest.raises(ProcessLookupError):
            os.kill(first, 0)


def test_limit_applies_only_while_the_kernel_runs():
    with Worker(limit_s=0.05) as worker:
        assert worker.call(time.sleep, 0.3) is None


def test_usage_error_keeps_the_child():
    with Worker() as worker:
        first = worker.call(os.getpid)
        with pytest.raises(UsageError, match="bad shape"):
            worker.call(exec, KERNEL_STEP + "import cake; raise cake.UsageError('bad shape')")
        assert worker.call(os.getpid) == first


def test_child_prints_to_stderr(capfd):
    with Worker() as worker:
        worker.call(print, "noise")
    assert tuple(capfd.readouterr()) == ("", "noise\n")
