"""Marking outputs, so that a second run knows which recordings still need separating."""

import glob
import hashlib
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .._stages.base import Stage
from .._utils.arrays import is_array, to_numpy
from ..datasets._folders import audio_files
from ..frontends._analyser import Analyser

_TAG = "Separated by sknmfsep:"


def model_digest(separator: Any, *options: object) -> str:
    """Return text that two separators share only if they give the same output."""

    def content(value: Any) -> bytes:
        value = value.state() if isinstance(value, Stage) else value
        if isinstance(value, dict | list | tuple):
            return b"".join(map(content, value.values() if isinstance(value, dict) else value))
        if is_array(value):
            return to_numpy(value).tobytes()
        return (value.signature() if isinstance(value, Analyser) else repr(value)).encode()

    return hashlib.sha256(content([separator.model_, separator.output_names_, options])).hexdigest()


def output_tag(model: str, recording: Any = None) -> str:
    """Return the comment that marks an output, from a model's digest and what it separated."""
    return f"{_TAG} model {model[:20]}, audio {recording.digest()[:20] if recording else ''}"


def tag_of(path: Path) -> str:
    """Return the comment of a file that we wrote, or nothing for any other."""
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        found = re.search(rf"{_TAG} model \w*, audio \w+".encode(), file.read(4096))
    return found[0].decode() if found else ""


def expand(given: Sequence[Path], model: str) -> tuple[list[Path], list[Path]]:
    """Return the recordings in files, folders and patterns, and our own outputs among them.

    Outputs of another model count as recordings where nothing else is named, for a second pass.
    """
    found: list[Path] = []
    for path in given:
        pattern = [] if os.path.lexists(path) else sorted(glob.glob(str(path), recursive=True))
        for match in [Path(name) for name in pattern] or [path]:
            inside = audio_files(match) if match.is_dir() else [match]
            if not inside and not pattern:
                raise ValueError(f"{match} holds no audio files.")
            found += inside
    tags = {path: tag_of(path) for path in found}
    if found == list(given) and all(
        t and not t.startswith(output_tag(model)) for t in tags.values()
    ):
        return list(tags), []
    return [path for path in tags if not tags[path]], [path for path in tags if tags[path]]


def is_done(recording: Any, outputs: Sequence[Path], model: str) -> bool:
    """Tell whether a recording's outputs came from this model and this audio."""
    tags = set(map(tag_of, outputs))
    return min(tags).startswith(output_tag(model)) and tags == {output_tag(model, recording)}
