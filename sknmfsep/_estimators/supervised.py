"""The supervised NMF separator."""

from dataclasses import KW_ONLY, dataclass, replace
from numbers import Integral
from typing import Any, Self

import numpy as np

from .._nmf.divergence import Divergence
from .._nmf.updates import Objective
from .._stages.supervised import SupervisedStage
from .._stages.views import View
from .._training.dictionaries import Learning, Recipe, learn_dictionaries
from .._utils.parameters import check_choice, check_integer, check_number, check_seed
from .._utils.threads import threads
from ..frontends._analyser import Analyser
from .base import require_sources
from .nmf import NMFSeparator


@dataclass(eq=False, repr=False)
class SupervisedNMFSeparator(NMFSeparator):
    """Separate sources with a sparse NMF dictionary learned from clean clips of each.

    Parameters
    ----------
    n_components : int, mapping or sequence, default=None
        The number of atoms per source. A mapping sets it for each source, and a sequence for each
        level. None means 192, or 384 after scattering, where more atoms add little to the time.
    divergence : str or float, default="kullback-leibler"
        "euclidean", "kullback-leibler", "itakura-saito", or the beta of a beta divergence.
    sparsity : float, mapping or sequence, default=0.15
        The L1 weight on the activations of unit-norm atoms, by source or level as above.
        Values from 0 to 1 suit every divergence, front end, level and amount of data.
    mask_power : float or None, default=2.0
        The exponent of the soft mask on magnitudes; 2 is Wiener's. None rebuilds each source from
        its model and the mixture's phase, and the estimates then do not sum to the mixture.
    context : int, default=1
        The number of consecutive frames that an atom spans.
    continuity : float, default=0.0
        The weight on squared jumps in the activations when separating; try 0.1 to 1.
    n_free_components : int, default=0
        The number of atoms for a source that has no examples. They are taken from each mixture's
        pauses, and that source is returned last.
    resolution : float or None, default=32
        Neighbouring features share one gain, in bands of up to ``frequency / resolution``. That
        turns 513 STFT bins into 139 bands. None keeps every feature apart.
    pyramid : {"stacked", "top-down"}, default="stacked"
        With two levels of features: one dictionary over both, or one for each level, the upper
        separated first and the lower refining it.
    normalization : float, default=None
        If given, each feature is divided by its training deviation, relative to the largest,
        plus this constant.
    solver : {"accelerated", "mu"}, default="accelerated"
        Extrapolated updates on mini-batches, started from frames; or plain multiplicative
        updates from a random start, which need about ten times the iterations.
    sample_rate : int, default=None
        None means that of the features, or 16000 for waveforms.
    max_iter : int, default=10
        The maximum number of passes over a source's frames.
    transform_max_iter : int, default=None
        The number of updates of each frame's activations when separating. None means 8, or 16
        where each update gains less: with `continuity`, with ``solver="mu"``, or with a beta
        outside 1 to 2.
    tol : float, default=1e-3
        Learning stops once a pass lowers the loss by less than this share.
    max_frames : int, default=12288
        The maximum number of frames to learn from per source, drawn from all its clips.
    speed_change : float, default=0.07
        In `fit`, a source with under four minutes of audio is also learned from copies played
        this much faster and slower, so that its atoms fit other pitches and voices.
    random_state : int or RandomState, default=None
        Seeds the choice of training frames and the initial atoms.
    n_jobs : int, default=None
        The number of threads. None means as many as BLAS may use, which joblib lowers inside its
        workers.
    verbose : bool, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    sources_ : ndarray of shape (n_sources,)
        The sorted labels, or ``arange(n_sources)``.
    components_ : array of shape (n_atoms, context * n_features)
        Every source's atoms, stacked, each of unit norm; the first level's for "top-down".
    component_sources_ : ndarray of shape (n_atoms,)
        The source of each atom.
    loss_curve_ : ndarray of shape (n_iter,)
        The objective for a frame of unit norm after each pass, averaged over the dictionaries.
    n_iter_ : int
        The largest number of passes that a dictionary took.
    front_end_ : FrontEnd
        The front end that was used.

    See Also
    --------
    DiscriminativeNMFSeparator : Goes on to train the model for separation itself.

    Examples
    --------
    >>> from sknmfsep import SupervisedNMFSeparator
    >>> from sknmfsep.datasets import load_demo_speech
    >>> clips, labels = load_demo_speech(return_X_y=True)
    >>> separator = SupervisedNMFSeparator(32, random_state=0).fit(clips[2:], labels[2:])
    >>> separator.transform([clips[0][:32000] + clips[1][:32000]])[0].shape
    (2, 32000)
    """

    _saved = (*NMFSeparator._saved, "history", "normalization")
    n_components: Any = None
    _: KW_ONLY
    divergence: str | float = "kullback-leibler"
    sparsity: Any = 0.15
    mask_power: float | None = 2.0
    context: int = 1
    continuity: float = 0.0
    n_free_components: int = 0
    resolution: float | None = 32
    pyramid: str = "stacked"
    normalization: float | None = None
    solver: str = "accelerated"
    sample_rate: int | None = None
    max_iter: int = 10
    transform_max_iter: int | None = None
    tol: float = 0.001
    max_frames: int = 12288
    speed_change: float = 0.07
    random_state: Any = None
    n_jobs: int | None = None
    verbose: bool = False

    def partial_fit(self, X: Any, y: Any) -> Self:
        """Learn from more clips, without forgetting the earlier ones.

        A call may hold any of the sources, and may bring a new one.

        Parameters
        ----------
        X, y
            As for `fit`.

        Returns
        -------
        self : SupervisedNMFSeparator
            The updated separator.
        """
        return self._fit(X, y, partial=True)

    def _fit(self, X: Any, y: Any, *, partial: bool = False) -> Self:
        resume = partial and hasattr(self, "sources_")
        features = self._features(X, self.front_end_ if resume else None)
        clips = self._clips_by_source(features, y)
        recipe = self._recipe(features.front_end, partial)
        unfitted = self._adjusted(SupervisedStage(features.front_end, (), recipe.objective))
        if not partial:
            require_sources(list(clips), 1 if self.n_free_components else 2)
        earlier = [self._earlier(recipe, list(clips))] if resume else []
        with threads(self.n_jobs, features.clips.items[0]):
            learning = learn_dictionaries(clips, recipe, *earlier)
        sources, codebooks, self.history_, self.fingerprints_ = learning
        self.model_ = replace(unfitted, codebooks=codebooks)
        self.sources_, self.normalization_ = np.array(sources), self.normalization
        return self

    def _earlier(self, recipe: Recipe, names: list[Any]) -> Learning:
        """Return what has been learned, if the parameters and labels allow going on from it."""
        stage, known = self.model_, self.sources_.tolist()
        if isinstance(names[0], str) != isinstance(known[0], str):
            raise ValueError(f"y must use labels of the same kind as {known}; got {names}.")
        same = {
            "context, resolution or pyramid": [c.view for c in stage.codebooks] == [*recipe.views],
            "divergence": recipe.objective.divergence == stage.objective.divergence,
            "normalization": self.normalization == self.normalization_,
        }
        if changed := [name for name, holds in same.items() if not holds]:
            raise ValueError(f"{', '.join(changed)} has changed; call fit, not partial_fit.")
        return Learning(known, stage.codebooks, self.history_, self.fingerprints_)

    def _recipe(self, front_end: Analyser, partial: bool) -> Recipe:
        check_choice(self.pyramid, "pyramid", ("stacked", "top-down"))
        if self.normalization is not None:
            check_number(self.normalization, "normalization", positive=True)
        context, n_levels = check_integer(self.context, "context"), len(front_end.hop_lengths_)
        spans = [(0, n_levels)]
        if self.pyramid == "top-down":
            spans = [(level, level + 1) for level in range(n_levels)]
        return Recipe(
            tuple(View.of(front_end, *span, context, self.resolution) for span in spans),
            self.n_components,
            self.sparsity,
            Objective(
                Divergence.named(self.divergence),
                accelerated=self.solver != "mu",
                squared_steps=True,
            ),
            check_seed(self.random_state),
            check_integer(self.max_iter, "max_iter"),
            check_number(self.tol, "tol"),
            check_integer(self.max_frames, "max_frames"),
            0.0 if partial else check_number(self.speed_change, "speed_change"),
            self.normalization,
            isinstance(self.random_state, Integral) and not partial,
            bool(self.verbose),
        )

    def _adjusted(self, stage: SupervisedStage) -> SupervisedStage:
        """Return a stage with the parameters that may change after `fit`."""
        check_choice(self.solver, "solver", ("accelerated", "mu"))
        continuity, exponent = check_number(self.continuity, "continuity"), self.mask_power
        objective = replace(stage.objective, continuity=continuity, accelerated=self.solver != "mu")
        if exponent is not None:
            exponent = check_number(exponent, "mask_power", positive=True)
        n_free = check_integer(self.n_free_components, "n_free_components", 0)
        free = stage.free._replace(n_atoms=n_free)
        n_steps = 8 if objective.takes_squared_steps else 16
        if self.transform_max_iter is not None:
            n_steps = check_integer(self.transform_max_iter, "transform_max_iter")
        return replace(stage, objective=objective, n_steps=n_steps, mask_power=exponent, free=free)

    @property
    def model_(self) -> SupervisedStage:
        """The fitted stage."""
        return self._adjusted(self._model)

    @model_.setter
    def model_(self, stage: SupervisedStage) -> None:
        self._model = stage

    @property
    def n_iter_(self) -> int:
        """The most passes that a dictionary took."""
        return max(len(losses) for own in self.history_ for losses in own["losses"])

    @property
    def loss_curve_(self) -> np.ndarray:
        """The mean objective after each pass."""
        curves = [losses for own in self.history_ for losses in own["losses"]]
        return np.mean([np.pad(c, (0, self.n_iter_ - len(c)), "edge") for c in curves], axis=0)
