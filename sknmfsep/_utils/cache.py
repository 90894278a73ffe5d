"""A bounded store of analyses, so that a search does not repeat them for every candidate."""

import hashlib
import os
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager

import numpy as np

from .parameters import check_number
from .state import process_lock


def digest(array: np.ndarray) -> bytes:
    """Return what identifies an array's contents."""
    return hashlib.sha256(np.ascontiguousarray(array).data).digest()


def _size(arrays: list[np.ndarray]) -> int:
    return sum(array.nbytes + 256 for array in arrays)


class Cache:
    """Keeps the most recently used lists of arrays, up to `size` MiB."""

    def __init__(self, size: float) -> None:
        self._lock = process_lock()
        self._entries: OrderedDict[Hashable, list[np.ndarray]] = OrderedDict()
        self.size, self.n_bytes = size, 0

    def get(self, key: Hashable, compute: Callable[[], list[np.ndarray]]) -> list[np.ndarray]:
        """Return what is stored under a key, computing it if there is nothing."""
        with self._lock:
            if key in self._entries:
                self._entries.move_to_end(key)
                return self._entries[key]
        arrays = compute()
        with self._lock:
            if key not in self._entries and _size(arrays) <= self.size * 2**20 / 4:
                self._entries[key] = arrays
                self.n_bytes += _size(arrays)
                self.shrink(self.size)
        return arrays

    def shrink(self, size: float = 0) -> None:
        """Forget the oldest entries, down to `size` MiB."""
        with self._lock:
            while self.n_bytes > size * 2**20:
                self.n_bytes -= _size(self._entries.popitem(last=False)[1])


cache = Cache(float(os.environ.get("SKNMFSEP_CACHE_SIZE", 256)))


def set_config(cache_size: float | None = None) -> None:
    """Change the settings of this process.

    Parameters
    ----------
    cache_size : float, default=None
        The MiB of scattering analyses and training frames that are kept for a search's other
        candidates. Zero empties the cache and turns it off; None leaves it as it is. Each process
        starts with the environment variable ``SKNMFSEP_CACHE_SIZE``, or else 256.
    """
    if cache_size is not None:
        cache.size = check_number(cache_size, "cache_size")
        cache.shrink(cache.size)


@contextmanager
def config_context(cache_size: float | None = None) -> Iterator[None]:
    """Change the settings of this process inside a ``with`` block.

    Parameters
    ----------
    cache_size : float, default=None
        As for :func:`set_config`.
    """
    before = cache.size
    set_config(cache_size)
    try:
        yield
    finally:
        set_config(before)
