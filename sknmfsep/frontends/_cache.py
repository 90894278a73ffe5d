"""A bounded store of analyses, so that a search does not repeat them for every candidate."""

import hashlib
from collections import OrderedDict
from collections.abc import Callable, Hashable

import numpy as np

from .._utils.state import process_lock

MAX_BYTES = 256 * 2**20


def digest(array: np.ndarray) -> bytes:
    """Return what identifies an array's contents."""
    return hashlib.sha256(np.ascontiguousarray(array).data).digest()


class AnalysisCache:
    """Keeps the most recently used analyses, found by the front end and the samples."""

    def __init__(self) -> None:
        self._lock = process_lock()
        self._entries: OrderedDict[tuple[Hashable, bytes], list[np.ndarray]] = OrderedDict()
        self.n_bytes = 0

    def get(
        self, signature: Hashable, waveform: np.ndarray, analyse: Callable[[], list[np.ndarray]]
    ) -> list[np.ndarray]:
        """Return the stored analysis of `waveform`, making it if there is none."""
        key = signature, digest(waveform)
        with self._lock:
            if key in self._entries:
                self._entries.move_to_end(key)
                return self._entries[key]
        levels = analyse()
        with self._lock:
            if key not in self._entries and _size(levels) <= MAX_BYTES // 4:
                self._entries[key] = levels
                self.n_bytes += _size(levels)
            while self.n_bytes > MAX_BYTES:
                self.n_bytes -= _size(self._entries.popitem(last=False)[1])
        return levels

    def clear(self) -> None:
        """Forget every analysis."""
        with self._lock:
            self._entries.clear()
            self.n_bytes = 0


def _size(levels: list[np.ndarray]) -> int:
    return sum(level.nbytes + 256 for level in levels)


analyses = AnalysisCache()
