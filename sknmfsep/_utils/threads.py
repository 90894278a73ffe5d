"""Threads over blocks, with BLAS on one thread each and its limit always put back."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from numbers import Integral
from typing import Any, TypeVar

import joblib
import numpy as np
from threadpoolctl import ThreadpoolController

from .arrays import is_array, namespace
from .state import process_lock

Item = TypeVar("Item")
Result = TypeVar("Result")


@cache
def _keep_freed_memory() -> None:
    """Make glibc reuse a block's freed temporaries, where it would fault each in anew.

    It hands memory back to the system less eagerly once it has seen a large array freed.
    """
    np.empty(30 * 2**20, np.uint8)


@cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (SciPy has a BLAS of its own, which must be loaded to be seen)

    return ThreadpoolController().select(user_api="blas")


def _blas_threads() -> list[int]:
    return [library.num_threads for library in _blas().lib_controllers]


def _stated_threads() -> int:
    """Apple's Accelerate cannot be asked, but joblib and Dask set this in their workers."""
    stated = os.environ.get("OMP_NUM_THREADS", "")
    return int(stated) if stated.isdigit() else joblib.cpu_count()


_lock = process_lock()
#: The threads that are inside `threads()`, each with the count that BLAS had before any was.
_callers: dict[threading.Thread, int] = {}


@contextmanager
def _serial_blas() -> Iterator[None]:
    """Hold BLAS at one thread, unless it is there already.

    Only the thread that set a limit can lift it, and some libraries keep one for each thread. So
    every thread asks for itself, and takes over when another's limit has ended.
    """
    with ExitStack() as stack:
        with _lock:
            if max(_blas_threads(), default=1) > 1:
                stack.enter_context(_blas().limit(limits=1))
                if max(_blas_threads()) > 1:  # a thread of the user's owns the limit
                    stack.close()
        try:
            yield
        finally:
            with _lock:
                stack.close()


@contextmanager
def _share_of_cores() -> Iterator[int]:
    """Yield this caller's share of the threads that BLAS may use."""
    with _lock:
        others = [count for thread, count in _callers.items() if thread.is_alive()]
        allowed = min(others or _blas_threads() or [_stated_threads()])
        _callers[threading.current_thread()] = allowed
    try:
        yield max(1, allowed // (len(others) + 1))
    finally:
        with _lock:
            del _callers[threading.current_thread()]


_local = threading.local()


@contextmanager
def threads(n_jobs: int | None = None, like: object = None) -> Iterator[None]:
    """Let `parallel_map` use `n_jobs` threads; inside another such block, the outer one rules.

    `None` takes as many as BLAS may use, which joblib and Dask lower in their workers. If
    `like` is an array of another library than NumPy, it takes one, as those run their own.
    """
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be None or a non-zero integer; got {n_jobs!r}.")
    if getattr(_local, "count", 0):
        yield
        return
    _keep_freed_memory()
    with _share_of_cores() as allowed, _serial_blas():
        count = n_jobs or (1 if is_array(like) and namespace(like) is not np else -1)
        count = max(1, allowed + 1 + count) if count < 0 else count
        with ThreadPoolExecutor(max(count - 1, 1)) as pool:
            _local.count, _local.pool = count, pool
            try:
                yield
            finally:
                _local.count, _local.pool = 0, None


def thread_count() -> int:
    """Return how many threads `parallel_map` would use here."""
    return getattr(_local, "count", 0) or 1


def parallel_map(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Apply `function` to each item, in order. Only the outermost map with work to share forks."""
    items = list(items)
    count = min(thread_count(), len(items))
    if count <= 1:
        return [function(item) for item in items]
    results: list[Any] = [None] * len(items)
    waiting = list(reversed(range(len(items))))

    def drain() -> None:
        outer, _local.count = getattr(_local, "count", 0), 1
        try:
            while True:
                try:
                    index = waiting.pop()
                except IndexError:
                    return
                with _serial_blas():
                    results[index] = function(items[index])
        finally:
            waiting.clear()  # after an error or Ctrl-C, the other threads stop too
            _local.count = outer

    helpers = [_local.pool.submit(drain) for _ in range(count - 1)]
    drain()
    for helper in helpers:
        helper.result()
    return results


def process_map(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Like `parallel_map`, for work that holds the interpreter. Workers take a second to start."""
    return joblib.Parallel(thread_count())(map(joblib.delayed(function), items))
