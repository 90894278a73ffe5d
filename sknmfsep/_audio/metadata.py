"""What an editor needs to find in an output as it was in the input."""

from typing import Any, NamedTuple

# FFmpeg's names for the loudspeakers, in the order of their bits in a WAV channel mask.
_SPEAKERS = "FL FR FC LFE BL BR FLC FRC BC SL SR TC TFL TFC TFR TBL TBC TBR"
_BITS = {name: 1 << place for place, name in enumerate(_SPEAKERS.split())}
_LONGEST_TITLE = 500


class Metadata(NamedTuple):
    """A recording's channel layout, place in time and title."""

    #: The channels' loudspeakers as a WAV channel mask, or 0 if they have none.
    channel_mask: int = 0
    #: The first sample's time, in samples since midnight, as in Broadcast WAV.
    time_reference: int | None = None
    title: str = ""


def metadata_of(container: Any, stream: Any, layout: Any) -> Metadata:
    """Return the metadata of an open file's audio stream."""
    kind = container.format.name
    tags = (stream if kind == "ogg" else container).metadata
    tags = {key.lower(): value for key, value in tags.items()}
    bits = [_BITS.get(channel.name, 0) for channel in layout.channels]
    # A mask can only say which loudspeakers there are, and not another order.
    mask = sum(bits) if all(bits) and bits == sorted(set(bits)) else 0
    # A lossy copy inherits the tag, but often not the rate that it counts in.
    time = tags.get("time_reference", "") if kind in ("wav", "flac", "wv") else ""
    title = tags.get("title", "")[:_LONGEST_TITLE].encode(errors="replace").decode()
    return Metadata(mask, int(time) if time.isdecimal() and len(time) < 20 else None, title)
