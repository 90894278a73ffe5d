"""The wavelet-scattering front end."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from ..._utils.arrays import Array
from ..._utils.parameters import at_rate, check_choice, check_integer
from .._base import FrontEnd
from .._levels import stacking_reach
from . import bands
from .wavelets import Bank

_MAX_J, _MAX_Q = 16, 256


@dataclass(eq=False, repr=False)
class ScatteringTransformer(FrontEnd):
    """The wavelet scattering transform, of any length and with a masked inverse.

    Level 1 is the averaged modulus of a Morlet filter bank, constant-Q at the top and linear at
    the bottom. Level 2 filters those moduli again. Coefficients and their order are kymatio's,
    without its signed zeroth order, and with every band at its true amplitude.

    Parameters
    ----------
    sample_rate : int, default=16000
        Samples per second.
    J : int, default=None
        The longest wavelet has the scale ``2**J`` samples; at most 16. None means 8 at 16 kHz,
        and the nearest in duration at other rates.
    Q : int or (int, int), default=20
        Wavelets per octave, at most 256. An integer means one per octave for the second order.
    T : int or (int, int), default=None
        The averaging scale in samples, or one for each level. None means 4 ms and 16 ms.
    max_order : {1, 2}, default=1
        The number of levels.
    hop_length : int or (int, int), default=None
        Samples between frames, or one for each level, the second a multiple of the first.
        None means `T` where that is given, or else 16 ms and 32 ms.
    n_jobs : int, default=None
        The number of threads. None means as many as BLAS may use.

    Attributes
    ----------
    orders_ : ndarray of shape (n_features,)
        The order of each feature.
    frequencies_ : ndarray of shape (n_features,)
        The centre of each feature's first wavelet, in Hz, falling within each order.
    modulation_frequencies_ : ndarray of shape (n_features,)
        The centre of its second wavelet, in Hz; zero for the first order.
    hop_lengths_ : tuple of int
        The hop of each level.

    Examples
    --------
    >>> import numpy as np
    >>> from sknmfsep import ScatteringTransformer
    >>> noise = np.random.default_rng(0).normal(size=16000)
    >>> features = ScatteringTransformer(max_order=2).fit_transform([noise])
    >>> features.level(1)[0].shape, features.level(2)[0].shape
    ((64, 113), (33, 414))
    """

    cache_analyses = True
    # Beside the analysis, more atoms add little to the time.
    default_n_components = 384

    sample_rate: int = 16000
    _: KW_ONLY
    J: int | None = None
    Q: int | tuple[int, int] = 20
    T: int | tuple[int, int] | None = None
    max_order: int = 1
    hop_length: int | tuple[int, int] | None = None
    n_jobs: int | None = None

    def prepare(self) -> None:
        """Check the parameters, and design the filter banks."""
        check_choice(self.max_order, "max_order", (1, 2))
        frame = at_rate(256, self.sample_rate)
        J = max(round(np.log2(frame)), 1) if self.J is None else check_integer(self.J, "J")
        if J > _MAX_J:
            raise ValueError(f"J is an exponent, and at most {_MAX_J}; got {J}.")
        Q = _pair((self.Q, 1) if np.ndim(self.Q) == 0 else self.Q, "Q")
        if max(Q) > _MAX_Q:
            raise ValueError(f"Q, the wavelets in an octave, is at most {_MAX_Q}; got {Q}.")
        scales = _pair((max(frame // 4, 1), frame) if self.T is None else self.T, "T")
        default_hops = (frame, 2 * frame) if self.T is None else scales
        hops = _pair(default_hops if self.hop_length is None else self.hop_length, "hop_length")
        order = int(self.max_order)
        if order == 2 and hops[1] % hops[0]:
            raise ValueError(f"The second hop_length must be a multiple of the first; got {hops}.")
        bank = Bank(J, Q, scales[:order], hops[:order])
        # Too small a J leaves only the evenly spaced wavelets, far under the top octave.
        if not bank.first or bank.first[0].xi < 0.25 or (order == 2 and not bank.paths.any()):
            raise ValueError(f"J={J} is too small for Q={Q[0]} and max_order={order}; raise it.")
        first = np.array([wavelet.xi for wavelet in bank.first]) * self.sample_rate
        second = np.array([wavelet.xi for wavelet in bank.second]) * self.sample_rate
        kept, modulations = np.nonzero(bank.paths)
        self.orders_ = np.repeat([1, 2], [len(first), len(kept)])
        self.frequencies_ = np.concatenate([first, first[kept]])
        self.modulation_frequencies_ = np.concatenate([0 * first, second[modulations]])
        self.bank_, self.hop_lengths_, self.reach_ = bank, bank.hops, bank.reach

    def settings(self) -> dict[str, Any]:
        bank = self.bank_
        pairs = {
            "T": (bank.scales[0], bank.scales[-1]),
            "hop_length": (bank.hops[0], bank.hops[-1]),
        }
        own = {"sample_rate": int(self.sample_rate), "J": bank.J, "Q": bank.Q, **pairs}
        return own | {"max_order": len(bank.hops)} | self._added_parameters(ScatteringTransformer)

    def frames_per_stream_step(self) -> int:
        # An analysis of a single frame would be nearly all margins.
        return max(
            (self.reach_ // self.hop_lengths_[0] + stacking_reach(self.hop_lengths_)) // 2, 1
        )

    def analyse(self, waveform: Array) -> list[Array]:
        return bands.analyse(self.bank_, waveform)

    def synthesise(self, waveform: Array, masks: Array, offset_share: float) -> Array:
        return bands.synthesise(self.bank_, waveform, masks, offset_share)

    def descend(self, frames: Array, masks: Array) -> Array:
        return bands.descend(self.bank_, frames, masks)


def _pair(value: Any, name: str) -> tuple[int, int]:
    values = [value, value] if np.ndim(value) == 0 else list(value)
    if len(values) != 2:
        raise ValueError(f"{name} must be an integer, or a pair of them; got {value!r}.")
    return check_integer(values[0], name), check_integer(values[1], name)
