"""Loudness, and mixtures made from clean clips."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._utils.arrays import Array, full, namespace
from .validation import load


def rms_of(clip: Array) -> float:
    """Return the root mean square about the mean, at any scale that float32 can hold."""
    xp = namespace(clip)
    peak = float(xp.max(clip)) - float(xp.min(clip))
    if peak == 0:
        return 0.0
    scaled = clip / peak
    scaled -= xp.mean(scaled)
    return peak * float(xp.sqrt(xp.mean(scaled * scaled)))


def fit_length(clip: Array, length: int) -> Array:
    """Cut a clip, or pad it with zeros."""
    missing = length - clip.shape[0]
    if missing <= 0:
        return clip[:length]
    return namespace(clip).concat([clip, full((missing,), 0.0, clip)])


def set_ratio(clips: Sequence[Array], target: int, tmr_db: float) -> Array:
    """Stack equally long clips, with the target `tmr_db` above the others together.

    The target keeps its level, the others get equal shares, and silent clips stay silent.
    """
    values = [rms_of(clip) for clip in clips]
    n_maskers = sum(value > 0 for index, value in enumerate(values) if index != target)
    wanted = values[target] * 10 ** (-tmr_db / 20) / max(n_maskers, 1) ** 0.5
    return namespace(clips[0]).stack(
        [
            clip * (wanted / value) if index != target and value and wanted else clip
            for index, (clip, value) in enumerate(zip(clips, values))
        ]
    )


def draw_pairs(
    members: Sequence[np.ndarray], n_mixtures: int, rng: np.random.Generator | None
) -> np.ndarray:
    """Pick a clip of each source for every mixture; none repeats before all have been used."""
    columns = []
    for indices in members:
        rounds = range(-(-n_mixtures // len(indices)))
        drawn = [indices if rng is None else rng.permutation(indices) for _ in rounds]
        columns.append(np.concatenate(drawn)[:n_mixtures])
    return np.stack(columns, axis=1)


def mix(
    clips: Sequence[Array],
    pairs: np.ndarray,
    target: int,
    ratios: Sequence[float],
    length: int | None = None,
) -> tuple[list[Array], list[Array]]:
    """Return the mixtures and sources of rows of clip indices, cut to `length` or the shortest."""
    sources = []
    for row, tmr_db in zip(pairs, ratios):
        chosen = [load(clips[index]) for index in row]
        size = length or min(clip.shape[0] for clip in chosen)
        sources.append(set_ratio([fit_length(clip, size) for clip in chosen], target, tmr_db))
    return [namespace(group).sum(group, axis=0) for group in sources], sources


def check_ratios(tmr_db: Any) -> list[float]:
    """Return one or more mixing ratios in dB as a list."""
    ratios = np.atleast_1d(np.asarray(tmr_db, dtype=float))
    if ratios.ndim != 1 or not ratios.size or not (np.abs(ratios) <= 200).all():
        raise ValueError(f"tmr_db must be one or more levels from -200 to 200 dB; got {tmr_db!r}.")
    return ratios.tolist()
