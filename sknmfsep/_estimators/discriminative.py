"""The discriminatively trained NMF separator."""

import warnings
from copy import deepcopy
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from .._audio.mixing import check_ratios
from .._audio.validation import DeferredClip
from .._nmf.divergence import Divergence
from .._nmf.updates import Objective
from .._stages.supervised import SupervisedStage
from .._stages.unrolled import UnrolledStage
from .._stages.views import View
from .._training.batches import MixtureDraws
from .._training.dictionaries import Recipe, setting
from .._training.discriminative import supervised_start, unroll
from .._training.loop import FEWEST_FRAMES, Trained, train
from .._training.pools import hold_out
from .._utils.parameters import check_integer, check_number, check_seed
from .._utils.threads import threads
from .base import require_sources
from .nmf import NMFSeparator

# Held-out audio that is enough to overrule an earlier fit, in frames.
_AMPLE_FRAMES = 128


@dataclass(eq=False, repr=False)
class DiscriminativeNMFSeparator(NMFSeparator):
    """Supervised NMF that goes on to train, through the mask, for separation itself.

    It starts from the dictionaries of :class:`SupervisedNMFSeparator`, and unrolls the activation
    update into a few layers. Their atoms, sparsity and temporal prior, the synthesis atoms and
    the mask's exponent are then trained on mixtures drawn afresh from the clean clips. Held-out
    audio picks the best step, or keeps the supervised model if no step beats it.

    Parameters
    ----------
    n_components : int or mapping, default=64
        Atoms per source.
    divergence : str or float, default="kullback-leibler"
        "euclidean", "kullback-leibler", "itakura-saito", or the beta of a beta divergence.
    sparsity : float or mapping, default=0.13
        The L1 weight at the start, as in :class:`SupervisedNMFSeparator`.
    mask_power : float, default=1.5
        The mask's exponent at the start. It is then trained for each band.
    max_iter : int, default=None
        The number of training steps. None means 17 for each second of the source with the least
        audio, up to 3000.
    n_layers : int, default=6
        The number of unrolled updates.
    prior_size : int, default=96
        The size of the state that the temporal prior keeps for each frame.
    causal : bool, default=False
        Whether to use past frames only, as :class:`StreamingSeparator` needs.
    source_weights : mapping or sequence, default=None
        The cost of losing each source's energy, by label or in the order of `sources_`. A heavier
        source is distorted less, and lets more of the others through.
    tmr_db : float or (float, float), default=(-10, 10)
        The range of the first source's level over another's in training, in dB. Levels near the
        middle are drawn most often.
    speed_change : float, default=0.12
        Training audio is played up to this much faster or slower, which reduces overfitting. If any
        source has under four minutes of audio, half of all crops also go through a random
        equaliser, and that source's speed varies three times as much in them. Zero turns all of
        this off.
    turn_share : float, default=None
        The share of crops in which a source starts or stops, for training on the very recording
        that is to be separated. More crops then hold one source alone, and none is equalised.
        None means 0, or 0.35 where a :class:`ConversationSeparator` has unlabelled audio.
    learning_rate : float, default=0.003
        The peak step size.
    batch_size : int, default=8
        Mixtures per step, of 128 frames each.
    validation_fraction : float, default=0.06
        The share of each source's audio that is held out.
    resolution : float or None, default=32
        As in :class:`SupervisedNMFSeparator`.
    warm_start : bool, default=False
        Whether `fit` continues from the fitted model, for another `max_iter` steps.
    sample_rate, n_jobs, verbose
        As in :class:`SupervisedNMFSeparator`.
    random_state : int or RandomState, default=None
        Seeds the start, the held-out audio and the mixtures.

    Attributes
    ----------
    sources_ : ndarray of shape (n_sources,)
        The sorted labels, or ``arange(n_sources)``.
    components_ : array of shape (n_atoms, n_features)
        The non-negative synthesis atoms, each of unit norm.
    component_sources_ : ndarray of shape (n_atoms,)
        The source of each atom.
    loss_curve_ : ndarray of shape (n_iter,)
        The error at each step, in dB against the mixture.
    validation_steps_, validation_scores_ : ndarray of shape (n_checks,)
        The validation curve: how far the held-out error lay under the mixture, in dB.
    start_score_ : float
        The held-out score of the supervised model that training started from.
    best_step_ : int or None
        The step that was kept; None if the supervised model was.
    n_iter_ : int
        The number of steps that were run.
    interrupted_ : bool
        Whether Ctrl-C ended the last `fit`, which then keeps the best step so far.
    front_end_ : FrontEnd
        The front end that was used.

    Examples
    --------
    >>> from sknmfsep import DiscriminativeNMFSeparator
    >>> from sknmfsep.datasets import load_demo_speech
    >>> clips, labels = load_demo_speech(return_X_y=True)
    >>> separator = DiscriminativeNMFSeparator(16, max_iter=20, random_state=0).fit(clips, labels)
    >>> separator.validation_steps_
    array([ 0, 10, 20])
    """

    _saved = (
        *NMFSeparator._saved,
        *("start", "network", "seed", "start_parameters", "n_held_out", "interrupted", "n_iter"),
        *("start_score", "best_step", "loss_curve", "validation_steps", "validation_scores"),
    )

    n_components: Any = 64
    _: KW_ONLY
    divergence: str | float = "kullback-leibler"
    sparsity: Any = 0.13
    mask_power: float = 1.5
    max_iter: int | None = None
    n_layers: int = 6
    prior_size: int = 96
    causal: bool = False
    source_weights: Any = None
    tmr_db: float | tuple[float, float] = (-10, 10)
    speed_change: float = 0.12
    turn_share: float | None = None
    learning_rate: float = 0.003
    batch_size: int = 8
    validation_fraction: float = 0.06
    resolution: float | None = 32
    warm_start: bool = False
    sample_rate: int | None = None
    random_state: Any = None
    n_jobs: int | None = None
    verbose: bool = False

    if TYPE_CHECKING:
        start_: SupervisedStage = field(init=False)
        network_: UnrolledStage = field(init=False)
        seed_: int = field(init=False)
        n_held_out_: int = field(init=False)
        n_iter_: int = field(init=False)
        best_step_: int | None = field(init=False)

    def _fit(self, X: Any, y: Any) -> Self:
        resume = self.warm_start and hasattr(self, "sources_")
        features = self._features(X, self.front_end_ if resume else None)
        front_end, clips = features.front_end, self._clips_by_source(features, y)
        require_sources(list(clips), 2)
        self._check_parameters()
        weights, ratios = self._weights(list(clips)), check_ratios(self.tmr_db)
        if resume:
            self._check_resumable(list(clips))
        seed = self.seed_ if resume else check_seed(self.random_state)
        view = View.of(front_end, 0, features.n_levels, 1, self.resolution)
        objective = Objective(Divergence.named(self.divergence))
        first = features.clips.items[0]
        like = np.zeros(1, np.float32) if isinstance(first, DeferredClip) else first
        with threads(self.n_jobs, like):
            audio, held_out, prints = hold_out(clips, self.validation_fraction, seed)
            n_held_out = min(map(len, held_out)) // front_end.hop_lengths_[0]
            if not resume:
                recipe = Recipe((view,), self.n_components, self.sparsity, objective, seed)
                start = supervised_start(dict(zip(clips, audio)), front_end, recipe, like)
                shape = int(self.n_layers), int(self.prior_size), bool(self.causal)
                stage = unroll(start, *shape, self.mask_power, seed)
            elif self.best_step_ is not None and n_held_out < min(self.n_held_out_, _AMPLE_FRAMES):
                warnings.warn(
                    "Too little audio is held out to judge further training, so the earlier model "
                    "is kept; pass more audio, such as the earlier clips together with these.",
                    stacklevel=2,
                )
                return self
            else:
                start, stage = self.start_, self.network_
            turns = check_number(self.turn_share or 0, "turn_share")
            variety = (min(ratios), max(ratios)), float(self.speed_change)
            trained = train(
                stage.network.like(like),
                MixtureDraws(audio, front_end, view, weights, *variety, like, turns),
                start,
                held_out,
                n_steps=self.max_iter,
                batch_size=int(self.batch_size),
                rate=float(self.learning_rate),
                seed=(seed, self.n_iter_ if resume else 0),
                verbose=bool(self.verbose),
            )
        self.start_, self.network_ = start, replace(stage, network=trained.network)
        self.seed_, self.sources_, self.n_held_out_ = seed, np.array(list(clips)), n_held_out
        self.start_parameters_ = self._start_parameters()
        self.fingerprints_ = np.append(self.fingerprints_, prints) if resume else prints
        self._store(trained, resume)
        return self

    def _store(self, trained: Trained, resume: bool) -> None:
        """Add a run to the curves, and keep its network if that beats the start."""
        done, (steps, scores) = self.n_iter_ if resume else 0, map(np.array, zip(*trained.checks))
        curves = {
            "loss_curve_": trained.losses,
            "validation_steps_": done + steps[int(resume) :],
            "validation_scores_": scores[int(resume) :],
        }
        for name, values in curves.items():
            setattr(self, name, np.append(getattr(self, name), values) if resume else values)
        self.n_iter_, self.start_score_ = done + len(trained.losses), trained.start_score
        self.interrupted_, judged = trained.interrupted, self.n_held_out_ >= FEWEST_FRAMES
        if judged and trained.score > trained.start_score:
            self.model_ = self.network_
            if trained.step or not resume or self.best_step_ is None:
                self.best_step_ = done + trained.step
        else:
            self.model_, self.best_step_ = self.start_, None
            reason = "No step beat it" if judged else "Too little audio is held out to judge one"
            warnings.warn(
                f"Kept the supervised start and no discriminative step. {reason}; train on more "
                "audio, or for more steps.",
                stacklevel=3,
            )
        if trained.interrupted:
            warnings.warn("Training was interrupted; the best step so far is kept.", stacklevel=3)

    def _start_parameters(self) -> dict[str, Any]:
        """Return what shapes only the start, so that a warm start cannot follow a change in it."""
        names = "sparsity", "mask_power", "resolution", "random_state"
        values = {name: getattr(self, name) for name in names}
        drawn = isinstance(self.random_state, np.random.RandomState | np.random.Generator)
        return deepcopy(values | {"random_state": None} if drawn else values)

    def _check_parameters(self) -> None:
        for name in ("n_layers", "prior_size", "batch_size"):
            check_integer(getattr(self, name), name)
        if self.max_iter is not None:
            check_integer(self.max_iter, "max_iter")
        check_number(self.learning_rate, "learning_rate", positive=True)
        check_number(self.mask_power, "mask_power", positive=True)
        check_number(self.speed_change, "speed_change")
        check_number(self.validation_fraction, "validation_fraction", positive=True)

    def _check_resumable(self, names: list[Any]) -> None:
        network, sources = self.network_.network, self.sources_.tolist()
        fitted = {
            "the sources": sources == names,
            "divergence": network.divergence == Divergence.named(self.divergence),
            "causal": network.causal == bool(self.causal),
            "n_layers": len(network.layers) == self.n_layers,
            "prior_size": network.parameters["prior_frames"].shape[1] == self.prior_size,
            "n_components": network.sizes
            == tuple(setting(self.n_components, "n_components", name) for name in sources),
        }
        fitted |= {k: v == self.start_parameters_[k] for k, v in self._start_parameters().items()}
        if changed := [name for name, same in fitted.items() if not same]:
            raise ValueError(f"warm_start cannot change {', '.join(changed)}; set it to False.")

    def _weights(self, names: list[Any]) -> np.ndarray:
        given = self.source_weights
        if given is None:
            return np.ones(len(names))
        if not hasattr(given, "keys"):
            if np.shape(given) != (len(names),):
                raise ValueError(f"source_weights needs one value for each of {names}.")
            given = dict(zip(names, given))
        values = (setting(given, "source_weights", name) for name in names)
        return np.array([check_number(value, "source_weights", positive=True) for value in values])
