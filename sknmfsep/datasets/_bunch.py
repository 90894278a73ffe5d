"""The form in which every loader hands back its clips."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.utils import Bunch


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
    return Bunch(
        data=[clips[index] for index in order],
        target=target[order],
        groups=np.array(groups)[order],
        paths=np.array(paths)[order],
        sample_rate=sample_rate,
    )


def unpacked(bunch: Bunch, return_X_y: bool) -> Any:
    """Return the bunch, or its clips and labels."""
    return (bunch.data, bunch.target) if return_X_y else bunch
