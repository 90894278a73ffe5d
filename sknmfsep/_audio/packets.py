"""Decoding one track packet by packet, so that a bad packet costs only its own audio."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from .._utils.files import FileBytes
from .headers import end_of_tags, mp3_frames

# These are frames end to end, with no clock. Each has the bytes of its largest frame.
_BARE = {"mp3": 1729, "aac": 6153, "ac3": 3840, "eac3": 8192, "amr": 64}
# FFmpeg gives up at damage in WavPack, and at an Ogg link with new settings. Both can start anew.
_RESTARTS = {"wv": b"wvpk", "ogg": b"OggS\0\2"}
_CHECKSUMMED = ("wavpack", "flac", "tta", "ape")
_MOST_FAILURES = 100


class NotAudio(ValueError):
    """The file is of another kind, as opposed to audio that cannot be read."""


class Decoded(NamedTuple):
    """A frame of audio, and its time in seconds on the file's clock if that is known."""

    frame: Any
    time: float | None


def open_container(
    data: FileBytes, part: slice = slice(None), format: str | None = None, **options: str
) -> Any:
    """Open a file's bytes. With no protocol allowed, a playlist cannot open anything else."""
    import av

    # PyAV reads tags in any encoding from version 19, and refuses this argument.
    lenient: Any = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
    options["protocol_whitelist"] = "none"
    return av.open(data.cursor(part), "r", format, options, **lenient)


class Track:
    """The frames of one audio stream, with what was seen of damage."""

    def __init__(
        self, data: FileBytes, container: Any, number: int, *, surveying: bool = False
    ) -> None:
        self._data, self._container, self._number = data, container, number
        self._surveying, self.bare = surveying, container.format.name in _BARE
        #: Whether the last packet was broken, and when it would have ended.
        self.broken_off, self.last_time = False, 0.0
        self._n_frames, self._losses = 0, list[float]()

    def _packets(self) -> Iterator[Any]:
        import av

        container, start, position, failures = self._container, 0, 0, 0
        while failures < _MOST_FAILURES:
            stream = container.streams.audio[self._number]
            if stream.codec_context.name in _CHECKSUMMED and not stream.codec_context.is_open:
                stream.codec_context.options = {"err_detect": "crccheck+explode"}
            try:
                for packet in container.demux(stream):
                    position, failures = max(start + (packet.pos or 0), position), 0
                    yield packet
                return
            except IndexError:  # PyAV's, at the end of a broadcast in which a stream appeared
                return
            except av.FFmpegError:
                self.broken_off, failures = True, failures + 1
            if marker := _RESTARTS.get(container.format.name):
                if (position := self._data.find(marker, position + 1)) < 0:
                    return
                with suppress(av.FFmpegError):
                    rest = open_container(self._data, slice(position, None), container.format.name)
                    if len(rest.streams.audio) > self._number:
                        container, start = rest, position

    def _decode(self, packet: Any) -> list[Any] | None:
        import av

        try:
            frames = packet.decode()
        except av.FFmpegError:
            frames = None
        if packet.size:
            self.broken_off = frames is None or packet.is_corrupt
        return frames

    def __iter__(self) -> Iterator[Decoded]:
        return self._counted() if self.bare else self._stamped()

    def _stamped(self) -> Iterator[Decoded]:
        for packet in self._packets():
            tick = float(packet.stream.time_base)
            if packet.pts is not None and not packet.is_corrupt:
                self.last_time = (packet.pts + (packet.duration or 0)) * tick
            for frame in self._decode(packet) or ():
                yield Decoded(frame, None if frame.pts is None else frame.pts * tick)

    def _counted(self) -> Iterator[Decoded]:
        """Time the frames by counting. Bytes that hold none stand for as many as would fit."""
        largest = _BARE[self._container.format.name]
        time = usual = lost = 0.0
        tags_end, longest, stretch, place = 0, 0, None, 0
        for packet in self._packets():
            size, position = packet.size, packet.pos or 0
            if size and self._container.format.name == "aac":
                skipped, place = self._skipped_before(bytes(packet), place)
                lost += skipped / (usual or size)
            elif size and (end := end_of_tags(self._data, position)) > position:
                tags_end = end
            if size and position < tags_end:
                continue
            frames = self._decode(packet)
            if frames is None or size > largest:
                lost += (size - (usual if frames else 0)) / (usual or size)
                self.broken_off = frames is None and any(bytes(packet))
            elif frames:
                usual += (size - usual) / min(self._n_frames + 1, 100)
            for frame in frames or ():
                longest = max(longest, frame.samples)
                if lost:
                    self._losses.append(lost)
                    stretch = stretch or (1.0 if self._surveying else self._stretch())
                    time += max(round(lost * stretch), 1) * longest / frame.sample_rate
                yield Decoded(frame, time)
                time, lost = time + frame.samples / frame.sample_rate, 0.0
                self._n_frames += 1

    def _skipped_before(self, content: bytes, place: int) -> tuple[int, int]:
        """Return the bytes that FFmpeg silently passed over in raw AAC, and the next place."""
        found = start = end_of_tags(self._data, place)
        if self._data[start : start + len(content)] != content:
            found = max(self._data.find(content, start), start)
        return found - start, found + len(content)

    def _stretch(self) -> float:
        """Return the factor that makes an MP3's losses add up to what its header says is gone."""
        if (claimed := mp3_frames(self._data)) is None:
            return 1.0
        with open_container(self._data) as container:
            survey = Track(self._data, container, 0, surveying=True)
            for _ in survey:
                pass
        missing, guess = claimed - survey._n_frames, sum(survey._losses)
        # Far more than was seen to be damaged means that the end is missing as well.
        return missing / guess if 0 < missing < 2 * guess + 50 else 1.0
