"""The short-time Fourier front end."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from scipy.signal import get_window

from .._audio.blocks import Block
from .._utils.arrays import (
    Array,
    fft_namespace,
    full,
    namespace,
    power,
    resident,
    runs,
    take,
    window,
)
from .._utils.parameters import at_rate, check_integer, check_number
from ._analyser import MasksOf
from ._base import FrontEnd
from ._levels import pad_with_means


@dataclass(eq=False, repr=False)
class STFTTransformer(FrontEnd):
    """Magnitudes of the short-time Fourier transform.

    Each frame loses its weighted mean first, so a DC offset does not show. Magnitudes are scaled
    so that white noise of unit power gives about 1.

    Parameters
    ----------
    sample_rate : int, default=16000
        Samples per second.
    n_fft : int, default=None
        Length of the transform. None means `win_length`.
    win_length : int, default=None
        Length of the window. None means `n_fft` or, if that is None too, 64 ms.
    hop_length : int, default=None
        Samples between frames. None means a quarter of the window: 16 ms by default.
    window : str or tuple, default="hann"
        Passed to :func:`scipy.signal.get_window`.
    power : float, default=1.0
        Exponent of the magnitudes; 2 gives a power spectrogram.

    Attributes
    ----------
    n_fft_, win_length_ : int
        The lengths in use.
    hop_lengths_ : tuple of int
        The hop in use, as that of the only level.
    frequencies_ : ndarray of shape (n_fft // 2 + 1,)
        The frequency of each feature, in Hz.

    Examples
    --------
    >>> import numpy as np
    >>> from sknmfsep import STFTTransformer
    >>> tone = np.sin(2 * np.pi * 1000 * np.arange(16000) / 16000)
    >>> stft = STFTTransformer()
    >>> frames = stft.fit_transform([tone])[0]
    >>> float(stft.frequencies_[frames[30].argmax()])
    1000.0
    """

    sample_rate: int = 16000
    _: KW_ONLY
    n_fft: int | None = None
    win_length: int | None = None
    hop_length: int | None = None
    window: str | tuple[Any, ...] = "hann"
    power: float = 1.0

    def prepare(self) -> None:
        """Check the parameters, and build the analysis window and its dual."""
        given = {
            name: check_integer(value, name)
            for name in ("n_fft", "win_length", "hop_length")
            if (value := getattr(self, name)) is not None
        }
        length = given.get("win_length", given.get("n_fft", 4 * at_rate(256, self.sample_rate)))
        n_fft, hop = given.get("n_fft", length), given.get("hop_length", max(length // 4, 1))
        check_number(self.power, "power", positive=True)
        if not hop <= length <= n_fft <= 2**20:
            raise ValueError(
                f"Need hop_length <= win_length <= n_fft <= 2**20; got {hop}, {length} and {n_fft}."
            )
        taper = _taper(self.window, length)
        overlap = np.bincount(np.arange(length) % hop, taper**2)
        if overlap.min() < 1e-3 * overlap.max():
            raise ValueError(
                f"With hop_length={hop}, these windows overlap too little to be inverted; "
                f"use at most {length // 2}."
            )
        self.n_fft_, self.win_length_, self.hop_lengths_ = n_fft, length, (hop,)
        self.reach_ = length - length // 2
        self.frequencies_ = np.fft.rfftfreq(n_fft, 1 / self.sample_rate)
        self.orders_ = np.ones(len(self.frequencies_), int)
        self.window_ = taper.astype(np.float32)
        self.dual_window_ = (taper / np.resize(overlap, length)).astype(np.float32)

    def settings(self) -> dict[str, Any]:
        return {
            "sample_rate": int(self.sample_rate),
            "n_fft": self.n_fft_,
            "win_length": self.win_length_,
            "hop_length": self.hop_lengths_[0],
            "window": self.window if isinstance(self.window, str) else tuple(self.window),
            "power": float(self.power),
        } | self._added_parameters(STFTTransformer)

    @property
    def _n_extra(self) -> int:
        """How many frames beyond each end of a block still overlap it."""
        return self.reach_ // self.hop_lengths_[0]

    def _spectra(self, waveforms: list[Array], extra: int) -> tuple[Array, Array]:
        """Return the spectra of blocks end to end, without the frames' means; and those means."""
        hop, length = self.hop_lengths_[0], self.win_length_

        def framed(waveform: Array) -> Array:
            size = waveform.shape[0]
            after = (self.n_frames(size) + extra - 1) * hop + self.reach_ - size
            padded = pad_with_means(waveform, length // 2 + extra * hop, after, self.reach_)
            return _frame(padded, length, hop)

        xp, taper = namespace(waveforms[0]), resident(self.window_, waveforms[0])
        frames = xp.concat([framed(waveform) for waveform in waveforms])
        means = frames @ (taper / xp.sum(taper))[:, None]
        frames -= means
        frames *= taper
        return fft_namespace(frames).rfft(frames, n=self.n_fft_), means

    def _magnitudes(self, spectra: Array) -> Array:
        return power(namespace(spectra).abs(spectra), self.power)

    def analyse(self, waveform: Array) -> list[Array]:
        return [self._magnitudes(self._spectra([waveform], 0)[0])]

    def spectra(self, waveform: Array) -> tuple[Array, Array]:
        """Return the complex frames that overlap a block, without their means; and those means."""
        return self._spectra([waveform], self._n_extra)

    def from_spectra(self, spectra: Array, n_samples: int, means: Array | None = None) -> Array:
        """Invert `spectra`, for (n_signals, n_frames, n_bins); missing bins count as zero."""
        hop, length = self.hop_lengths_[0], self.win_length_
        frames = fft_namespace(spectra).irfft(spectra, n=self.n_fft_)[..., :length]
        if means is not None:
            frames += means * resident(self.window_, means)
        frames *= resident(self.dual_window_, frames)
        start = self._n_extra * hop + length // 2
        return _overlap_add(frames, hop)[:, start : start + n_samples]

    def synthesise(self, waveform: Array, masks: Array, offset_share: float) -> Array:
        return self._filtered(*self.spectra(waveform), masks, offset_share, [waveform.shape[0]])[0]

    def _filtered(
        self, spectra: Array, means: Array, masks: Array, share: float, sizes: list[int]
    ) -> list[Array]:
        """Mask and invert the spectra of blocks of these sizes, whose samples share no frame."""
        hop, extra = self.hop_lengths_[0], self._n_extra
        own = runs([self.n_frames(size) for size in sizes])
        # Frames beyond the ends take the nearest mask.
        nearest = [
            np.arange(r.start - extra, r.stop + extra).clip(r.start, r.stop - 1) for r in own
        ]
        masked = take(masks, np.concatenate(nearest), axis=1) * spectra
        starts = [hop * (rows.start + 2 * extra * index) for index, rows in enumerate(own)]
        audio = self.from_spectra(masked, starts[-1] + sizes[-1], means * share)
        return [audio[:, start : start + size] for start, size in zip(starts, sizes)]

    def mask_blocks(self, blocks: list[Block], masks_of: MasksOf, share: float) -> list[Array]:
        # One transform serves the analysis and the filter, unless a subclass has changed either.
        if type(self) is not STFTTransformer or blocks[0].audio.shape[0] > 1:
            return super().mask_blocks(blocks, masks_of, share)
        extra, sizes = self._n_extra, [block.audio.shape[1] for block in blocks]
        spectra, means = self._spectra([block.audio[0, :] for block in blocks], extra)
        magnitudes = self._finite(self._magnitudes(spectra), "analyse")
        padded = runs([self.n_frames(size) + 2 * extra for size in sizes])
        masks = masks_of([[magnitudes[r.start + extra : r.stop - extra, :]] for r in padded])
        filtered = self._filtered(spectra, means, masks, share, sizes)
        return [self._finite(audio, "synthesise")[:, None, :] for audio in filtered]


def _taper(name: str | tuple[Any, ...], length: int) -> np.ndarray:
    """Return a periodic window of unit energy."""
    if not isinstance(name, str | tuple | list):
        raise ValueError(f"window must be a name, or a tuple such as ('kaiser', 8); got {name!r}.")
    taper = get_window(name if isinstance(name, str) else tuple(name), length)
    return taper / np.linalg.norm(taper)


def _frame(signal: Array, length: int, hop: int) -> Array:
    """Return the overlapping frames of a signal; a view where the library allows one."""
    xp, count = namespace(signal), (signal.shape[0] - length) // hop + 1
    if xp is np:  # sliding_window_view does this too, but takes as long as a short clip's FFT
        step = signal.itemsize
        return np.ndarray((count, length), signal.dtype, signal, strides=(hop * step, step))
    n_parts = -(-length // hop)
    hops = xp.reshape(window(signal, 0, (count + n_parts - 1) * hop), (-1, hop))
    return xp.concat([hops[lag : lag + count, :] for lag in range(n_parts)], axis=1)[:, :length]


def _overlap_add(frames: Array, hop: int) -> Array:
    n_signals, count, length = frames.shape
    total = full((n_signals, count + -(-length // hop), hop), 0.0, frames)
    for lag, start in enumerate(range(0, length, hop)):
        width = min(hop, length - start)
        total[:, lag : lag + count, :width] += frames[..., start : start + width]
    return namespace(total).reshape(total, (n_signals, -1))
