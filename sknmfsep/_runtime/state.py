"""Calling libraries that change process-wide state, and putting it back."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

# Overlapping blocks would each restore what the other had changed.
_lock = threading.RLock()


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
