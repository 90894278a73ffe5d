"""The front end that suits a set of sources."""

from typing import Any

from .._audio.validation import check_clip_rates, check_clips
from .._training.choosing import SAMPLES, SPEECH_RATE, rate_for, window_for
from .._training.pools import sample_audio
from .._utils.parameters import check_choice, check_rate, check_seed
from .._utils.threads import threads
from ..frontends import Features, FrontEnd, ScatteringTransformer, STFTTransformer
from .base import BaseSeparator


def front_end_with(kind: str, sample_rate: int, window: int | None = None) -> FrontEnd:
    """Return a front end that resolves time and frequency as a window of that many samples does."""
    if kind == "stft":
        return STFTTransformer(sample_rate, n_fft=window)
    if window is None:
        return ScatteringTransformer(sample_rate)
    J = max((window // 4).bit_length() - 1, 4)
    return ScatteringTransformer(sample_rate, J=J, T=max(window // 16, 1), hop_length=window // 4)


def choose_front_end(
    X: Any,
    y: Any,
    sample_rate: int,
    *,
    kind: str = "stft",
    resample: bool = True,
    random_state: Any = 0,
) -> FrontEnd:
    """Choose the rate and the window for these sources, as ``sknmfsep train`` does.

    The rate follows from where the sources' energy lies. The window is the one with which a small
    model best separates held-out audio. Speech keeps the defaults: 16 kHz and 64 ms.

    Parameters
    ----------
    X : array of shape (n_clips, n_samples), or list of 1-D arrays
        Clean clips or mixtures, at their own rate.
    y : labels or sources
        The label of each clean clip, or the sources of each mixture.
    sample_rate : int
        The rate of `X`.
    kind : {"stft", "scattering"}, default="stft"
        The kind of front end.
    resample : bool, default=True
        Whether another rate may be chosen. If one is, load the clips again at that rate.
    random_state : int or RandomState, default=0
        Seeds the audio that is tried.

    Returns
    -------
    front_end : STFTTransformer or ScatteringTransformer
        Unfitted, with the chosen rate as its `sample_rate`.

    Examples
    --------
    >>> from sknmfsep import choose_front_end
    >>> from sknmfsep.datasets import load_demo_speech
    >>> choose_front_end(*load_demo_speech(return_X_y=True), 16000)
    STFTTransformer()
    """
    import soxr

    check_choice(kind, "kind", ("stft", "scattering"))
    given, seed, clips = check_rate(sample_rate), check_seed(random_state), check_clips(X)
    check_clip_rates(clips.items, given)
    sources = BaseSeparator._clips_by_source(Features(clips, STFTTransformer(given).fit()), y)
    with threads():
        seconds = SAMPLES * min(max(1 / given, 1 / SPEECH_RATE), 4 / given)
        audio = sample_audio(sources, seconds, seed)
        rate, speech = rate_for(audio, given)
        rate = rate if resample else given
        audio = [soxr.resample(own, given, rate)[:SAMPLES] for own in audio]
        return front_end_with(kind, rate, window_for(audio, rate, speech, seed))
