"""Training clips from a folder with a subfolder for each source."""

import os
import re
import unicodedata
import warnings
from pathlib import Path
from typing import Any

from .._audio.packets import NotAudio
from .._audio.recording import Recording
from .._audio.validation import text_of
from .._utils.files import PathLike
from .._utils.parameters import check_rate
from .._utils.threads import parallel_map, threads
from ._bunch import interleaved, unpacked
from ._files import AudioFile

# A file with one of these names must be audio, and is reported if it cannot be read.
_EXTENSIONS = re.compile(
    r"\.(3gp|aac|ac3|aif[cf]?|amr|au|avi|caf|flac|flv|m2?ts|m4[abv]|mk[av]|mov|mp[234]|mpe?g|nist"
    r"|og[ag]|opus|rf64|sph|w64|wave?|web[am]|wm[av]|wv[12]?)",
    re.IGNORECASE,
)


def _is_audio(path: Path) -> bool:
    if _EXTENSIONS.fullmatch(path.suffix):
        return True
    if not path.is_file():
        return False
    try:
        with Recording(path) as recording:
            # Any bytes can hold a few false MP3 frames.
            return recording.flawless_so_far
    except NotAudio:
        return False
    except ValueError as error:
        warnings.warn(f"Passed over a file. {error}", stacklevel=2)
        return False


def _visible(name: str) -> bool:
    return not name.startswith(".") and name != "__MACOSX"


def _raise(error: OSError) -> None:
    raise error


def audio_files(folder: Path) -> list[Path]:
    """Return the audio and video files under a folder, at any depth."""
    found, seen = [], set()
    for root, folders, names in os.walk(folder, onerror=_raise, followlinks=True):
        seen.add(os.path.realpath(root))
        folders[:] = [
            name
            for name in sorted(folders)
            if _visible(name) and os.path.realpath(Path(root, name)) not in seen
        ]
        paths = [Path(root, name) for name in names if _visible(name)]
        found += [path for path in paths if _is_audio(path)]
    return sorted(found)


def load_sources(
    folder: PathLike,
    *,
    sample_rate: int | None = 16000,
    on_demand: bool = False,
    track: int | None = None,
    return_X_y: bool = False,
) -> Any:
    """Load clean clips from ``folder/<source>/``, at any depth and in any mix of formats and rates.

    Every file that decodes is used, whatever its name. Hidden files are passed over.

    Parameters
    ----------
    folder : str or path
        Holds one subfolder per source.
    sample_rate : int or None, default=16000
        The rate to resample to. None means the highest among the files, of which up to 20 per
        source are looked at.
    on_demand : bool, default=False
        Whether to leave the clips on disk. Estimators then read each when they need it, so that
        memory does not grow with the corpus; ``numpy.asarray(clip)`` reads one.
    track : int, default=None
        The audio track to read, counted from 1. None means each file's default track.
    return_X_y : bool, default=False
        Whether to return only ``(data, target)``.

    Returns
    -------
    dataset : Bunch
        ``data``, a list of mono clips with the sources interleaved; ``target``, their sources;
        ``groups``, each clip's speaker subfolder, or its file if it has none; ``paths``; and
        ``sample_rate``.
    """
    root = Path(folder)
    rate = None if sample_rate is None else check_rate(sample_rate)
    sources = sorted(path for path in root.iterdir() if path.is_dir() and _visible(path.name))
    if not sources:
        raise ValueError(f"{root} has no subfolders; put each source's recordings in one.")
    return unpacked(_load(sources, rate, on_demand, track), return_X_y)


def load_source(folder: Path, sample_rate: int, track: int | None) -> Any:
    """Load a folder of recordings on demand as one source; or, if it has only subfolders, those."""
    if any(path.parent == folder for path in audio_files(folder)):
        return _load([folder.absolute()], sample_rate, True, track)
    return load_sources(folder, sample_rate=sample_rate, on_demand=True, track=track)


def _own_rate(path: Path, track: int | None) -> int:
    with Recording(path, track) as recording:
        return recording.sample_rate


def _load(sources: list[Path], rate: int | None, on_demand: bool, track: int | None) -> Any:
    rates = []
    paths, labels, groups = [], [], []
    for source in sources:
        files = audio_files(source)
        if not files:
            raise ValueError(f"{source} holds no audio files; add some, or move the folder away.")
        # macOS stores accents as separate characters, which would make two labels of one name.
        name = unicodedata.normalize("NFC", text_of(os.fsencode(source.name)))
        paths += files
        rates += [] if rate else [_own_rate(path, track) for path in files[:: -(-len(files) // 20)]]
        labels += [name] * len(files)
        groups += [f"{name}/{path.relative_to(source).parts[0]}" for path in files]
    rate = rate or max(rates)
    clips: list[Any] = [AudioFile(path.absolute(), rate, track) for path in paths]
    if not on_demand:
        with threads():
            clips = parallel_map(AudioFile.read, clips)
    return interleaved(clips, labels, groups, list(map(str, paths)), rate)
