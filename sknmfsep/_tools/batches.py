"""Which of many named recordings still need separating."""

import glob
import os
from collections.abc import Sequence
from pathlib import Path

from .._audio.recording import Recording
from ..datasets._folders import audio_files
from .files import output_tag, tag_of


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


def is_done(path: Path, track: int | None, outputs: Sequence[Path], model: str) -> bool:
    """Tell whether a recording's outputs came from this model and this audio."""
    tags = set(map(tag_of, outputs))
    if not path.is_file() or len(tags) > 1 or not min(tags).startswith(output_tag(model)):
        return False
    with Recording(path, track) as recording:
        return tags == {output_tag(model, recording)}
