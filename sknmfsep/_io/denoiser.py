"""The separator of speech from unknown noise, put together from the shipped weights."""

from dataclasses import replace
from typing import Any

from .._audio.validation import check_waveform
from .._estimators.refined import RefinedSeparator
from .._pretrained import SPEECH_MODEL, shipped_refiner
from .._refiner.pitch import ANY_VOICE_IN_NOISE
from .._stages.refined import RefinedStage
from .model_files import load_model

_NOISE_ATOMS = 8


def load_denoiser(noise: Any = None) -> RefinedSeparator:
    """Return a fitted separator of speech from any other sound, at 16 kHz.

    It needs no examples and no network access. Its first stage has atoms of speech in general, and
    takes those of the noise from the pauses within about 5 s of each frame.

    Parameters
    ----------
    noise : array of shape (n_samples,), default=None
        A recording of the noise alone at 16 kHz, to use in place of the pauses.

    Returns
    -------
    denoiser : RefinedSeparator
        Its outputs are ``"speech"`` and ``"other"``.

    Examples
    --------
    >>> import numpy as np
    >>> from sknmfsep import load_denoiser
    >>> from sknmfsep.datasets import load_demo_speech
    >>> noisy = load_demo_speech().data[0] + 0.02 * np.random.default_rng(0).normal(size=64000)
    >>> speech, other = load_denoiser().transform([noisy])[0]
    """
    first = load_model(SPEECH_MODEL)
    stage, denoiser = first.model_, RefinedSeparator(first)
    if noise is not None:
        waveform = check_waveform(noise, "noise")
        if waveform.min() == waveform.max():
            raise ValueError("The noise recording is silent; give a stretch of the noise alone.")
        frames = stage.view.pool(stage.front_end.clip_levels(waveform)[0])
        everything = stage.free._replace(n_atoms=_NOISE_ATOMS, quiet_share=1.0)
        codebook = stage.codebooks[0].with_pauses(frames, everything)
        stage = replace(stage, codebooks=(codebook,), free=stage.free._replace(n_atoms=0))
    denoiser._adopt(first, first.sources_.tolist())
    denoiser.model_ = RefinedStage(stage, shipped_refiner(), ANY_VOICE_IN_NOISE)
    denoiser.gain_ = None
    return denoiser
