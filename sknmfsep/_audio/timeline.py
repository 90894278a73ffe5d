"""Laying decoded frames on the recording's timeline, in one rate and channel count."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np

from .packets import Decoded
from .resampling import Resampler

BLOCK = 2**16
# Timestamps jitter and drift. A gap is a jump that lasts over several frames, or a long lag.
_JUMP_SECONDS, _LAG_SECONDS, _WITNESSES = 0.008, 0.1, 8
# A clock that goes back, or forward by this much, was restarted or is damaged.
_REWIND_SECONDS, LONGEST_GAP_SECONDS = 0.5, 3600


def with_gaps(decoded: Iterable[Decoded], origin: float) -> Iterator[tuple[float, Any]]:
    """Yield each frame after the seconds of silence that must go before it.

    The recording starts at `origin`, or with the first frame if that is earlier.
    """
    # Each frame waits with how far its timestamp leads the audio before it.
    waiting: deque[tuple[Any, float]] = deque()
    heard, jump, drift, lead = 0.0, _JUMP_SECONDS, 0.0, origin
    for item in chain(decoded, [None]):
        if item is not None:
            lead = lead if item.time is None else item.time - heard
            origin = origin if heard else min(origin, lead)
            waiting.append((item.frame, lead))
            seconds = item.frame.samples / item.frame.sample_rate
            heard, jump = heard + seconds, max(jump, min(0.55 * seconds, _LAG_SECONDS / 4))
        while len(waiting) > (0 if item is None else _WITNESSES):
            lag, gap = waiting[0][1] - origin, 0.0
            if lag > (least := min(max(drift, 0) + jump, _LAG_SECONDS)):
                lag = min(ahead for _, ahead in waiting) - origin
                if lag > least:
                    gap = lag - drift * (abs(drift) < jump)
                    origin, lag = origin + gap, lag - gap
            elif lag < -_REWIND_SECONDS:
                if max(ahead for _, ahead in waiting) < origin - _REWIND_SECONDS:
                    origin += lag
                lag = 0.0
            drift += (lag - drift) / 4
            yield gap if gap <= LONGEST_GAP_SECONDS else 0.0, waiting.popleft()[0]


def form_of(frame: Any) -> tuple[str, str, int]:
    """Return a frame's sample format, channel layout and rate."""
    return frame.format.name, frame.layout.name, frame.sample_rate


class Converter:
    """Turns a run of frames of one form into float32 blocks in the recording's form."""

    def __init__(self, frame: Any, first: Any) -> None:
        import av

        self.form, self._n_channels = form_of(frame), first.layout.nb_channels
        counts = frame.layout.nb_channels, self._n_channels
        # FFmpeg would change the level by 3 dB on the way to or from mono.
        layout = first.layout.name if min(counts) > 1 and counts[0] != counts[1] else None
        self._to_float = av.AudioResampler("flt", layout, frame_size=BLOCK)
        self._resample = Resampler(frame.sample_rate, first.sample_rate, self._n_channels)

    def __call__(self, frame: Any) -> Iterator[np.ndarray]:
        """Yield the blocks that are ready after a frame; None ends the run."""
        if frame is not None:
            frame.pts = None
        for converted in self._to_float.resample(frame):
            block = converted.to_ndarray().reshape(converted.samples, -1)
            if block.shape[1] != self._n_channels:
                block = block.mean(axis=1, keepdims=True).repeat(self._n_channels, axis=1)
            yield self._resample(block)
        if frame is None:
            yield self._resample(None)
