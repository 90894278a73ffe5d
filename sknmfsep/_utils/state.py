"""Calling libraries that change process-wide state, and putting it back."""

import os
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np


def process_lock() -> Any:
    """Return a lock that a fork waits for, so that no child starts with it held for good."""
    lock = threading.RLock()
    if os.name == "posix":
        os.register_at_fork(
            before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
        )
    return lock


# Overlapping blocks would each restore what the other had changed.
_lock = process_lock()


@contextmanager
def borrowed_warnings() -> Iterator[None]:
    """Restore the warning filters afterwards."""
    with _lock, warnings.catch_warnings():
        yield


@contextmanager
def borrowed_generator() -> Iterator[None]:
    """Seed NumPy's global generator, and restore it afterwards."""
    with _lock:
        state = np.random.get_state()  # noqa: NPY002
        np.random.seed(0)  # noqa: NPY002
        try:
            yield
        finally:
            np.random.set_state(state)  # noqa: NPY002
