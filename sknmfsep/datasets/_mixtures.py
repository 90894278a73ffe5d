"""Mixtures with known sources, for training and scoring."""

from typing import Any

import numpy as np

from .._audio.mixing import check_ratios, draw_pairs, mix
from .._audio.validation import Clips, check_clips, check_labels, source_index
from .._utils.parameters import check_integer, check_seed


def _check_pairs(pairs: Any, labels: np.ndarray, names: np.ndarray) -> np.ndarray:
    """Return rows of clip indices, each in the order of the sources."""
    pairs = np.asarray(pairs)
    valid = pairs.ndim == 2 and pairs.size and pairs.dtype.kind in "iu"
    if not valid or pairs.shape[1] != len(names) or pairs.min() < 0 or pairs.max() >= len(labels):
        raise ValueError(f"pairs must hold rows of {len(names)} clip indices below {len(labels)}.")
    pairs = np.take_along_axis(pairs, np.argsort(labels[pairs], axis=1), axis=1)
    if (labels[pairs] != names).any():
        raise ValueError(f"Each row of pairs must name one clip of each of {names.tolist()}.")
    return pairs


def make_mixtures(
    clips: Any,
    labels: Any,
    *,
    tmr_db: Any = 0.0,
    target: Any = None,
    n_mixtures: int | None = None,
    pairs: Any = None,
    length: int | None = None,
    replace: bool = False,
    random_state: Any = None,
    return_indices: bool = False,
) -> tuple[Any, ...]:
    """Mix one clip of each source at a time.

    No clip is used twice unless asked, so cross-validation over the mixtures cannot leak.

    Parameters
    ----------
    clips : array of shape (n_clips, n_samples), or list of 1-D arrays
        Clean recordings.
    labels : array of shape (n_clips,)
        The source of each.
    tmr_db : float or sequence of float, default=0.0
        The target's level over that of the other sources together. The mixtures take the values
        of a sequence in turn.
    target : label, default=None
        The source that keeps its level; by default the first in sorted order.
    n_mixtures : int, default=None
        None means as many as the source with the fewest clips allows.
    pairs : array of shape (n_mixtures, n_sources), default=None
        The indices of the clips to mix, in place of a random draw.
    length : int, default=None
        Cut or pad every clip to this many samples. None cuts each mixture to its shortest clip.
    replace : bool, default=False
        Whether clips may be used again, to reach `n_mixtures`.
    random_state : int or RandomState, default=None
        Seeds the draw.
    return_indices : bool, default=False
        Whether to return the indices too.

    Returns
    -------
    X : array of shape (n_mixtures, n_samples)
        The mixtures; a list if `clips` is one and no `length` is given.
    y : array of shape (n_mixtures, n_sources, n_samples)
        Their sources in the order of the sorted labels, which sum to `X`; a list likewise.
    indices : ndarray of shape (n_mixtures, n_sources)
        The clips that were used, if asked for.

    Examples
    --------
    >>> from sknmfsep.datasets import load_demo_speech, make_mixtures
    >>> X, y = make_mixtures(*load_demo_speech(return_X_y=True), tmr_db=5, target="woman")
    >>> X.shape, y.shape
    ((24, 64000), (24, 2, 64000))
    """
    checked = check_clips(clips, "clips")
    labels = check_labels(labels, len(checked.items))
    names = np.unique(labels)
    if len(names) < 2:
        raise ValueError(f"Mixing needs clips of two sources or more; got only {names.tolist()}.")
    if pairs is None:
        members = [np.flatnonzero(labels == name) for name in names]
        most = min(map(len, members))
        count = most if n_mixtures is None else check_integer(n_mixtures, "n_mixtures")
        if count > most and not replace:
            raise ValueError(
                f"{count} mixtures would use a clip twice, as one source has only {most}. Ask for "
                "fewer, or pass replace=True and keep such mixtures in the same fold."
            )
        pairs = draw_pairs(members, count, np.random.default_rng(check_seed(random_state)))
    else:
        pairs = _check_pairs(pairs, labels, names)
    mixtures, sources = mix(
        checked.items,
        pairs,
        0 if target is None else source_index(target, names.tolist()),
        np.resize(check_ratios(tmr_db), len(pairs)).tolist(),
        None if length is None else check_integer(length, "length"),
    )
    form = Clips([], checked.stacked or length is not None)
    return (form.pack(mixtures), form.pack(sources), pairs)[: 3 if return_indices else 2]
