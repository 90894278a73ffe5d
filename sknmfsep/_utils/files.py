"""Writing files whole or not at all, and keeping users' text harmless in names and tables."""

import csv
import os
import re
import secrets
import tempfile
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

PathLike: TypeAlias = str | os.PathLike[str]

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


class FileBytes:
    """An open file's bytes, by slice. A memory map would count them as the process's memory."""

    def __init__(self, file: Any) -> None:
        self._file, self._size = file, file.seek(0, os.SEEK_END)

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, part: slice) -> bytes:
        start, stop, _ = part.indices(self._size)
        self._file.seek(start)
        return self._file.read(max(stop - start, 0))

    def find(self, marker: bytes, start: int) -> int:
        """Return the first place of a marker from `start` on, or -1."""
        for first in range(start, self._size, 2**20):
            if (place := self[first : first + 2**20 + len(marker)].find(marker)) >= 0:
                return first + place
        return -1

    def cursor(self, part: slice = slice(None)) -> "_Cursor":
        """Return a part as a file of its own, which has no name to guess a format from."""
        return _Cursor(self, *part.indices(self._size)[:2])


class _Cursor:
    def __init__(self, data: FileBytes, start: int, stop: int) -> None:
        self._data, self._start, self._size, self._position = data, start, stop - start, 0

    def tell(self) -> int:
        return self._position

    def read(self, size: int = -1) -> bytes:
        stop = self._size if size < 0 else min(self._position + size, self._size)
        chunk = self._data[self._start + self._position : self._start + stop]
        self._position += len(chunk)
        return chunk

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = max(offset + (0, self._position, self._size)[whence], 0)
        return self._position


def refuse_unwritable(paths: Iterable[Path]) -> None:
    """Find out before the work whether its outputs could be written."""
    for path in paths:
        folder = next(parent for parent in path.absolute().parents if os.path.lexists(parent))
        try:
            tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            raise OSError(f"{path} cannot be written in {folder}: {error.strerror}.") from None


def refuse_overwriting(
    outputs: Iterable[Path], *, overwrite: bool, inputs: Iterable[PathLike] = ()
) -> None:
    """Refuse outputs that are inputs, folders or, unless allowed, existing files."""
    sources = [Path(path) for path in inputs if os.path.exists(path)]
    for path in outputs:
        if path.exists() and any(path.samefile(source) for source in sources):
            raise ValueError(f"{path} is an input, and is never overwritten; write elsewhere.")
        if path.is_dir():
            raise IsADirectoryError(f"{path} is a folder; give another name or place.")
        if not overwrite and os.path.lexists(path):
            raise FileExistsError(f"{path} exists; pass overwrite=True or --force to replace it.")


def refuse_collisions(paths: Sequence[Path], owners: Sequence[str]) -> None:
    """Refuse outputs whose names match on a file system that ignores case, or are too long."""
    seen: dict[str, str] = {}
    for path, owner in zip(paths, owners):
        key = unicodedata.normalize("NFC", os.path.realpath(path)).casefold()
        if key in seen:
            raise ValueError(
                f"{seen[key]} and {owner} would both be written to {path}; rename one."
            )
        if len(bytes(Path(path.name))) > 255:
            raise ValueError(f"The output name {path.name} is too long; shorten the input's name.")
        seen[key] = owner


@contextmanager
def atomic(*paths: Path, overwrite: bool = True) -> Iterator[list[Path]]:
    """Yield temporary paths, which take the final names only once all are on disk."""
    temporaries = [path.with_name(f".sknmfsep-{secrets.token_hex(8)}.part") for path in paths]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
    try:
        yield temporaries
        for temporary in temporaries:
            with temporary.open("r+b") as file:
                os.fsync(file.fileno())
        # A long job leaves time for a file to appear under a final name.
        refuse_overwriting(paths, overwrite=overwrite)
        for temporary, path in zip(temporaries, paths):
            temporary.replace(path)
    finally:
        for temporary in temporaries:
            temporary.unlink(missing_ok=True)


def write_text(path: PathLike, text: str) -> None:
    """Write UTF-8 text atomically."""
    with atomic(Path(path)) as (temporary,):
        temporary.write_text(text, encoding="utf-8", errors="replace")


def safe_name(label: object) -> str:
    """Return a label as part of a file name that is valid everywhere and names no other folder."""
    name = re.sub(r'[\x00-\x1f\x7f/\\:*?"<>|]', "_", str(label)).strip(" .")
    return name.encode(errors="replace")[:100].decode(errors="ignore") or "_"


def write_csv(path: PathLike, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Write a table atomically; text that a spreadsheet would run gets an apostrophe.

    Without the byte-order mark, Excel would not read the names as UTF-8.
    """

    def cell(value: Any) -> Any:
        if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS):
            return f"'{value}"
        return "" if value != value else value

    with (
        atomic(Path(path)) as (temporary,),
        temporary.open("w", newline="", encoding="utf-8-sig", errors="replace") as file,
    ):
        csv.writer(file).writerows([cell(value) for value in row] for row in [header, *rows])


def read_text(path: PathLike, errors: str = "strict") -> str:
    """Read UTF-8 or UTF-16 text, with or without a byte-order mark and with any line ends."""
    from charset_normalizer import from_bytes

    data = Path(path).read_bytes()
    # Code pages are not guessed, as a few names cannot tell them apart.
    wide = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]
    many_zeros = data.count(0) > max(len(data) // 50, 1)
    match = from_bytes(data, cp_isolation=wide, threshold=1).best() if many_zeros else None
    try:
        return re.sub(r"\r\n?", "\n", data.decode(match.encoding if match else "utf-8-sig", errors))
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise ValueError(
            f"{path}, line {line}: this is not UTF-8 text; save it as UTF-8."
        ) from None
