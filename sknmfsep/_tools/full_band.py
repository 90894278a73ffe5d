"""Back from the model's rate to a file's, with the band above the model's shared out."""

from collections import deque

import numpy as np

from .._audio.recording import Recording
from .._audio.resampling import Resampler
from .._estimators.mask_model import MaskModel
from .._utils.arrays import Array, namespace, to_numpy
from .._utils.threads import parallel_map

# The band above the model's follows the masks above this share of the model's Nyquist frequency.
_TOP_BAND = 0.5


def top_shares(model: MaskModel, masks: Array, frames: Array, file_rate: int) -> np.ndarray:
    """Return each source's share of the energy in the top octave of each frame."""
    xp, front_end = namespace(masks), model.front_end
    frequencies = front_end.frequencies_[front_end.orders_ == 1]
    limit = min(min(file_rate, front_end.sample_rate) / 2, frequencies.max()) * _TOP_BAND
    rows = np.flatnonzero(frequencies >= limit)
    band = slice(rows[0], rows[-1] + 1)
    weights = frames[:, band] / (xp.max(frames[:, band], axis=1, keepdims=True) + 1e-30)
    shares = to_numpy(xp.sum(masks[..., band] * (weights * weights + 1e-6), axis=2)) + 1e-20
    return shares / shares.sum(axis=0)


class Assembler:
    """Brings the sources back to the file's rate, and shares out what that rate adds."""

    def __init__(self, model: MaskModel, reader: Recording) -> None:
        self._model, self._rate = model, reader.sample_rate
        rate, self._n_channels = model.front_end.sample_rate, reader.n_channels
        self._frames_a_sample = rate / self._rate / model.front_end.hop_lengths_[0]
        self._resamplers = [
            Resampler(rate, self._rate, reader.n_channels) for _ in range(model.n_outputs)
        ]
        self.originals: deque[np.ndarray] = deque()
        self._shares = np.zeros((model.n_outputs, 0), np.float32)
        self._first_frame = self._position = 0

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
        """Return each source's next samples; None ends the file."""
        if shares is not None:
            self._shares = np.concatenate([self._shares, shares], axis=1)
        outputs = parallel_map(
            lambda i: self._resamplers[i](None if sources is None else sources[:, i]),
            range(len(self._resamplers)),
        )
        rest = self._originals(None if sources is None else len(outputs[0]))
        # Resampling there and back can gain or lose a sample.
        outputs = [_resized(output, len(rest)) for output in outputs]
        if self._model.conserves and len(rest):
            rest = rest - outputs[0]
            for output in outputs[1:]:
                rest -= output
            self._share_out(rest, outputs)
        self._position += len(rest)
        return outputs

    def _share_out(self, rest: np.ndarray, outputs: list[np.ndarray]) -> None:
        if not self._shares.shape[1]:
            self._shares = np.full((len(outputs), 1), 1 / len(outputs), np.float32)
        centres = (self._first_frame + np.arange(self._shares.shape[1])) / self._frames_a_sample
        times = np.arange(self._position, self._position + len(rest), dtype=float)
        left = rest.copy()
        for output, shares in zip(outputs[:-1], self._shares):
            gains = np.interp(times, centres, shares).astype(np.float32)
            part = np.repeat(gains, self._n_channels).reshape(rest.shape) * rest
            output += part
            left -= part
        outputs[-1] += left
        used = max(int(np.searchsorted(centres, times[-1])) - 1, 0)
        self._shares, self._first_frame = self._shares[:, used:], self._first_frame + used


def _resized(audio: np.ndarray, length: int) -> np.ndarray:
    if len(audio) >= length:
        return np.ascontiguousarray(audio[:length])
    return np.pad(audio, ((0, length - len(audio)), (0, 0)))
