"""Thread limits and locks survive overlapping calls and forks.

Each test has a process of its own, in which no other limit has taken control.
"""

import os
import subprocess
import sys

import pytest

OVERLAP = """
import threading, scipy.linalg
from threadpoolctl import threadpool_info
from sknmfsep._utils.threads import parallel_map, threads

def limits():
    return [one["num_threads"] for one in threadpool_info() if one["user_api"] == "blas"]

before, seen = limits(), []
first_in, second_in, first_out, end = (threading.Event() for _ in range(4))

def first():
    with threads():
        first_in.set(); second_in.wait()
    first_out.set(); end.wait()

threading.Thread(target=first).start()
first_in.wait()
with threads(2):
    second_in.set(); first_out.wait()
    seen = parallel_map(lambda _: max(limits()), range(2))
after = limits()
end.set()
assert min(before) == 2 and after == before and 1 in seen, (before, seen, after)
"""

FORK = """
import os, signal, threading, time, numpy as np, pystoi
from sknmfsep.metrics import stoi

noise, inside, real = np.random.default_rng(0).normal(size=16000), threading.Event(), pystoi.stoi
pystoi.stoi = lambda *arguments: (inside.set(), time.sleep(0.3), real(*arguments))[2]
threading.Thread(target=stoi, args=(noise, noise)).start()
inside.wait()
if not (child := os.fork()):
    signal.alarm(20)
    os._exit(int(stoi(noise, noise) < 0.99))
assert os.waitpid(child, 0)[1] == 0
"""


@pytest.mark.skipif(os.cpu_count() < 2, reason="BLAS has one thread anyway")
@pytest.mark.parametrize("script", [OVERLAP, FORK], ids=["overlap", "fork"])
def test_process_state(script):
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "2"}
    subprocess.run([sys.executable, "-c", script], check=True, env=environment, timeout=120)


def test_a_blas_that_cannot_be_asked_follows_the_workers_share(monkeypatch):
    from sknmfsep._utils import threads

    monkeypatch.setattr(threads, "_blas_threads", list)
    monkeypatch.setenv("OMP_NUM_THREADS", "5")
    with threads.threads():
        assert threads.thread_count() == 5
