"""Writing a recording's tracks together: whole or not at all, and never clipped."""

import math
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from .._utils.files import PathLike, atomic
from .._utils.threads import parallel_map
from .encoders import FlacEncoder, Form, WavEncoder
from .metadata import Metadata

_BLOCK = 2**19


class Format(NamedTuple):
    """A kind of output file. Samples of 32 bits are floats, and the others integers."""

    suffix: str
    bits: int
    encoder: type[WavEncoder] | type[FlacEncoder]


FORMATS = {
    "float": Format(".wav", 32, WavEncoder),
    "wav16": Format(".wav", 16, WavEncoder),
    "wav24": Format(".wav", 24, WavEncoder),
    "flac": Format(".flac", 24, FlacEncoder),
    "flac16": Format(".flac", 16, FlacEncoder),
}


class Original(Protocol):
    """What tracks take over from their recording."""

    @property
    def sample_rate(self) -> int: ...
    @property
    def n_channels(self) -> int: ...
    @property
    def metadata(self) -> Metadata: ...


class _Mono(NamedTuple):
    sample_rate: int
    n_channels: int = 1
    metadata: Metadata = Metadata()


class _Spool:
    """Holds a track's floats on disk, until the peak of all tracks is known."""

    def __init__(self, file: Any, form: Form) -> None:
        self._file, self._form, self._scale = file, form, 2 ** (form.bits - 1)
        self._lowest = self._highest = 0.0

    def write(self, block: np.ndarray) -> None:
        self._lowest = float(block.min(initial=self._lowest))
        self._highest = float(block.max(initial=self._highest))
        self._file.write(np.ascontiguousarray(block, np.float32))

    def excess(self) -> float:
        """Return the factor by which the track is too loud for its integers, or else 1."""
        lowest, highest = self._lowest * self._scale, self._highest * self._scale
        fits = round(lowest) >= -self._scale and round(highest) < self._scale
        return 1.0 if fits else max(-lowest / self._scale, highest / (self._scale - 1))

    def drain(self, encoder: WavEncoder | FlacEncoder, gain: float) -> None:
        n_channels = self._form.n_channels
        self._file.seek(0)
        while data := self._file.read(_BLOCK // n_channels * n_channels * 4):
            samples = np.frombuffer(data, np.float32) * np.float64(gain * self._scale)
            encoder.write(np.rint(samples).astype("<i4").reshape(-1, n_channels))
        self._file.close()


@contextmanager
def _spool(folder: Path, form: Form) -> Iterator[_Spool]:
    # The system's temporary folder is often small, or held in memory.
    with tempfile.TemporaryFile(dir=folder) as file:
        yield _Spool(file, form)


class TrackWriters:
    """Writes one file per track; the files appear together when the `with` block ends.

    `n_channels=None` means the recording's. If an integer format would clip, all tracks are
    lowered by one gain, with a warning. The comment stands in the first 4096 bytes of each file.
    """

    def __init__(
        self,
        paths: Sequence[PathLike],
        recording: Original,
        format: str = "float",
        n_channels: int | None = None,
        comment: str = "",
        overwrite: bool = False,
    ) -> None:
        if format not in FORMATS:
            raise ValueError(f"format must be one of {', '.join(FORMATS)}; got {format!r}.")
        self._paths, self._overwrite = [Path(path) for path in paths], overwrite
        self._format, self._count = FORMATS[format], 0
        n_channels, metadata = n_channels or recording.n_channels, recording.metadata
        if n_channels != recording.n_channels:
            metadata = metadata._replace(channel_mask=0)
        self._form = Form(recording.sample_rate, n_channels, self._format.bits, metadata, comment)
        self._format.encoder.check(self._form)

    @property
    def seconds(self) -> float:
        """How much has been written."""
        return self._count / self._form.sample_rate

    def write(self, blocks: Sequence[np.ndarray]) -> None:
        """Append to each track its block of shape (n_samples, n_channels)."""
        shape = len(blocks[0]), self._form.n_channels
        if (shapes := [block.shape for block in blocks]) != [shape] * len(self._paths):
            raise ValueError(f"Expected {len(self._paths)} blocks of shape {shape}; got {shapes}.")
        with self._errors():
            parallel_map(lambda pair: pair[0].write(pair[1]), zip(self._sinks, blocks))
        self._count += shape[0]

    def __enter__(self) -> Self:
        self._stack = ExitStack()
        self._stack.enter_context(self._writing())
        return self

    def __exit__(self, *exception: Any) -> None:
        self._stack.__exit__(*exception)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno is None:  # one of ours, which says all
                raise
            raise OSError(
                f"{self._names()} could not be written: {error.strerror}. Is the disk full, or "
                "the folder read-only?"
            ) from error

    def _names(self) -> str:
        return ", ".join(map(str, self._paths))

    @contextmanager
    def _writing(self) -> Iterator[None]:
        stack, spools = ExitStack(), list[_Spool]()
        try:
            with self._errors():
                encoders = [
                    stack.enter_context(closing(self._format.encoder(path, self._form)))
                    for path in stack.enter_context(atomic(*self._paths, overwrite=self._overwrite))
                ]
                for path in self._paths if self._form.bits < 32 else ():
                    spools.append(stack.enter_context(_spool(path.parent, self._form)))
            self._sinks: Sequence[Any] = spools or encoders
            yield
            excess = max((spool.excess() for spool in spools), default=1.0)
            with self._errors():
                parallel_map(lambda pair: pair[0].drain(pair[1], 1 / excess), zip(spools, encoders))
                parallel_map(lambda encoder: encoder.finish(), encoders)
                stack.close()
        except BaseException as error:
            # Closing on a full disk fails again, which must not hide the first error.
            with suppress(OSError):
                stack.__exit__(type(error), error, error.__traceback__)
            raise
        if excess > 1:
            warnings.warn(
                f"{self._names()}: lowered by {20 * math.log10(excess):.3g} dB, as "
                f"{self._form.bits}-bit samples would clip. The float format keeps the level.",
                stacklevel=2,
            )


def write_wav(path: PathLike, audio: np.ndarray, sample_rate: int) -> None:
    """Write one mono clip atomically."""
    with TrackWriters([path], _Mono(sample_rate), overwrite=True) as writers:
        writers.write([audio[:, None]])
