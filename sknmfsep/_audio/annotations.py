"""Labels in Praat TextGrids and in subtitles, whose text may be names or what was said."""

import html
import re
import warnings
from collections.abc import Iterator

from .regions import Region, plain_name

_TIER_OF_NAMES = re.compile(r"(speaker|talker|source|name|label|turn|voice)s?|who", re.IGNORECASE)
# Praat's own search for pauses writes the first.
_PAUSES = ("silent", "")
_MOST_NAMES, _MOST_WORDS = 12, 4


def _refuse_transcript(regions: list[Region], remedy: str) -> list[Region]:
    texts = {region.name for region in regions}
    sentences = [
        text for text in texts if len(text.split()) > _MOST_WORDS or text[-1:] in ("?", "!")
    ]
    if 2 * len(sentences) > len(texts) or len(texts) > max(_MOST_NAMES, len(regions) / 2):
        raise ValueError(
            f"{regions[0].where}: the text, such as {regions[0].name[:60]!r}, looks like a "
            f"transcript and not like names; {remedy}."
        )
    return regions


def _tiers(text: str, path: str) -> Iterator[tuple[str, list[Region]]]:
    """Yield the name and the marked intervals of each tier that has some."""
    from praatio.utilities.errors import PraatioException
    from praatio.utilities.textgrid_io import parseTextgridStr

    # praatio finds the header's fields by line number, and needs the last line's end.
    first, kind, *rest = filter(None, map(str.strip, text.split("\n")))
    try:
        if not text.rstrip().endswith(('"', "0")):  # the last text, or an empty tier's size
            raise ValueError("It is cut short.")
        for tier in parseTextgridStr("\n".join([first, kind, "", *rest, ""]))["tiers"]:
            where = f"{path}, tier {tier['name']!r} at"
            regions = [
                Region(float(start), float(stop), plain_name(label), f"{where} {start} s")
                for start, stop, label in (
                    tier["entries"] if tier["class"] == "IntervalTier" else ()
                )
                if label.strip() not in _PAUSES
            ]
            if regions:
                yield tier["name"].strip(), regions
    except (PraatioException, ValueError, IndexError, AttributeError) as error:
        raise ValueError(
            f"{path} is not a whole TextGrid; open it in Praat, and save it as a text file."
        ) from error


def textgrid_regions(text: str, path: str) -> list[Region]:
    """Return the regions of a TextGrid with a tier per source, or with names as its text."""
    tiers = list(_tiers(text, path))
    named = [regions for name, regions in tiers if _TIER_OF_NAMES.fullmatch(name)]
    if named or len(tiers) == 1:
        regions = [region for tier in named or [tiers[0][1]] for region in tier]
        return _refuse_transcript(regions, "give each source a tier of its own")
    for name, regions in tiers:
        if 1 < len(texts := {r.name for r in regions}) <= min(len(regions) / 2, _MOST_NAMES):
            warnings.warn(
                f"{path}: each tier is read as one source, though the text in {name!r} could be "
                f"names ({', '.join(sorted(texts))}). If it is, rename that tier to 'speaker'.",
                stacklevel=2,
            )
            break
    return [region._replace(name=name) for name, regions in tiers for region in regions]


def subtitle_regions(text: str, path: str) -> list[Region]:
    """Return the cues of SRT or WebVTT, named by their voice tag or else by their text."""
    from pysubs2 import SSAFile

    kind = "vtt" if text.lstrip().startswith("WEBVTT") else "srt"
    regions = []
    # Cue by cue, as pysubs2 would take a mistyped time or a note for the previous cue's text.
    for cue in re.finditer(r"^.*-->.*(?:\n(?!.*-->).*\S.*)*", text, re.MULTILINE):
        number = text.count("\n", 0, cue.start()) + 1
        where = f"{path}, line {number}"
        if len(events := SSAFile.from_string(cue[0], format_=kind)) != 1:
            raise ValueError(
                f"{where}: expected a start and an end such as 00:01:02.500 --> 00:01:04.000; "
                f"found {cue[0].splitlines()[0][:60]!r}."
            )
        voices = re.findall(r"<v(?:\.\S+)?\s+([^>]+)>", cue[0])
        regions += [
            Region(events[0].start / 1000, events[0].end / 1000, html.unescape(name), where)
            for name in voices or [events[0].plaintext]
        ]
    return _refuse_transcript(regions, "let each cue hold only the name of its source")
