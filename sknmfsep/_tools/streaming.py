"""Separating live audio."""

from typing import Any

import numpy as np

from .._audio.validation import as_float, check_samples
from .._estimators.blocks import apply_masks
from .._estimators.composition import sole_separator
from .._utils.arrays import to_numpy, window
from .._utils.threads import threads
from ..frontends._levels import count_frames, stacking_reach


class StreamingSeparator:
    """Separate mono audio as it arrives, in blocks of any size.

    The outputs, joined, equal the model's ``transform`` of the whole signal, however it was cut.
    A model that reads later frames is refused: one with ``context``, ``continuity``, free atoms or
    a top-down pyramid, or a discriminative one without ``causal=True``.

    Parameters
    ----------
    model : estimator
        A fitted separator, alone or behind a front end, or a search over one.

    Attributes
    ----------
    latency : int
        The most samples by which the output trails the input.
    latency_seconds : float
        The same in seconds.
    sample_rate : int
        The rate that the blocks must have.
    sources : list
        The name of each output row.

    Examples
    --------
    >>> import numpy as np
    >>> from sknmfsep import StreamingSeparator, SupervisedNMFSeparator
    >>> from sknmfsep.datasets import load_demo_speech
    >>> clips, labels = load_demo_speech(return_X_y=True)
    >>> stream = StreamingSeparator(SupervisedNMFSeparator(16).fit(clips, labels))
    >>> blocks = [stream.process(block) for block in np.split(clips[0] + clips[1], 250)]
    >>> np.hstack([*blocks, stream.flush()]).shape, stream.latency
    ((2, 64000), 1023)
    """

    def __init__(self, model: Any) -> None:
        separator = sole_separator(model, "StreamingSeparator")
        self._model = separator.mask_model()
        self.sample_rate, self.sources = separator.sample_rate_, separator.output_names_
        front_end = self._model.front_end
        self._hop, self._grid = front_end.hop_lengths_[0], front_end.hop_lengths_[-1]
        # A frame needs `_sight` samples after its centre, and acts on `_spread` before it.
        self._spread = front_end.reach_
        self._sight = self._spread + stacking_reach(front_end.hop_lengths_) * self._hop
        # A costly analysis is mostly margins, so it waits for several frames.
        self._stride = max(self._sight // self._hop // 2, 1) if front_end.costly else 1
        self.latency = self._sight + self._spread - 1 + (self._stride - 1) * self._hop
        self.latency_seconds = self.latency / self.sample_rate
        self.reset()

    def reset(self) -> None:
        """Forget the signal so far."""
        self._mask_frames = self._model.stream()
        self._audio = np.zeros(0, np.float32)
        self._masks = np.zeros((len(self.sources), 0, sum(self._model.view.widths)), np.float32)
        # How many of the samples held have been returned.
        self._returned = 0

    def process(self, block: Any) -> np.ndarray:
        """Take the next samples, and return those of the sources that are now final.

        Parameters
        ----------
        block : array of shape (n_samples,)
            Mono audio at `sample_rate`, float or integer PCM.

        Returns
        -------
        sources : ndarray of shape (n_sources, n_ready)
            They follow those returned before; there may be none.
        """
        samples = to_numpy(as_float(block, "block"))
        if samples.ndim == 2 and samples.shape[1] == 1:  # as audio drivers deliver one channel
            samples = samples[:, 0]
        if samples.ndim != 1:
            raise ValueError(
                f"block has shape {samples.shape}, but a stream is mono; pass block.mean(axis=1)."
            )
        check_samples(samples, "block")
        # A long block goes through in parts, so that memory stays bounded.
        parts = np.split(samples, range(2**17, len(samples), 2**17))
        return np.concatenate([self._advance(part) for part in parts], axis=1)

    def _advance(self, samples: np.ndarray) -> np.ndarray:
        self._audio = np.concatenate([self._audio, samples])
        n_frames = (len(self._audio) - self._sight) // self._hop + 1
        if n_frames < self._masks.shape[1] + self._stride:
            return np.zeros((len(self.sources), 0), np.float32)
        sources = self._separate(n_frames, n_frames * self._hop - self._spread)
        needed = min(self._returned - 2 * self._spread, n_frames * self._hop - self._sight)
        dropped = max(needed // self._grid * self._grid, 0)
        self._audio, self._masks = self._audio[dropped:], self._masks[:, dropped // self._hop :]
        self._returned -= dropped
        return sources

    def _separate(self, n_frames: int, n_final: int) -> np.ndarray:
        """Mask the frames up to `n_frames`, and return the new samples up to `n_final`."""
        model, front_end = self._model, self._model.front_end
        with threads(1):
            if n_frames > self._masks.shape[1]:
                frames = model.view.frames(front_end.analyse(self._audio), front_end.hop_lengths_)
                masks = self._mask_frames(frames[self._masks.shape[1] : n_frames])
                self._masks = np.concatenate([self._masks, masks], axis=1)
            # Frames that are still to come do not touch the final samples, so any mask will do.
            masks = window(self._masks, 0, count_frames(len(self._audio), self._hop), axis=1)
            sources = apply_masks(model, self._audio, masks)
        start, self._returned = self._returned, max(n_final, self._returned)
        return sources[:, start : self._returned]

    def flush(self) -> np.ndarray:
        """End the signal, return the rest of the sources, and get ready for a new one.

        Returns
        -------
        sources : ndarray of shape (n_sources, n_left)
            With these, each source is exactly as long as the input.
        """
        size = len(self._audio)
        if size:
            sources = self._separate(count_frames(size, self._hop), size)
        else:
            sources = np.zeros((len(self.sources), 0), np.float32)
        self.reset()
        return sources
