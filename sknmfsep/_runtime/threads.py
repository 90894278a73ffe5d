"""Threads over blocks, with BLAS on one thread each and its limit always put back."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from numbers import Integral
from typing import Any, TypeVar

import joblib
import numpy as np
from threadpoolctl import ThreadpoolController

from .arrays import is_array, namespace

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


class _SharedLimit:
    """Counts its holders, since overlapping `threadpool_limits` blocks restore the wrong limit."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._allowed = 1
        self._limiter: Any = None

    @contextmanager
    def hold(self) -> Iterator[int]:
        """Keep BLAS on one thread, and yield this holder's share of the threads it had."""
        with self._lock:
            if not self._holders:
                libraries = _blas().lib_controllers
                limits = [library.num_threads for library in libraries]
                self._allowed = min(limits) if limits else joblib.cpu_count()
                self._limiter = _blas().limit(limits=1)
            self._holders += 1
            share = max(1, self._allowed // self._holders)
        try:
            yield share
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._limiter.restore_original_limits()


_limit = _SharedLimit()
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
    with _limit.hold() as allowed:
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
                results[index] = function(items[index])
        finally:
            waiting.clear()  # after an error or Ctrl-C, the other threads stop too
            _local.count = outer

    helpers = [_local.pool.submit(drain) for _ in range(count - 1)]
    drain()
    for helper in helpers:
        helper.result()
    return results
