"""A separator for people who mostly take turns."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._audio.blocks import Signal
from .._audio.validation import Clips, check_channels, load
from .._stages.channels import surveyed_in_channels
from .._stages.turns import TurnStage, timeline_of
from .._training.conversations import (
    EXAMPLE_SECONDS,
    are_voices,
    learn_listener,
    with_more_examples,
)
from .._training.pools import sample_audio
from .._utils.arrays import cast, is_array
from .._utils.parameters import check_integer
from .._utils.threads import parallel_map, threads
from ..frontends import Features, STFTTransformer
from ..frontends._analyser import Analyser
from ..frontends._features import clips_of
from .refined import RefinedSeparator
from .wrapper import WrappingSeparator, nested_steps

MOST_TALKERS = 6


@dataclass(eq=False, repr=False)
class ConversationSeparator(WrappingSeparator):
    """Find who talks when, pass a lone talker whole, and separate only the overlaps.

    A small classifier tells each frame's talker or pair of talkers. It trains itself further on
    unlabelled audio, and the stretches in which it finds someone alone join that person's examples.
    Audio that overlaps throughout, clips under 10 s, and sources that are not voices go to the
    wrapped separator as they are.

    Parameters
    ----------
    separator : estimator, default=None
        A separator, or a pipeline of a front end and a separator. It may be a
        :class:`~sklearn.frozen.FrozenEstimator`. None means :class:`RefinedSeparator`.
    n_speakers : int, default=None
        From 2 to 6. With this and no `y`, `fit` takes recordings and finds the voices itself. They
        are named ``"speaker1"``, ``"speaker2"`` and so on, in the order in which they first talk.
    random_state : int or RandomState, default=None
        Seeds the classifier and the clusters. None means the wrapped separator's.
    n_jobs : int, default=None
        The number of threads. None means as many as BLAS may use.

    Attributes
    ----------
    separator_ : estimator
        The fitted copy of `separator`.
    sources_ : ndarray of shape (n_sources,)
        The sorted labels.

    Examples
    --------
    >>> import numpy as np
    >>> from sknmfsep import ConversationSeparator
    >>> from sknmfsep.datasets import load_demo_speech
    >>> clips, labels = load_demo_speech(return_X_y=True)
    >>> talk = ConversationSeparator(random_state=0).fit(clips[2:12], labels[2:12])
    >>> turns = talk.predict_turns([np.concatenate(clips[:2])])[0]
    >>> turns[0][2], turns[-1][2]
    ('man', 'woman')
    """

    _default = RefinedSeparator
    separator: Any = None
    n_speakers: int | None = None
    _: KW_ONLY
    random_state: Any = None
    n_jobs: int | None = None

    def fit(self, X: Any, y: Any = None, unlabeled: Any = None) -> Self:
        """Learn the voices, and fit the wrapped separator on all that is known of them.

        Parameters
        ----------
        X : Features, array of shape (n_clips, n_samples), or list of arrays
            Clean clips or mixtures. With `n_speakers` and no `y`, recordings as for `unlabeled`.
        y : labels or sources, default=None
            The label of each clean clip, or the sources of each mixture.
        unlabeled : list of arrays of shape (n_samples,) or (n_channels, n_samples), default=None
            Recordings in which these people talk, such as the one to be separated.

        Returns
        -------
        self : ConversationSeparator
            The fitted separator.
        """
        model, seed = self._unfitted()
        recordings = [] if unlabeled is None else _signals(unlabeled, "unlabeled")
        front_end = X.front_end if isinstance(X, Features) else _stated_front_end(model, X)
        if y is None and self.n_speakers is not None:
            clips, recordings = {}, (_signals(X, "X") if len(X) else []) + recordings
            if not recordings:
                raise ValueError("X holds no recordings; pass at least one.")
            names = speaker_names(self.n_speakers)
        else:
            clips = self._clips_by_source(self._features(X, front_end), y)
            names = list(clips)
            if self.n_speakers not in (None, len(names)):
                raise ValueError(f"n_speakers={self.n_speakers}, but y has the sources {names}.")
        rate, stretches = int(front_end.sample_rate), list[list[np.ndarray]]()
        with threads(self.n_jobs):
            audio = sample_audio(clips, EXAMPLE_SECONDS, seed)
            talkers = 2 <= len(names) <= MOST_TALKERS and not _has_free_source(model)
            if talkers:
                listener, stretches = learn_listener(audio, recordings, len(names), rate, seed)
        gates = talkers and are_voices(audio, rate)
        if gates and any(stretches):
            found = [
                [*(clips[name].clips.items if clips else ()), *own]
                for name, own in zip(names, stretches)
            ]
            like = next((clip for clip in found[0] if is_array(clip)), np.zeros(1, np.float32))
            items = [cast(clip, like) if is_array(clip) else clip for own in found for clip in own]
            X = Features(Clips(items, False), front_end) if isinstance(X, Features) else items
            y = np.repeat(names, list(map(len, found)))
            _expect_turns(model)
        inner = self._adopt(model.fit(X, y), names).model_
        self.model_ = TurnStage(inner, listener, gates) if talkers else inner
        return self

    def _extended(
        self, inner: Any, known: list[Any], names: list[Any], audio: dict[Any, Any]
    ) -> Any:
        if not isinstance(self.model_, TurnStage) or len(names) > MOST_TALKERS:
            return inner
        listener = with_more_examples(self.model_.listener, known, names, audio)
        gates = self.model_.gates and are_voices(list(audio.values()), self.sample_rate_)
        return replace(self.model_, inner=inner, listener=listener, gates=gates)

    def _timelines(self, X: Any) -> list[tuple[Any, int]]:
        check_is_fitted(self, "sources_")
        if not isinstance(self.model_, TurnStage):
            raise ValueError(
                f"Turns are found for 2 to {MOST_TALKERS} sources with no free atoms; this model "
                f"has {self.output_names_}."
            )
        with threads(self.n_jobs):
            return parallel_map(
                lambda one: (
                    timeline_of(surveyed_in_channels(self.model_, one)),
                    one.audio.shape[1],
                ),
                _signals(X, "X"),
            )

    def predict_activity(self, X: Any) -> list[np.ndarray]:
        """Return the probability that each person talks in each frame of 16 ms.

        Parameters
        ----------
        X : Features, array of shape (n_clips, n_samples), or list of arrays
            Recordings, each of shape (n_samples,) or (n_channels, n_samples).

        Returns
        -------
        activity : list of ndarray of shape (n_frames, n_sources)
            One per recording. Frame ``t`` is centred on ``0.016 * t`` seconds.
        """
        return [self.model_.listener.activity(timeline) for timeline, _ in self._timelines(X)]

    def predict_turns(self, X: Any) -> list[list[tuple[float, float, Any]]]:
        """Return who talks when.

        Parameters
        ----------
        X : Features, array of shape (n_clips, n_samples), or list of arrays
            Recordings, as for `predict_activity`.

        Returns
        -------
        turns : list of list of (start, end, label)
            One list per recording, in seconds and in the order of the starts. Turns may overlap.
        """
        found = [self.model_.listener.turns(*pair) for pair in self._timelines(X)]
        return [[(a, b, self.output_names_[talker]) for a, b, talker in own] for own in found]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = self.n_speakers is None
        return tags


def speaker_names(n_speakers: Any) -> list[str]:
    """Return the names of voices that are found without labels."""
    return [f"speaker{n + 1}" for n in range(check_integer(n_speakers, "n_speakers", 2))]


def _signals(recordings: Any, name: str) -> list[Signal]:
    listed = recordings if isinstance(recordings, list | tuple) else ()
    if any(isinstance(one, Signal) or getattr(one, "ndim", 1) == 2 for one in listed):
        return [
            one if isinstance(one, Signal) else Signal(check_channels(one, name)) for one in listed
        ]
    return [Signal(load(clip)[None, :]) for clip in clips_of(recordings).items]


def _stated_front_end(model: Any, X: Any) -> Analyser:
    """Return a front end at the rate that the wrapped model will take."""
    steps = nested_steps(model)
    if fitted := [step for step in steps if hasattr(step, "sources_")]:
        return fitted[0].front_end_
    first = X[0] if isinstance(X, list | tuple) and X else None
    rates = [getattr(one, "sample_rate", None) for one in (*steps, first)]
    return STFTTransformer(next((rate for rate in rates if rate is not None), 16000)).fit()


def _has_free_source(model: Any) -> bool:
    return bool(getattr(nested_steps(model)[-1], "n_free_components", 0))


def _expect_turns(model: Any) -> None:
    """Have discriminative training draw crops that start and stop, unless the user has chosen."""
    core = nested_steps(model)[-1]
    if getattr(core, "turn_share", 0) is None and not hasattr(core, "sources_"):
        core.set_params(turn_share=0.35)
