"""Training clips from one recording and its Audacity label file."""

import re
import unicodedata
from collections import Counter, defaultdict
from itertools import pairwise
from typing import Any, NamedTuple

from .._utils.files import PathLike, read_text
from ._bunch import interleaved, unpacked
from ._files import load_audio

_TIME = r'"?\s*(-?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?)\s*"?'
_LINE = re.compile(rf"{_TIME}\s+{_TIME}(?:\s+(.*))?")
# Editors and lossy codecs disagree a little on where a recording ends.
_SLACK_SECONDS = 0.5


class _Region(NamedTuple):
    start: float
    stop: float
    name: str
    where: str


def _name(text: str) -> str:
    """Return a label without later columns, a spreadsheet's quotes or stray spaces."""
    text = text.split("\t")[0].strip()
    if len(text) > 1 and text[0] == text[-1] == '"':
        text = text[1:-1].replace('""', '"')
    return unicodedata.normalize("NFC", " ".join(text.split()))


def _read_regions(path: PathLike) -> list[_Region]:
    regions = []
    for number, raw in enumerate(read_text(path).split("\n"), start=1):
        line, where = raw.replace("\ufeff", "").strip(" \t\xa0\x1a"), f"{path}, line {number}"
        if not line.strip('" \t') or line.lstrip('"').startswith("\\"):  # a spectral selection
            continue
        if not (match := _LINE.fullmatch(line)):
            raise ValueError(
                f"{where}: expected a start and an end in seconds and a label, separated by tabs; "
                f"found {line[:60]!r}."
            )
        start, stop = (float(time.replace(",", ".")) for time in match.group(1, 2))
        if start == stop:
            continue
        if stop < start:
            raise ValueError(
                f"{where}: the region ends at {stop} s, before its start at {start} s."
            )
        if not (name := _name(match.group(3) or "")):
            raise ValueError(f"{where}: the region has no label; name its source, or delete it.")
        regions.append(_Region(start, stop, name, where))
    _refuse_near_twins(regions)
    return regions


def _refuse_near_twins(regions: list[_Region]) -> None:
    spellings: dict[str, str] = {}
    for region in regions:
        first = spellings.setdefault(region.name.casefold(), region.name)
        if first != region.name:
            raise ValueError(
                f"{region.where}: {region.name!r} differs from {first!r} only in case; "
                "spell one source one way."
            )


def _solo_stretches(regions: list[_Region], rate: int, length: int) -> list[tuple[int, int, str]]:
    """Return the stretches, in samples, that exactly one source's regions cover."""
    changes: dict[int, Counter[str]] = defaultdict(Counter)
    for region in regions:
        for time, step in ((region.start, 1), (region.stop, -1)):
            changes[round(min(max(time * rate, 0), length))][region.name] += step
    stretches: list[tuple[int, int, str]] = []
    sounding: Counter[str] = Counter()
    for start, stop in pairwise(sorted(changes)):
        sounding.update(changes[start])
        if len(names := list(+sounding)) == 1:
            if stretches and stretches[-1][1:] == (start, names[0]):
                start = stretches.pop()[0]
            stretches.append((start, stop, names[0]))
    return stretches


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
        A UTF-8 label file as Audacity exports it: start, end and source on each line.
    sample_rate, track, return_X_y
        As for :func:`load_sources`.

    Returns
    -------
    dataset : Bunch
        As from :func:`load_sources`; each clip is its own group.
    """
    regions = _read_regions(labels)
    if not regions:
        raise ValueError(f"{labels} marks no region; label stretches of time, not points.")
    waveform, rate = load_audio(audio, sample_rate, track=track)
    duration = len(waveform) / rate
    for region in regions:
        if region.stop > duration + _SLACK_SECONDS:
            raise ValueError(
                f"{region.where}: the region ends at {region.stop} s, but {audio} lasts "
                f"{duration:.2f} s. Are these the labels of this recording, in seconds?"
            )
    stretches = _solo_stretches(regions, rate, len(waveform))
    names = [name for *_, name in stretches]
    for region in regions:
        if region.name not in names:
            raise ValueError(f"{region.where}: {region.name!r} is never alone; mark where it is.")
    clips = [waveform[start:stop].copy() for start, stop, _ in stretches]
    groups = [f"{name}/{start / rate:.3f}" for start, _, name in stretches]
    return unpacked(interleaved(clips, names, groups, [str(audio)] * len(clips), rate), return_X_y)
