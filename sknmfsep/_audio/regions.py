"""A labelled stretch of time, as every kind of label file gives it."""

import re
import unicodedata
from typing import NamedTuple

#: A number of seconds, as people and spreadsheets write it.
TIME = r'"?\s*(-?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?)\s*"?'


class Region(NamedTuple):
    """Times in seconds, the source's name, and the place in the file for messages."""

    start: float
    stop: float
    name: str
    where: str
    #: Whether a program may have found it, so that its source may be spurious.
    automatic: bool = False


def seconds_in(text: str) -> float | None:
    """Return the number that a cell holds, or None if it holds anything else."""
    match = re.fullmatch(TIME, text.strip())
    return float(match[1].replace(",", ".")) if match else None


def plain_name(text: str) -> str:
    """Return a name without stray spaces, and with its accents in one form."""
    return unicodedata.normalize("NFC", " ".join(text.split()))
