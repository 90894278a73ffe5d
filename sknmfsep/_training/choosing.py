"""Choosing a model's rate from its sources' spectra, and its window from held-out separation."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.signal import welch

from .._audio.blocks import Signal
from .._audio.validation import Clips
from .._nmf.divergence import Divergence
from .._nmf.updates import Objective
from .._refiner.pitch import pitch_profile
from .._stages.base import separate_signal
from .._stages.supervised import SupervisedStage
from .._stages.views import View
from .._utils.threads import parallel_map
from ..frontends import Features, STFTTransformer
from .conversations import VOICED_SHARE
from .dictionaries import Recipe, learn_dictionaries

SPEECH_RATE, _LOWEST_RATE = 16000, 500
#: How many samples of each source the choices rest on, at the model's rate.
SAMPLES = 2**20
# A rate's usable band, as a share of it.
_BAND = 0.475
_WINDOWS = 2 ** np.arange(7, 14)
# Speech keeps its usual window unless another is this much better, in dB.
_SPEECH_MARGIN = 0.7


def rate_for(audio: Sequence[np.ndarray], sample_rate: int) -> tuple[int, bool]:
    """Return the rate that holds the sources' energy, and whether one of them is a voice."""

    def edge(own: np.ndarray) -> Callable[[float], float]:
        frequencies, power = welch(own, sample_rate, nperseg=min(len(own), 4096), noverlap=0)
        return lambda share: float(np.interp(share * power.sum(), np.cumsum(power), frequencies))

    edges = list(map(edge, audio))
    speech = sample_rate >= SPEECH_RATE / 2 and any(
        under(0.985) <= _BAND * SPEECH_RATE and pitch_profile(own, sample_rate).sum() > VOICED_SHARE
        for own, under in zip(audio, edges)
    )
    # Beside a voice, a hiss that reaches higher is no reason to leave the rate that suits speech.
    top, needed = (
        max(under(share) for under in edges) for share in (0.5 if speech else 0.97, 0.998)
    )
    if top <= _BAND * SPEECH_RATE and (
        speech or (needed > SPEECH_RATE / 8 and sample_rate >= SPEECH_RATE / 2)
    ):
        return SPEECH_RATE, speech
    rate = _LOWEST_RATE * 2 ** max(int(np.ceil(np.log2(max(needed, 1) / _BAND / _LOWEST_RATE))), 0)
    return min(rate, sample_rate), False


def _held_out_snr(audio: Sequence[np.ndarray], front_end: STFTTransformer, seed: int) -> float:
    """Fit a small model on most of the audio, and separate a mixture of the rest."""
    size, view = min(map(len, audio)) // 4, View.of(front_end, 0, 1, 1, 32)
    clips = {i: Features(Clips([own[size:]], False), front_end) for i, own in enumerate(audio)}
    recipe = Recipe(
        (view,), 64, 0.15, Objective(Divergence(1.0)), seed, 5, max_frames=4096, speed_change=0
    )
    stage = SupervisedStage(
        front_end, learn_dictionaries(clips, recipe).codebooks, recipe.objective
    )
    truth = np.array([own[None, :size] for own in audio])
    errors = separate_signal(stage, Signal(truth.sum(axis=0))) - truth
    return float(-10 * np.log10(np.square(errors).mean(axis=2) + 1e-9).mean())


def window_for(
    audio: Sequence[np.ndarray], sample_rate: int, speech: bool, seed: int
) -> int | None:
    """Return the window that separates best, in samples; None for the usual 64 ms."""
    usual = STFTTransformer(sample_rate).fit().win_length_
    windows = [usual // 2, usual, 2 * usual] if speech else _WINDOWS.tolist()
    # Too few frames would say nothing.
    windows = [window for window in windows if 64 * window <= min(map(len, audio))]
    if len(audio) < 2 or len(windows) < (3 if speech else 1):
        return None
    front_ends = [STFTTransformer(sample_rate, n_fft=window).fit() for window in windows]
    scores = np.array(parallel_map(lambda one: _held_out_snr(audio, one, seed), front_ends))
    best = windows[np.argmax(scores + speech * _SPEECH_MARGIN * (np.array(windows) == usual))]
    return None if best == usual else best
