import hashlib
import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from facefold.affinity import apart_once_busy

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2, reason="needs Linux and two cores"
)


def work(together):
    """Both threads of a pool take part, as each waits for the other."""
    together.wait()
    until = time.thread_time() + 0.04
    while time.thread_time() < until:
        hashlib.sha256(bytes(2**18))
    return os.sched_getaffinity(0)


def cores_at_each_look(answers, count=2):
    """Those of two working threads, and at last those that they are left with."""
    seen, together = [], threading.Barrier(2)
    with ThreadPoolExecutor(2) as pool:

        def looks():
            for answer in answers:
                seen.append(list(pool.map(work, [together] * 2)))
                yield answer

        assert list(apart_once_busy(looks(), count)) == answers
        return [*seen, list(pool.map(work, [together] * 2))]


def test_a_lasting_load_parts_the_threads_until_the_work_ends():
    cores = os.sched_getaffinity(0)
    *first, (one, other), last = cores_at_each_look([True, True, True, False])
    assert first == [[cores, cores]] * 3
    assert (one | other, one & other) == (cores, set())
    assert last == [cores, cores]


@pytest.mark.parametrize(
    ("answers", "count"), [([True, True, False, True, True], 2), ([True] * 4, 3)]
)
def test_a_passing_load_or_a_team_that_is_not_at_work_moves_nothing(answers, count):
    cores = os.sched_getaffinity(0)
    assert cores_at_each_look(answers, count) == [[cores, cores]] * (len(answers) + 1)
