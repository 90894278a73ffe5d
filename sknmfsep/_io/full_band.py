"""Back from the model's rate to a file's, with the band above the model's shared out."""

from collections import deque

import numpy as np

from .._audio.resampling import Resampler
from .._stages.base import Stage
from .._utils.parameters import at_rate
from .._utils.threads import parallel_map


def treble_shares(sources: np.ndarray, stage: Stage) -> np.ndarray:
    """Return each source's share of the top octave, as (n_sources, n_steps, n_channels).

    The sources have the shape (n_sources, n_channels, n_samples).
    """
    step, size = treble_step(stage), sources.shape[2]
    # Fourth differences weigh the top octave 70 dB over the fundamentals of speech.
    treble = np.zeros((*sources.shape[:2], -(-size // step) * step), np.float32)
    treble[..., 2 : max(size - 2, 2)] = np.diff(sources, 4)
    steps = np.abs(treble, out=treble).reshape(*treble.shape[:2], -1, step)
    amounts = (steps @ np.ones(step, np.float32)).transpose(0, 2, 1) + np.float32(1e-30)
    return amounts / amounts.sum(axis=0)


def treble_step(stage: Stage) -> int:
    """Return about 16 ms or less, in samples that divide every block."""
    return next(n for n in range(at_rate(256, stage.sample_rate), 0, -1) if stage.grid % n == 0)


class Assembler:
    """Brings the sources back to the file's rate, and shares out what that rate adds."""

    def __init__(self, stage: Stage, file_rate: int, n_channels: int) -> None:
        self._conserves, self._n_channels = stage.conserves, n_channels
        self._step = treble_step(stage) * file_rate / stage.sample_rate
        self._resamplers = [
            Resampler(stage.sample_rate, file_rate, n_channels) for _ in range(stage.n_outputs)
        ]
        #: The file's blocks, which wait here for their sources.
        self.originals: deque[np.ndarray] = deque()
        self._shares = np.zeros((stage.n_outputs, 0, n_channels), np.float32)
        self._first_step = self._position = 0

    def _originals(self, count: int | None) -> np.ndarray:
        """Remove and return the next samples of the input: `count` or, for None, all."""
        parts = [np.zeros((0, self._n_channels), np.float32)]
        while self.originals and (count is None or sum(map(len, parts)) < count):
            parts.append(self.originals.popleft())
        joined = np.concatenate(parts)
        if count is not None and len(joined) > count:
            self.originals.appendleft(joined[count:])
        return joined[:count]

    def add(self, sources: np.ndarray | None, shares: np.ndarray | None = None) -> list[np.ndarray]:
        """Return each source's next samples as (n_samples, n_channels); None ends the file."""
        if shares is not None:
            self._shares = np.concatenate([self._shares, shares], axis=1)
        outputs = parallel_map(
            lambda i: self._resamplers[i](None if sources is None else sources[i].T),
            range(len(self._resamplers)),
        )
        rest = self._originals(None if sources is None else len(outputs[0]))
        # Resampling there and back can gain or lose a sample.
        outputs = [_resized(output, len(rest)) for output in outputs]
        if self._conserves and len(rest):
            rest = rest - outputs[0]
            for output in outputs[1:]:
                rest -= output
            self._share_out(rest, outputs)
        self._position += len(rest)
        return outputs

    def _share_out(self, rest: np.ndarray, outputs: list[np.ndarray]) -> None:
        if not self._shares.shape[1]:
            self._shares = np.full((len(outputs), 1, self._n_channels), 1 / len(outputs))
        centres = (self._first_step + 0.5 + np.arange(self._shares.shape[1])) * self._step
        times = np.arange(self._position, self._position + len(rest), dtype=float)

        def part(job: tuple[int, int]) -> np.ndarray:
            source, channel = job
            gains = np.interp(times, centres, self._shares[source, :, channel]).astype(np.float32)
            gains *= rest[:, channel]
            outputs[source][:, channel] += gains
            return gains

        jobs = list(np.ndindex(len(outputs) - 1, self._n_channels))
        for (_, channel), given in zip(jobs, parallel_map(part, jobs)):
            rest[:, channel] -= given
        outputs[-1] += rest
        used = max(int(np.searchsorted(centres, times[-1])) - 1, 0)
        self._shares, self._first_step = self._shares[:, used:], self._first_step + used


def _resized(audio: np.ndarray, length: int) -> np.ndarray:
    if len(audio) >= length:
        return np.ascontiguousarray(audio[:length])
    return np.pad(audio, ((0, length - len(audio)), (0, 0)))
