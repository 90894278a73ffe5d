"""Training clips from one recording and its label file."""

import math
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import Bunch

from .._audio.labels import read_regions
from .._audio.recording import BaseRecording, Recording
from .._audio.regions import Region
from .._audio.resampling import downmix
from .._utils.files import PathLike
from .._utils.parameters import check_rate
from ._bunch import interleaved, unpacked

# Editors and lossy codecs disagree a little on where a recording ends.
_SLACK_SECONDS = 0.5
# A source's allowance goes to at least this many clips, of at most this length.
_FEWEST_CLIPS, _LONGEST_SECONDS = 8, 10


class _Stretch(NamedTuple):
    start: int
    stop: int
    name: str


def _solo_stretches(regions: list[Region], rate: int) -> list[_Stretch]:
    """Return the stretches, in samples, that exactly one source's regions cover."""
    changes: dict[int, Counter[str]] = defaultdict(Counter)
    for region in regions:
        for time, step in ((region.start, 1), (region.stop, -1)):
            changes[round(min(max(time * rate, 0), 2**53))][region.name] += step
    stretches: list[_Stretch] = []
    sounding: Counter[str] = Counter()
    for start, stop in pairwise(sorted(changes)):
        sounding.update(changes[start])
        if len(names := list(+sounding)) == 1:
            if stretches and stretches[-1][1:] == (start, names[0]):
                start = stretches.pop().start
            stretches.append(_Stretch(start, stop, names[0]))
    return stretches


def _thinned(stretches: list[_Stretch], most: float, longest: float) -> Iterator[_Stretch]:
    """Keep about `most` samples of each source, evenly spread over the time that it is alone."""
    totals: Counter[str] = Counter()
    for start, stop, name in stretches:
        totals[name] += stop - start
    owed: dict[str, float] = defaultdict(float)
    for start, stop, name in stretches:
        if totals[name] <= most:
            yield _Stretch(start, stop, name)
            continue
        owed[name] += (stop - start) * most / totals[name]
        count = min(round(owed[name] / longest), math.ceil((stop - start) / longest))
        edges = np.linspace(start, stop, max(count, 0) + 1).round().astype(int).tolist()
        for left, right in pairwise(edges):
            size = min(right - left, math.ceil(longest))
            owed[name] -= size
            left += (right - left - size) // 2
            yield _Stretch(left, left + size, name)


def _cut(
    pieces: Iterable[np.ndarray], stretches: list[_Stretch]
) -> tuple[dict[_Stretch, np.ndarray], int]:
    """Return the mono audio of the stretches that the recording reaches, and its length."""
    parts, first, length = defaultdict(list), 0, 0
    for piece in map(downmix, pieces):
        offset, length = length, length + len(piece)
        for stretch in stretches[first:]:
            if stretch.start >= length:
                break
            # A view would keep the whole piece alive.
            parts[stretch].append(
                piece[max(stretch.start - offset, 0) : stretch.stop - offset].copy()
            )
            first += stretch.stop <= length
    return {stretch: np.concatenate(parts.pop(stretch)) for stretch in list(parts)}, length


def _sources(regions: list[Region]) -> set[str]:
    """Return the names, without those that a diariser found only in overlaps."""
    names = {stretch.name for stretch in _solo_stretches(regions, 1000)}
    return {r.name for r in regions if r.name in names or not (names and r.automatic)}


def label_names(labels_path: PathLike, recording_name: str) -> list[str]:
    """Return the sorted sources of a label file; `recording_name` is the audio file's stem."""
    return sorted(_sources(read_regions(labels_path, recording_name)))


def labeled_clips(
    recording: BaseRecording,
    labels_path: PathLike,
    sample_rate: int,
    max_seconds: float | None = None,
) -> Bunch:
    """Cut the clips of `load_labeled_audio` from an open recording, in one pass.

    With `max_seconds`, about that much is kept per source at most, spread over the recording.
    """
    rate = check_rate(sample_rate)
    if max_seconds is not None and not max_seconds > 0:
        raise ValueError(f"max_seconds must be positive or None; got {max_seconds!r}.")
    regions = read_regions(labels_path, recording.path.stem)
    sources = _sources(regions)
    if left_out := sorted({region.name for region in regions} - sources):
        warnings.warn(
            f"{labels_path}: left out {', '.join(left_out)}, never marked alone. To learn a "
            "source, mark where it is alone.",
            stacklevel=2,
        )
    stretches = [stretch for stretch in _solo_stretches(regions, rate) if stretch.name in sources]
    if max_seconds is not None:
        longest = min(max_seconds / _FEWEST_CLIPS, _LONGEST_SECONDS)
        stretches = list(_thinned(stretches, max_seconds * rate, longest * rate))
    clips, length = _cut(recording.pieces(rate), stretches)
    for region in regions:
        if region.stop > length / rate + _SLACK_SECONDS:
            raise ValueError(
                f"{region.where}: the region ends at {region.stop} s, but {recording.path} lasts "
                f"{length / rate:.2f} s. Are these the labels of this recording, in seconds?"
            )
    names = [stretch.name for stretch in clips]
    missing = sources - set(names)
    for region in regions:
        if region.name in missing:
            raise ValueError(f"{region.where}: {region.name!r} is never alone; mark where it is.")
    groups = [f"{name}/{start / rate:.3f}" for start, _, name in clips]
    return interleaved(
        list(clips.values()), names, groups, [str(recording.path)] * len(clips), rate
    )


def load_labeled_audio(
    audio: PathLike,
    labels: PathLike,
    *,
    sample_rate: int = 16000,
    track: int | None = None,
    return_X_y: bool = False,
) -> Any:
    """Cut clean clips from a recording, where its label file says that one source is alone.

    Stretches where different labels overlap are left out, as are point labels and the frequency
    lines of spectral selections.

    Parameters
    ----------
    audio : str or path
        The recording.
    labels : str or path
        Audacity labels, RTTM, a Praat TextGrid, SRT, WebVTT, or a spreadsheet saved as text with
        a start, an end and a source on each row. The content decides the format.
    sample_rate, track, return_X_y
        As for :func:`load_sources`.

    Returns
    -------
    dataset : Bunch
        As from :func:`load_sources`; each clip is its own group.
    """
    with Recording(audio, track) as recording:
        rate = recording.sample_rate if sample_rate is None else sample_rate
        return unpacked(labeled_clips(recording, labels, rate), return_X_y)
