"""Training clips from a folder with a subfolder for each source."""

import os
import re
import unicodedata
from pathlib import Path
from typing import Any

from .._runtime.files import PathLike
from .._runtime.parameters import check_integer
from .._runtime.threads import parallel_map, threads
from ._audio import AudioFile
from ._bunch import interleaved, unpacked

_EXTENSIONS = re.compile(
    r"\.(3gp|aac|ac3|aif[cf]?|amr|au|caf|flac|m4[ab]|mk[av]|mov|mp[234]|nist|og[ag]|opus|rf64|sph"
    r"|w64|wave?|web[am]|wma|wv)",
    re.IGNORECASE,
)


def _visible(name: str) -> bool:
    return not name.startswith(".") and name != "__MACOSX"


def _raise(error: OSError) -> None:
    raise error


def _audio_files(folder: Path) -> list[Path]:
    found, seen = [], set()
    for root, folders, names in os.walk(folder, onerror=_raise, followlinks=True):
        seen.add(os.path.realpath(root))
        folders[:] = [
            name
            for name in sorted(folders)
            if _visible(name) and os.path.realpath(Path(root, name)) not in seen
        ]
        paths = [Path(root, name) for name in names if _visible(name)]
        found += [path for path in paths if _EXTENSIONS.fullmatch(path.suffix)]
    return sorted(found)


def load_sources(
    folder: PathLike,
    *,
    sample_rate: int = 16000,
    on_demand: bool = False,
    return_X_y: bool = False,
) -> Any:
    """Load clean clips from ``folder/<source>/``, at any depth and in any mix of formats and rates.

    Hidden files, and those without an audio or video extension, are passed over.

    Parameters
    ----------
    folder : str or path
        Holds one subfolder a source.
    sample_rate : int, default=16000
        The rate to resample to.
    on_demand : bool, default=False
        Whether to leave the clips on disk. Estimators then read each when they need it, so that
        memory does not grow with the corpus; ``numpy.asarray(clip)`` reads one.
    return_X_y : bool, default=False
        Whether to return only ``(data, target)``.

    Returns
    -------
    dataset : Bunch
        ``data``, a list of mono clips with the sources interleaved; ``target``, their sources;
        ``groups``, each clip's speaker subfolder, or its file if it has none; ``paths``; and
        ``sample_rate``.
    """
    root, rate = Path(folder), check_integer(sample_rate, "sample_rate")
    sources = sorted(path for path in root.iterdir() if path.is_dir() and _visible(path.name))
    if not sources:
        raise ValueError(f"{root} has no subfolders; put each source's recordings in one.")
    paths, labels, groups = [], [], []
    for source in sources:
        files = _audio_files(source)
        if not files:
            raise ValueError(f"{source} holds no audio files; add some, or move the folder away.")
        # macOS stores accents as separate characters, which would make two labels of one name.
        name = unicodedata.normalize("NFC", source.name)
        paths += files
        labels += [name] * len(files)
        groups += [f"{name}/{path.relative_to(source).parts[0]}" for path in files]
    clips: list[Any] = [AudioFile(path.absolute(), rate) for path in paths]
    if not on_demand:
        with threads():
            clips = parallel_map(AudioFile.read, clips)
    return unpacked(interleaved(clips, labels, groups, list(map(str, paths)), rate), return_X_y)
