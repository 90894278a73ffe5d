"""Separating live audio."""

from typing import Any

import numpy as np

from .._audio.validation import as_float, check_samples
from .._estimators.composition import sole_separator
from .._utils.arrays import to_numpy
from .._utils.threads import threads


class StreamingSeparator:
    """Separate mono audio as it arrives, in blocks of any size.

    The outputs, joined, equal the model's ``transform`` of the whole signal, however it was cut.
    An NMF separator on its own that reads later frames is refused: one with ``context``,
    ``continuity``, free atoms or a top-down pyramid, or a discriminative one without
    ``causal=True``. A refined model streams with seconds of latency. So does a model with turns,
    which then decides them from the audio nearby, and may differ from its ``transform``.

    Parameters
    ----------
    model : estimator
        A fitted separator, alone or behind a front end, or a search over one.

    Attributes
    ----------
    latency : int
        The largest delay of the output behind the input, in samples.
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
        self._stage, self.sources = separator.model_, separator.output_names_
        self.reset()
        self.sample_rate = separator.sample_rate_
        self.latency = self._cutter.after + self._cutter.step - 1
        self.latency_seconds = self.latency / self.sample_rate

    def reset(self) -> None:
        """Forget the signal so far."""
        self._live, self._cutter = self._stage.live()

    def _separate(self, samples: np.ndarray, last: bool) -> np.ndarray:
        parts = [np.zeros((len(self.sources), 0), np.float32)]
        # The caller may use its buffer again.
        if blocks := self._cutter.feed(samples[None].copy(), last=last):
            with threads(1):
                parts += [self._live.separate(block)[:, 0] for block in blocks]
        return np.concatenate(parts, axis=1)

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
        return self._separate(samples, last=False)

    def flush(self) -> np.ndarray:
        """End the signal, return the rest of the sources, and get ready for a new one.

        Returns
        -------
        sources : ndarray of shape (n_sources, n_left)
            With these, each source is exactly as long as the input.
        """
        sources = self._separate(np.zeros(0, np.float32), last=True)
        self.reset()
        return sources
