"""A separator whose estimates pass through the pretrained network."""

from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any, Self

from .._stages.refined import RefinedStage
from .._training.pools import sample_audio
from .._training.refining import try_refiner, with_more_sources
from .._utils.threads import threads
from .composition import sole_separator
from .supervised import SupervisedNMFSeparator
from .wrapper import WrappingSeparator


@dataclass(eq=False, repr=False)
class RefinedSeparator(WrappingSeparator):
    """Correct a separator's estimates with a small network that was trained on speech.

    The network follows harmonics through time and corrects phases, which NMF cannot. It needs no
    training on your audio. `fit` tries it on mixtures of the training clips, and uses it only if it
    helps, so it does not harm other kinds of sound.

    Parameters
    ----------
    separator : estimator, default=None
        A separator, or a pipeline of a front end and a separator. It may be a
        :class:`~sklearn.frozen.FrozenEstimator`. None means :class:`SupervisedNMFSeparator`.
    random_state : int or RandomState, default=None
        Seeds the trial mixtures. None means the wrapped separator's.
    n_jobs : int, default=None
        The number of threads. None means as many as BLAS may use.

    Attributes
    ----------
    separator_ : estimator
        The fitted copy of `separator`.
    sources_ : ndarray of shape (n_sources,)
        The sorted labels, or ``arange(n_sources)``.
    refines_ : bool
        Whether the network is used.
    gain_ : float
        How much the network lowered the error on the trial mixtures, in dB.

    Examples
    --------
    >>> from sknmfsep import RefinedSeparator
    >>> from sknmfsep.datasets import load_demo_speech
    >>> clips, labels = load_demo_speech(return_X_y=True)
    >>> RefinedSeparator(random_state=0).fit(clips[:12], labels[:12]).refines_
    True
    """

    _saved = (*WrappingSeparator._saved, "gain")
    _default = SupervisedNMFSeparator
    separator: Any = None
    _: KW_ONLY
    random_state: Any = None
    n_jobs: int | None = None

    if TYPE_CHECKING:
        gain_: float | None = field(init=False)

    def _fit(self, X: Any, y: Any) -> Self:
        model, seed = self._unfitted()
        inner = sole_separator(model.fit(X, y), "RefinedSeparator")
        clips = self._clips_by_source(self._features(X, inner.front_end_), y)
        with threads(self.n_jobs):
            audio = sample_audio(clips, 60, seed)
            self._adopt(model, list(clips))
            self.model_, self.gain_ = try_refiner(inner.model_, audio, seed)
        return self

    def _extended(
        self, inner: Any, known: list[Any], names: list[Any], audio: dict[Any, Any]
    ) -> Any:
        return (
            with_more_sources(self.model_, inner, known, names, audio) if self.refines_ else inner
        )

    @property
    def refines_(self) -> bool:
        """Whether the network is used."""
        return isinstance(self.model_, RefinedStage)
