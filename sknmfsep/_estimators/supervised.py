"""The supervised NMF separator."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np

from .._nmf.divergence import Divergence
from .._nmf.learning import Learned
from .._nmf.updates import Objective
from .._utils.parameters import check_choice, check_integer, check_number, check_seed, check_share
from .._utils.threads import threads
from ..frontends import FrontEnd
from .base import BaseSeparator, require_sources
from .dictionaries import (
    Recipe,
    assemble,
    feature_scales,
    learn_dictionaries,
    require_sound,
    sample_sources,
    setting,
)
from .stage import Stage
from .supervised_model import SupervisedModel
from .views import View

_ATOMS, _ATOMS_IF_COSTLY = 192, 384


class SupervisedNMFSeparator(BaseSeparator):
    """Separate sources with a sparse NMF dictionary learned from clean clips of each.

    Parameters
    ----------
    n_components : int, mapping or sequence, default=None
        Atoms a source. A mapping sets it by source, a sequence by level. None means 192, or 384
        behind a costly front end such as scattering, where more atoms add little to the time.
    divergence : str or float, default="kullback-leibler"
        "euclidean", "kullback-leibler", "itakura-saito", or the beta of a beta divergence.
    sparsity : float, mapping or sequence, default=0.15
        The L1 weight on the activations of unit-norm atoms, by source or level as above.
        About 0 to 1 suits every divergence, front end, level and amount of data.
    mask_power : float or None, default=2.0
        The exponent of the soft mask on magnitudes; 2 is Wiener's. None rebuilds each source from
        its model and the mixture's phase, and the estimates then do not sum to the mixture.
    context : int, default=1
        Consecutive frames in an atom.
    continuity : float, default=0.0
        The weight on squared jumps in the activations when separating; try 0.1 to 1.
    n_free_components : int, default=0
        Atoms learned from each mixture for a source never heard, which is returned last.
    resolution : float or None, default=32
        Neighbouring features share one gain, in bands of up to ``frequency / resolution``. That
        turns 513 STFT bins into 155 bands. None keeps every feature apart.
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
        The most passes over a source's frames.
    transform_max_iter : int, default=16
        The updates of each frame's activations when separating.
    tol : float, default=1e-3
        Learning stops once a pass lowers the loss by less than this share.
    max_frames : int, default=12288
        The most frames a source is learned from. They are drawn from all its clips.
    speed_change : float, default=0.07
        In `fit`, a source with under four minutes of audio is also learned from copies played
        this much faster and slower, so that its atoms fit other pitches and voices.
    random_state : int or RandomState, default=None
        Seeds the sample and the first atoms.
    n_jobs : int, default=None
        Threads. None means as many as BLAS may use, which joblib lowers inside its workers.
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
        The most passes that a dictionary took.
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

    stages_: tuple[Stage, ...]
    learned_: list[list[Learned]]
    beta_: float
    usual_rms_: list[float]
    normalization_: float | None

    def __init__(
        self,
        n_components: Any = None,
        *,
        divergence: str | float = "kullback-leibler",
        sparsity: Any = 0.15,
        mask_power: float | None = 2.0,
        context: int = 1,
        continuity: float = 0.0,
        n_free_components: int = 0,
        resolution: float | None = 32,
        pyramid: str = "stacked",
        normalization: float | None = None,
        solver: str = "accelerated",
        sample_rate: int | None = None,
        max_iter: int = 10,
        transform_max_iter: int = 16,
        tol: float = 1e-3,
        max_frames: int = 12288,
        speed_change: float = 0.07,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.divergence = divergence
        self.sparsity = sparsity
        self.mask_power = mask_power
        self.context = context
        self.continuity = continuity
        self.n_free_components = n_free_components
        self.resolution = resolution
        self.pyramid = pyramid
        self.normalization = normalization
        self.solver = solver
        self.sample_rate = sample_rate
        self.max_iter = max_iter
        self.transform_max_iter = transform_max_iter
        self.tol = tol
        self.max_frames = max_frames
        self.speed_change = speed_change
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any) -> Self:
        """Learn a dictionary for each source.

        Parameters
        ----------
        X : Features, array of shape (n_clips, n_samples), or list of 1-D arrays
            Clean clips, or mixtures.
        y : array of shape (n_clips,) or (n_clips, n_sources, n_samples), or list of 2-D arrays
            The label of each clean clip, or the sources of each mixture.

        Returns
        -------
        self : SupervisedNMFSeparator
            The fitted separator.
        """
        return self._learn(X, y, partial=False)

    def partial_fit(self, X: Any, y: Any) -> Self:
        """Learn from more clips, without forgetting the earlier ones.

        A call may hold any of the sources, and may bring a new one.

        Parameters
        ----------
        X : Features, array of shape (n_clips, n_samples), or list of 1-D arrays
            Clean clips, or mixtures.
        y : labels or sources
            As for `fit`.

        Returns
        -------
        self : SupervisedNMFSeparator
            The updated separator.
        """
        return self._learn(X, y, partial=True)

    def _learn(self, X: Any, y: Any, *, partial: bool) -> Self:
        resume = partial and hasattr(self, "front_end_")
        features = self._features(X, self.front_end_ if resume else None)
        names, clips = self._training_clips(features, y)
        self._separation_settings()
        if not partial:
            require_sources(names, 1 if self.n_free_components else 2)
        known = dict(zip(self.sources_.tolist(), self.learned_)) if resume else {}
        if resume and (names.dtype.kind == "U") != (self.sources_.dtype.kind == "U"):
            raise ValueError(f"y must use labels of the same kind as {list(known)}; got {names}.")
        heard = dict(zip(names.tolist(), clips))
        sources = sorted({*known, *heard})
        recipe = self._recipe(features.front_end, sources, partial)
        priors = [known.get(source) for source in sources]
        if resume:
            self._check_resumable(recipe, priors)
        usual = dict(zip(known, self.usual_rms_)) if resume else {}
        with threads(self.n_jobs, features.clips.items[0]):
            samples, screenings = zip(
                *sample_sources(
                    recipe,
                    features.front_end,
                    [heard.get(source, []) for source in sources],
                    [usual.get(source, 0.0) for source in sources],
                )
            )
            for source, screening in zip(sources, screenings):
                screening.warn(source)
            require_sound([prior or sample for prior, sample in zip(priors, samples)], sources)
            if resume:
                scales = [stage.scale for stage in self.stages_]
            else:
                scales = feature_scales([s for s in samples if s], recipe.views, self.normalization)
            learned = learn_dictionaries(recipe, samples, scales, priors)
        self.learned_ = [own for own in learned if own is not None]
        self.stages_ = assemble(recipe, self.learned_, scales)
        self.beta_, self.seed_ = recipe.objective.divergence.beta, recipe.seed
        self.sources_, self.front_end_ = np.array(sources), features.front_end
        self.usual_rms_ = [screening.usual_rms for screening in screenings]
        earlier = [self.fingerprints_] if resume else []
        self.fingerprints_ = np.concatenate([*earlier, *(s.fingerprints for s in screenings)])
        self.normalization_ = self.normalization
        return self

    def _check_resumable(self, recipe: Recipe, priors: Sequence[list[Learned] | None]) -> None:
        same = {
            "context, resolution or pyramid": recipe.views == [s.view for s in self.stages_],
            "divergence": recipe.objective.divergence.beta == self.beta_,
            "normalization": self.normalization == self.normalization_,
            "n_components": all(
                prior is None or [one.atoms.shape[0] for one in prior] == sizes
                for prior, sizes in zip(priors, recipe.sizes)
            ),
        }
        if changed := [name for name, holds in same.items() if not holds]:
            raise ValueError(f"{', '.join(changed)} has changed; call fit, not partial_fit.")

    def _recipe(self, front_end: FrontEnd, sources: Sequence[Any], partial: bool) -> Recipe:
        check_choice(self.pyramid, "pyramid", ("stacked", "top-down"))
        if self.normalization is not None:
            check_number(self.normalization, "normalization", positive=True)
        context, n_levels = check_integer(self.context, "context"), len(front_end.hop_lengths_)
        if self.resolution is not None:
            check_number(self.resolution, "resolution", positive=True)
        spans = [(0, n_levels)]
        if self.pyramid == "top-down":
            spans = [(level, level + 1) for level in range(n_levels)]
        views = [View.of(front_end, *span, context, self.resolution) for span in spans]

        default = _ATOMS_IF_COSTLY if front_end.costly else _ATOMS

        def size(source: Any, view: View) -> int:
            value = setting(self.n_components, "n_components", source, view.level)
            return default if value is None else check_integer(value, "n_components")

        def sparsity(source: Any, view: View) -> float:
            return check_number(setting(self.sparsity, "sparsity", source, view.level), "sparsity")

        return Recipe(
            views,
            [[size(source, view) for view in views] for source in sources],
            [[sparsity(source, view) for view in views] for source in sources],
            self._objective(Divergence.named(self.divergence)),
            check_integer(self.max_iter, "max_iter"),
            check_number(self.tol, "tol"),
            check_integer(self.max_frames, "max_frames"),
            0.0 if partial else check_share(self.speed_change, "speed_change"),
            check_seed(self.random_state),
            isinstance(self.random_state, Integral) and not partial,
            bool(self.verbose),
        )

    def _objective(self, divergence: Divergence) -> Objective:
        check_choice(self.solver, "solver", ("accelerated", "mu"))
        continuity = check_number(self.continuity, "continuity")
        return Objective(divergence, 0.0, continuity, self.solver == "accelerated")

    def _separation_settings(self) -> tuple[int, float | None, int]:
        """Check the parameters that may change after `fit`."""
        exponent = self.mask_power
        return (
            check_integer(self.transform_max_iter, "transform_max_iter"),
            None if exponent is None else check_number(exponent, "mask_power", positive=True),
            check_integer(self.n_free_components, "n_free_components", 0),
        )

    def mask_model(self) -> SupervisedModel:
        objective = self._objective(Divergence(self.beta_))
        settings = self._separation_settings()
        return SupervisedModel(self.front_end_, self.stages_, objective, *settings, self.seed_)

    @property
    def n_iter_(self) -> int:
        """The most passes that a dictionary took."""
        return max(len(one.losses) for own in self.learned_ for one in own)

    @property
    def loss_curve_(self) -> np.ndarray:
        """The mean objective after each pass."""
        curves = [one.losses for own in self.learned_ for one in own]
        return np.mean([np.pad(c, (0, self.n_iter_ - len(c)), "edge") for c in curves], axis=0)
