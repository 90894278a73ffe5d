"""The form in which every loader hands back its clips."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.utils import Bunch


class PackedClips(list):
    """Clips that are views of one array, which joblib shares between a search's processes.

    It would send separate clips anew with every task.
    """

    def __init__(self, clips: Sequence[np.ndarray]) -> None:
        self._packed = (
            np.concatenate(clips),
            np.cumsum([len(clip) for clip in clips[:-1]], dtype=int),
        )
        self._views = _unpack(*self._packed)
        super().__init__(self._views)

    def __reduce__(self) -> tuple[Any, ...]:
        unchanged = list(map(id, self)) == list(map(id, self._views))
        return (_unpack, self._packed) if unchanged else (list, (list(self),))


def _unpack(samples: np.ndarray, cuts: np.ndarray) -> list[np.ndarray]:
    return np.split(np.asarray(samples), cuts)


def interleaved(
    clips: Sequence[Any],
    labels: Sequence[str],
    groups: Sequence[str],
    paths: Sequence[str],
    sample_rate: int,
) -> Bunch:
    """Spread each source's clips evenly through the list, so that every fold gets some."""
    target = np.array(labels)
    position = np.empty(len(target))
    for name in np.unique(target):
        count = int(np.sum(target == name))
        position[target == name] = (np.arange(count) + 0.5) / count
    order = np.argsort(position, kind="stable")
    data = [clips[index] for index in order]
    return Bunch(
        data=PackedClips(data) if isinstance(data[0], np.ndarray) else data,
        target=target[order],
        groups=np.array(groups)[order],
        paths=np.array(paths)[order],
        sample_rate=sample_rate,
    )


def unpacked(bunch: Bunch, return_X_y: bool) -> Any:
    """Return the bunch, or its clips and labels."""
    return (bunch.data, bunch.target) if return_X_y else bunch
