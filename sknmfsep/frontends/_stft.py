"""The short-time Fourier front end."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from scipy.signal import get_window

from .._utils.arrays import Array, cast, fft_namespace, full, namespace, power, window
from .._utils.parameters import at_rate, check_integer, check_number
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
        Samples a second.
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

    def _spectra(self, waveform: Array, first: int, stop: int) -> tuple[Array, Array]:
        """Return the spectra of some frames without their weighted means, and those means."""
        hop, length = self.hop_lengths_[0], self.win_length_
        after = (stop - 1) * hop + self.reach_ - waveform.shape[0]
        padded = pad_with_means(waveform, length // 2 - first * hop, after, self.reach_)
        taper = cast(self.window_, waveform)
        frames = _frame(padded, length, hop) * taper
        means = frames @ full((length, 1), 1 / float(self.window_.sum()), frames)
        frames -= means * taper
        return fft_namespace(frames).rfft(frames, n=self.n_fft_), means

    def analyse(self, waveform: Array) -> list[Array]:
        spectra, _ = self._spectra(waveform, 0, self.n_frames(waveform.shape[0]))
        return [power(namespace(spectra).abs(spectra), self.power)]

    def spectra(self, waveform: Array) -> tuple[Array, Array]:
        """Return the complex frames that overlap a block, without their means; and those means."""
        extra = self.reach_ // self.hop_lengths_[0]
        return self._spectra(waveform, -extra, self.n_frames(waveform.shape[0]) + extra)

    def from_spectra(self, spectra: Array, n_samples: int, means: Array | None = None) -> Array:
        """Invert `spectra`, for (n_signals, n_frames, n_bins); missing bins count as zero."""
        hop, length = self.hop_lengths_[0], self.win_length_
        frames = fft_namespace(spectra).irfft(spectra, n=self.n_fft_)[..., :length]
        if means is not None:
            frames += means * cast(self.window_, means)
        frames *= cast(self.dual_window_, frames)
        start = self.reach_ // hop * hop + length // 2
        return _overlap_add(frames, hop)[:, start : start + n_samples]

    def synthesise(self, waveform: Array, masks: Array, offset_share: float) -> Array:
        # Frames beyond both ends still overlap the clip; they take the nearest mask.
        (spectra, means), extra = self.spectra(waveform), self.reach_ // self.hop_lengths_[0]
        gains = window(masks, -extra, masks.shape[1] + extra, axis=1)
        return self.from_spectra(gains * spectra, waveform.shape[0], means * offset_share)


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
