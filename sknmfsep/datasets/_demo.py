"""The embedded demo voices."""

from pathlib import Path
from typing import Any

import numpy as np

from ._bunch import interleaved, unpacked
from ._files import load_audio

_FOLDER = Path(__file__).parent / "demo"
_RATE, _CLIP = 16000, 64000


def load_demo_speech(*, return_X_y: bool = False) -> Any:
    """Load 24 four-second sentences each from a woman's and a man's synthetic voice.

    They were made with the Piper voices en_US-ljspeech-medium and en_US-john-medium. Use
    them to try the API, not to judge quality.

    Parameters
    ----------
    return_X_y : bool, default=False
        Whether to return only ``(data, target)``.

    Returns
    -------
    dataset : Bunch
        As from :func:`load_sources`, with ``data`` as an array of shape (48, 64000) at 16 kHz,
        and ``DESCR`` for the credits.

    Examples
    --------
    >>> from sknmfsep.datasets import load_demo_speech
    >>> clips, labels = load_demo_speech(return_X_y=True)
    >>> clips.shape, labels[:2].tolist()
    ((48, 64000), ['man', 'woman'])
    """
    rows = []
    for name in ("man", "woman"):
        path = _FOLDER / f"{name}.opus"
        clips = load_audio(path, _RATE)[0].reshape(-1, _CLIP)
        rows += [(clip, name, f"{name}/{index}", str(path)) for index, clip in enumerate(clips)]
    data, labels, groups, paths = zip(*rows)
    bunch = interleaved(data, labels, groups, paths, _RATE)
    bunch.data = np.stack(bunch.data)
    bunch.DESCR = (_FOLDER / "README.txt").read_text(encoding="utf-8")
    return unpacked(bunch, return_X_y)
