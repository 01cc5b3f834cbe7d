import os
import subprocess
import sys
import threading
import time
from contextlib import ExitStack

import pytest
import torch

from facefold.networks.hardware import torch_threads
from facefold.spinning import start_sleeping_team

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2, reason="needs Linux and two cores"
)


def spent_waiting():
    """The processor time of torch's second thread over ten pauses, in which it has no work."""
    values, started = torch.ones(2**16), time.process_time() - time.thread_time()
    for _ in range(10):
        values.mul_(1)
        time.sleep(0.01)
    return time.process_time() - time.thread_time() - started


@pytest.fixture
def two_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


def test_threads_stop_spinning_for_as_long_as_a_sleeping_team_lasts(two_threads):
    started, finished = threading.Event(), threading.Event()

    def lead():
        start_sleeping_team()
        started.set()
        finished.wait()

    (leader := threading.Thread(target=lead)).start()
    started.wait()
    sleeping = min(spent_waiting() for _ in range(2))
    finished.set()
    leader.join()
    assert max(spent_waiting() for _ in range(2)) > 3 * sleeping


def test_on_busy_cores_two_threads_cost_about_what_one_does():
    values, costs = torch.ones(2**18), {}
    with ExitStack() as stack:
        for core in sorted(os.sched_getaffinity(0)):
            busy = stack.enter_context(subprocess.Popen(["sh", "-c", "while :; do :; done"]))
            stack.callback(busy.kill)
            os.sched_setaffinity(busy.pid, {core})
        for threads in (1, 2):
            with torch_threads(threads):
                until = time.monotonic() + 0.5 * (threads - 1)  # For it to notice the load.
                while time.monotonic() < until:
                    values.sin()
                started = time.process_time()
                for _ in range(200):
                    values.sin()
                costs[threads] = time.process_time() - started
    assert costs[2] < 3 * costs[1]
