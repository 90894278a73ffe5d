"""Reading label files of every kind, and writing turns as RTTM or for Audacity."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath
from typing import TypeAlias

from .._utils.files import PathLike, read_text
from .annotations import subtitle_regions, textgrid_regions
from .label_tables import table_regions
from .regions import Region, plain_name, seconds_in

#: A start and an end in seconds, and a name.
Turn: TypeAlias = tuple[float, float, object]

_RTTM = re.compile(r"^[ \t]*(SPEAKER|SPKR-INFO)[ \t].*(<NA>|([ \t]+[\d.,]+){3}[ \t])", re.MULTILINE)
_OTHER_RTTM_LINE = re.compile(
    r";|#|(SPKR-INFO|SEGMENT|NOSCORE|NO_RT_METADATA|LEXEME|NON-LEX|NON-SPEECH|FILLER|EDIT|IP|SU|CB"
    r"|A/P)$"
)
_SUBTITLES = re.compile(r"\A\s*WEBVTT|^[ \t]*\d+:[\d:.,]+[ \t]*-->", re.MULTILINE)
_TEXTGRID = re.compile(r'\s*File type = "ooTextFile.*\n\s*\S')


def _word(name: object) -> str:
    return plain_name(str(name)).replace(" ", "_") or "_"


def rttm_text(turns: Iterable[Turn], recording_name: str) -> str:
    """Return turns as the SPEAKER lines of an RTTM file; whitespace in names becomes ``_``."""
    # Rounding the ends, and not the durations, keeps turns that touch from overlapping.
    return "".join(
        f"SPEAKER {_word(recording_name)} 1 {start:.3f} {round(stop, 3) - round(start, 3):.3f} "
        f"<NA> <NA> {_word(name)} <NA> <NA>\n"
        for start, stop, name in turns
    )


def audacity_text(turns: Iterable[Turn]) -> str:
    """Return turns as a label file that Audacity imports."""

    def cell(name: str) -> str:
        # The reader takes outer quotes for a spreadsheet's.
        return '"' + name.replace('"', '""') + '"' if name[:1] == name[-1:] == '"' else name

    return "".join(
        f"{start:.6f}\t{stop:.6f}\t{cell(plain_name(str(name)))}\n" for start, stop, name in turns
    )


def _rttm_regions(text: str, path: str, recording_name: str) -> list[Region]:
    recordings = defaultdict(list)
    for number, line in enumerate(text.split("\n"), start=1):
        fields, where = line.strip("\x1a").split(), f"{path}, line {number}"
        if not fields or _OTHER_RTTM_LINE.match(fields[0]):
            continue
        start, duration = map(seconds_in, fields[3:5]) if len(fields) > 7 else (None, None)
        if fields[0] != "SPEAKER" or start is None or duration is None:
            raise ValueError(
                f"{where}: expected SPEAKER, the recording, the channel, a start and a duration in "
                f"seconds, <NA> twice and a name, without spaces in names; found {line[:60]!r}."
            )
        # A name that was corrected by hand may have spaces.
        name = " ".join(field for field in fields[7 : max(len(fields) - 2, 8)] if field != "<NA>")
        recordings[_word(fields[1])].append(Region(start, start + duration, name, where, True))
    if len(recordings) <= 1:
        return next(iter(recordings.values()), [])
    wanted = _word(recording_name)
    matches = [key for key in recordings if key == wanted] or [
        key for key in recordings if wanted in (PurePosixPath(key).name, PurePosixPath(key).stem)
    ]
    if len(matches) != 1:
        listed = ", ".join(list(recordings)[:10]) + ", ..." * (len(recordings) > 10)
        raise ValueError(
            f"{path} covers several recordings ({listed}), and {wanted!r} does not pick out one. "
            "Name the audio file after its recording, or keep only that recording's lines."
        )
    return recordings[matches[0]]


def _checked(regions: Iterable[Region]) -> Iterator[Region]:
    """Pass over points, tidy the names, and refuse what must be a mistake."""
    spellings: dict[str, str] = {}
    for start, stop, text, where, automatic in regions:
        if start == stop:
            continue
        if not start < stop:
            raise ValueError(
                f"{where}: the region ends at {stop} s, before its start at {start} s."
            )
        if not (name := plain_name(text)):
            raise ValueError(f"{where}: the region has no label; name its source, or delete it.")
        if (first := spellings.setdefault(name.casefold(), name)) != name:
            raise ValueError(
                f"{where}: {name!r} differs from {first!r} only in case; spell one source one way."
            )
        yield Region(start, stop, name, where, automatic)


def read_regions(path: PathLike, recording_name: str) -> list[Region]:
    """Return the regions of a label file, whose content tells its format.

    `recording_name` is the audio file's stem, which chooses among the recordings of an RTTM file.
    """
    text = read_text(path).replace("\ufeff", "")
    found: Iterable[Region]
    if _TEXTGRID.match(text):
        found = textgrid_regions(text, str(path))
    elif _SUBTITLES.search(text):
        found = subtitle_regions(text, str(path))
    elif _RTTM.search(text):
        found = _rttm_regions(text, str(path), recording_name)
    else:
        found = table_regions(text, str(path))
    if not (regions := list(_checked(found))):
        raise ValueError(f"{path} marks no region; label stretches of time, not points.")
    return regions
