"""Fresh training mixtures, drawn from each source's clean audio."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._stages.views import View
from .._unrolled.loss import Batch
from .._utils.arrays import Array, cast, namespace, power
from ..frontends._analyser import Analyser
from .augmentation import SCARCE_SECONDS, change_speed, equalised

CROP_FRAMES = 128
_SOLO_SHARE, _SOLO_SHARE_IN_TURNS = 0.03, 0.1
# A source with little audio would be known only by its few voices and microphones. So its speed
# varies this much more, and the tone of every source varies.
_SCARCE_SPEED = 3.0


@dataclass(frozen=True)
class MixtureDraws:
    """Makes batches from each source's audio, on the device of `like`."""

    audio: Sequence[np.ndarray]
    front_end: Analyser
    view: View
    weights: np.ndarray
    tmr_db: tuple[float, float]
    speed_change: float
    like: Array
    turn_share: float = 0.0

    @property
    def scarce(self) -> list[bool]:
        """Whether each source has little audio."""
        return [len(own) < SCARCE_SECONDS * self.front_end.sample_rate for own in self.audio]

    def _crop(self, source: int, length: int, rng: np.random.Generator) -> np.ndarray:
        audio = self.audio[source]
        # Half of the crops keep their own sound, which is often what the model will meet.
        varied = any(self.scarce) and self.speed_change and not self.turn_share
        disguised = varied and rng.random() < 0.5
        spread = self.speed_change * (_SCARCE_SPEED if disguised and self.scarce[source] else 1)
        speed = np.exp(spread * rng.triangular(-1, 0, 1))
        needed = int(length * speed) + 8
        start = rng.integers(max(len(audio) - needed, 0) + 1)
        crop = audio[start : start + needed] if needed <= len(audio) else np.resize(audio, needed)
        if self.speed_change:
            crop = change_speed(crop, speed)
        if disguised:
            crop = equalised(crop[:length], rng)
        # A pause is not raised to the loudness of speech.
        crop = crop[:length] / (crop.std() + np.float32(0.05))
        if self.turn_share and rng.random() < self.turn_share:
            ramp = np.clip((np.arange(length, dtype=np.float32) - rng.integers(length)) / 200, 0, 1)
            crop *= ramp[:: rng.choice([-1, 1])]
        return crop

    def _gains(self, rng: np.random.Generator) -> np.ndarray:
        """Return each source's gain. The first one's ratio to any other lies in the range."""
        low, high = self.tmr_db
        decibels = rng.uniform(-0.25, 0.25, len(self.audio)) * (high - low)
        decibels[0] += (low + high) / 2
        gains = 10 ** (decibels / 20)
        solo_share = _SOLO_SHARE_IN_TURNS if self.turn_share else _SOLO_SHARE
        if rng.random() < solo_share * (len(gains) - 1):
            gains *= rng.permutation(np.arange(len(gains)) < rng.integers(1, len(gains)))
        return gains.astype(np.float32)

    def batch(self, n_clips: int, rng: np.random.Generator) -> Batch:
        """Return a batch of new mixtures."""
        hops = self.front_end.hop_lengths_
        length = -(-CROP_FRAMES * hops[0] // hops[-1]) * hops[-1]
        sources = np.empty((len(self.audio), n_clips, length), np.float32)
        for clip in range(n_clips):
            for source, gain in enumerate(self._gains(rng)):
                sources[source, clip] = gain * self._crop(source, length, rng)
        # The crops are analysed end to end, which spares each its margins.
        return self.analysed(cast(sources.reshape(len(sources), -1), self.like), n_clips)

    def analysed(self, sources: Array, n_clips: int) -> Batch:
        """Return the batch of (n_sources, n_samples), in which the clips lie end to end."""
        xp, front_end, (n_sources, length) = namespace(sources), self.front_end, sources.shape
        count = length // front_end.hop_lengths_[0]
        mixture = xp.sum(sources, axis=0)
        levels = front_end.analyse_block(mixture)

        def energy(magnitudes: Array) -> Array:
            bands = self.view.pool(power(magnitudes[:count, :], 2 / front_end.power))
            return xp.reshape(bands, (n_clips, -1))

        def energies(signals: Array) -> Array:
            return xp.stack(
                [energy(front_end.analyse_block(signals[i, :])[0]) for i in range(n_sources)]
            )

        total, own = energy(levels[0]), energies(sources)
        others = xp.flip(own, axis=0) if n_sources == 2 else energies(mixture - sources)
        # The cosine rule gives the product of two complex coefficients from three magnitudes.
        crossed = (total - own - others) / 2
        scale = 1 / (xp.sum(total, axis=1, keepdims=True) + 1e-6)
        mine = self.weights / self.weights.mean()
        theirs = (mine.sum() - mine) / (n_sources - 1)
        terms = [
            xp.reshape(term * (cast(weight, term)[:, None, None] * scale), (n_sources, count, -1))
            for term, weight in ((own, mine), (others, theirs), (crossed, np.sqrt(mine * theirs)))
        ]
        frames = self.view.frames(levels, front_end.hop_lengths_)[:count, :]
        frames = xp.reshape(frames, (n_clips, -1, frames.shape[1]))
        return Batch(frames, terms[0], terms[1], terms[2], cast(mine / n_sources, frames))
