"""Decoding a file's bytes into blocks, with notes on what was missing or left out."""

from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import chain
from typing import Any

import numpy as np

from .._utils.files import FileBytes
from .._utils.parameters import check_rate
from .headers import big_endian_samples, claims_of, mp3_frames, sphere_coding
from .metadata import metadata_of
from .packets import NotAudio, Track, open_container
from .timeline import BLOCK, Converter, form_of, with_gaps
from .validation import check_samples

_LONGEST_FRAME = 4096
# Encoders' delays and containers' rounding move the two ends by less than this.
_SLACK_SECONDS = 0.1
# These have no header, so only the name tells them.
_BY_NAME = {".gsm": "gsm", ".g722": "g722"}


class Decoder:
    """Decodes one track, counted from 0. Its form is known once a block has been read."""

    def __init__(self, data: FileBytes, suffix: str, number: int | None) -> None:
        self._data, self._suffix, self._number = data, suffix.lower(), number
        self._claims, self._notes = claims_of(data), list[str]()
        self.gaps: list[tuple[float, float]] = []

    def report(self) -> str:
        """Return what the user should know of the last pass, or nothing."""
        notes = list(self._notes)
        if self.gaps:
            places = ", ".join(f"{start:.2f} to {stop:.2f} s" for start, stop in self.gaps[:5])
            others = f" and {len(self.gaps) - 5} more places" * (len(self.gaps) > 5)
            notes.append(f"Audio is missing or damaged at {places}{others}; it is now silence.")
        return " ".join(dict.fromkeys(notes))

    def blocks(self) -> Generator[np.ndarray, None, None]:
        """Make one pass over the audio."""
        self.gaps = []
        count = 0
        with closing(self._decoded()) as decoded:
            while (block := _next_in_a_thread(decoded)) is not None:
                check_samples(block, "it")
                count += len(block)
                yield block
        if self._claims.overruns and self._claims.seconds is not None:
            self._notes.append(
                f"It holds {count / self.sample_rate:.2f} s though its header claims "
                f"{self._claims.seconds:.2f} s; all of it was read."
            )

    def _open(self) -> Any:
        import av

        # FFmpeg would take compressed mu-law for plain mu-law.
        if "," in (coding := sphere_coding(self._data) or "") and not coding.startswith(
            "pcm,embedded-shorten"
        ):
            raise _unreadable(coding)
        if self._data[:4] == b"RIFX":  # FFmpeg would take it for little-endian
            part, format, rate, count = big_endian_samples(self._data)
            return open_container(
                self._data, part, format, sample_rate=str(rate), ch_layout=f"{count}C"
            )
        try:
            return open_container(self._data, ignore_length=str(int(self._claims.overruns)))
        except av.FFmpegError as error:
            if self._suffix in _BY_NAME:
                return open_container(self._data, format=_BY_NAME[self._suffix])
            if self._data[4:8] == b"ftyp" and self._data[8:12] not in (b"heic", b"avif"):
                raise ValueError(
                    "its index is missing, as when a recording was never closed or the file was "
                    "cut short. Copy it again, or repair it with a tool such as untrunc."
                ) from error
            raise NotAudio("its format is not known, or its header is damaged") from error

    def _choose(self, container: Any) -> int:
        """Return the track that was asked for, or else the default one."""
        streams = container.streams.audio
        if not streams:
            raise NotAudio("it has no audio track")
        names = [
            " ".join(filter(None, [str(n), *map(s.metadata.get, ("title", "language"))]))
            for n, s in enumerate(streams, start=1)
        ]
        if self._number is not None:
            if self._number >= len(streams):
                raise ValueError(f"it has no track {self._number + 1}, only {', '.join(names)}.")
            return self._number
        number = int(np.argmax([_is(stream, "default") for stream in streams]))
        if len(streams) > 1:
            used = names.pop(number)
            self._notes.append(
                f"Read audio track {used} and left out {', '.join(names)}; choose with --track "
                "or track=."
            )
        return number

    def _decoded(self) -> Generator[np.ndarray, None, None]:
        with self._open() as container:
            number = self._choose(container)
            stream = container.streams.audio[number]
            unreadable = _unreadable(sphere_coding(self._data) or _coding(stream))
            if stream.codec_context is None:
                raise unreadable
            self.comment = container.metadata.get("comment", "")
            self.seconds = (container.duration or 0) / 1e6
            track = Track(self._data, container, number)
            origin = 0.0 if track.bare else _origin(container, stream)
            frames = with_gaps(track, origin)
            if (first := next(frames, None)) is None:
                if track.broken_off or sphere_coding(self._data) not in (None, "pcm"):
                    raise unreadable
                return
            self.sample_rate: int = check_rate(first[1].sample_rate, "its sample rate")
            self.n_channels: int = first[1].layout.nb_channels
            self.metadata = metadata_of(container, stream, first[1].layout)
            claimed = self._claimed(container, stream, origin)
            # The last blocks wait, as their end may turn out to be the encoder's padding.
            held, count = np.zeros((0, self.n_channels), np.float32), 0
            for block in self._placed(first[1], chain([first], frames)):
                count += len(block)
                if len(block) < _LONGEST_FRAME:
                    block = np.concatenate([held, block])
                else:
                    yield held
                held = block
            excess = count - round((claimed or 0) * self.sample_rate)
            padded = "mp4" in container.format.name or container.format.name == "mp3"
            padded = padded and claimed and 0 < excess <= _LONGEST_FRAME
            yield held[: len(held) - excess] if padded else held
            yield from self._ending(track, count / self.sample_rate, claimed, origin)

    def _silence(self, start: float, seconds: float, n_channels: int) -> Iterator[np.ndarray]:
        if start or seconds > _SLACK_SECONDS:
            self.gaps.append((start, start + seconds))
        for left in range(round(seconds * self.sample_rate), 0, -BLOCK):
            yield np.zeros((min(left, BLOCK), n_channels), np.float32)

    def _placed(self, first: Any, frames: Iterator[tuple[float, Any]]) -> Iterator[np.ndarray]:
        convert, time = Converter(first, first), 0.0
        for gap, frame in frames:
            if gap or form_of(frame) != convert.form:
                yield from convert(None)
                convert = Converter(frame, first)
            if gap:
                yield from self._silence(time, gap, first.layout.nb_channels)
            time += gap + frame.samples / frame.sample_rate
            yield from convert(frame)
        yield from convert(None)

    def _claimed(self, container: Any, stream: Any, start: float) -> float | None:
        """Return the duration that the header gives, where that is no estimate."""
        name = container.format.name
        if name == "matroska,webm" and len(container.streams) == 1 and container.duration:
            return container.duration / 1e6 - start
        stated = name in ("flac", "wv", "aiff", "nistsphere", "avi") or "mp4" in name
        stated = stated or (name == "ogg" and bool(self._claims.whole))
        if stream.duration and (stated or (name == "mp3" and mp3_frames(self._data))):
            begins = 0 if name in ("mp3", "flac", "ogg") else _seconds(stream, stream.start_time)
            return _seconds(stream, stream.duration) + max(begins - start, 0)
        return self._claims.seconds

    def _ending(
        self, track: Track, seconds: float, claimed: float | None, start: float
    ) -> Iterator[np.ndarray]:
        """Fill up a whole file whose last audio is damaged, or note that one was cut short."""
        short = claimed is not None and claimed - seconds > _SLACK_SECONDS
        whole = self._claims.whole or (claimed and track.last_time - start > claimed - 0.01)
        cut = track.broken_off or self._claims.whole is False
        if claimed and short and whole and claimed - seconds < max(seconds, 10):
            yield from self._silence(seconds, claimed - seconds, self.n_channels)
        elif short or (cut and (claimed is None or claimed - seconds > 0.01)):
            expected = f", though its header claims {claimed:.2f} s" if claimed else ""
            self._notes.append(f"It ends early, at {seconds:.2f} s{expected}.")


def _next_in_a_thread(blocks: Iterator[np.ndarray]) -> np.ndarray | None:
    """Return the next block that has samples.

    In the main thread, a Ctrl-C during FFmpeg's call to read would be lost, and pass for damage.
    """
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(next, filter(len, blocks), None).result()


def _unreadable(coding: str) -> ValueError:
    return ValueError(
        f"its coding, {coding}, cannot be decoded, or none of it is intact. Convert it to WAV with "
        "the program that wrote it (sph2pipe for SPHERE)."
    )


def _is(stream: Any, role: str) -> bool:
    return bool(stream.disposition & type(stream.disposition)[role])


def _coding(stream: Any) -> str:
    return "an unknown one" if stream.codec_context is None else stream.codec_context.name


def _seconds(stream: Any, ticks: int | None) -> float:
    return float((ticks or 0) * stream.time_base)


def _origin(container: Any, stream: Any) -> float:
    """Return the latest time on the file's clock at which the recording can start."""
    name, own = container.format.name, _seconds(stream, stream.start_time)
    others = [
        _seconds(other, other.start_time)
        for other in (*container.streams.video, *container.streams.audio)
        if other.index != stream.index and other.start_time is not None
        if not _is(other, "attached_pic")
    ]
    if name == "asf":  # its first frame is stamped late by the encoder's delay
        return min(others, default=own + 1)
    # A broadcast's clock starts anywhere. Other clocks start at zero, unless much was cut off.
    if not others and name not in ("mpeg", "mpegts") and _SLACK_SECONDS < own < 10:
        return 0.0
    return min([own, *others])
