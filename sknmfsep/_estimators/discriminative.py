"""The discriminatively trained NMF separator."""

import warnings
from copy import deepcopy
from dataclasses import replace
from typing import Any, Self

import numpy as np

from .._audio.mixing import check_ratios
from .._audio.validation import Clips, DeferredClip
from .._nmf.divergence import Divergence
from .._nmf.unrolled import Network, initial_parameters
from .._nmf.updates import Objective
from .._training.screening import Screening, SourceAudio
from .._utils.arrays import Array, cast
from .._utils.parameters import check_integer, check_number, check_seed, check_share
from .._utils.threads import parallel_map, threads
from ..frontends import Features, FrontEnd
from .base import BaseSeparator, require_sources
from .dictionaries import require_sound, setting
from .draws import MixtureDraws, split_pieces
from .sampling import Clip
from .stage import Stage
from .supervised import SupervisedNMFSeparator
from .supervised_model import SupervisedModel
from .training import held_out_score, train
from .unrolled_model import UnrolledModel

_MOST_STEPS, _STEPS_A_SECOND = 3000, 17
_HELD_OUT_BATCHES, _HELD_OUT_CLIPS = 12, 4
# The parameters that shape only the start, so that a warm start cannot follow a change in them.
START_PARAMETERS = "sparsity", "mask_power", "resolution", "random_state"
# Held-out audio that is enough to overrule an earlier fit, in frames.
_AMPLE_FRAMES = 128
_START_STEPS, _START_POWER = 16, 2.0


class DiscriminativeNMFSeparator(BaseSeparator):
    """Supervised NMF that goes on to train, through the mask, for separation itself.

    It starts from the dictionaries of :class:`SupervisedNMFSeparator`, and unrolls the activation
    update into a few layers. Their atoms, sparsity and temporal prior, the synthesis atoms and
    the mask's exponent are then trained on mixtures drawn afresh from the clean clips. Held-out
    audio picks the best step, or keeps the supervised model if no step beats it.

    Parameters
    ----------
    n_components : int or mapping, default=64
        Atoms a source.
    divergence : str or float, default="kullback-leibler"
        "euclidean", "kullback-leibler", "itakura-saito", or the beta of a beta divergence.
    sparsity : float or mapping, default=0.13
        The L1 weight at the start, as in :class:`SupervisedNMFSeparator`.
    mask_power : float, default=1.5
        The mask's exponent at the start. It is then trained for each band.
    max_iter : int, default=None
        The training budget, in steps. None means 17 for each second of the source with the least
        audio, up to 3000, which take two to four minutes on two cores.
    n_layers : int, default=6
        Unrolled updates.
    prior_size : int, default=96
        The numbers that the temporal prior keeps for each frame.
    causal : bool, default=False
        Whether to use past frames only, as :class:`StreamingSeparator` needs.
    source_weights : mapping or sequence, default=None
        The cost of losing each source's energy, by label or in the order of `sources_`. A heavier
        source is distorted less, and lets more of the others through.
    tmr_db : float or (float, float), default=(-10, 10)
        The range of the first source's level over another's in training; the middle is likeliest.
    speed_change : float, default=0.12
        Training audio is played up to this much faster or slower, which fights overfitting. If a
        source has under four minutes, half of all crops also go through a random equaliser,
        and its own vary three times as much in speed. Zero turns all of that off.
    learning_rate : float, default=0.003
        The peak step size.
    batch_size : int, default=8
        Mixtures a step, of 128 frames each.
    validation_fraction : float, default=0.06
        The share of each source's audio that is held out.
    resolution : float or None, default=32
        As in :class:`SupervisedNMFSeparator`.
    warm_start : bool, default=False
        Whether `fit` continues from the fitted model, for another `max_iter` steps.
    sample_rate : int, default=None
        None means that of the features, or 16000 for waveforms.
    random_state : int or RandomState, default=None
        Seeds the start, the held-out audio and the mixtures.
    n_jobs : int, default=None
        Threads. None means as many as BLAS may use.
    verbose : bool, default=False
        Whether to show a progress bar.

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
        The same for the supervised model.
    best_step_ : int or None
        The step that was kept; None if the supervised model was.
    n_iter_ : int
        The steps that were run.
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

    start_: Stage
    seed_: int
    start_parameters_: dict[str, Any]
    n_held_out_: int

    def __init__(
        self,
        n_components: Any = 64,
        *,
        divergence: str | float = "kullback-leibler",
        sparsity: Any = 0.13,
        mask_power: float = 1.5,
        max_iter: int | None = None,
        n_layers: int = 6,
        prior_size: int = 96,
        causal: bool = False,
        source_weights: Any = None,
        tmr_db: float | tuple[float, float] = (-10, 10),
        speed_change: float = 0.12,
        learning_rate: float = 0.003,
        batch_size: int = 8,
        validation_fraction: float = 0.06,
        resolution: float | None = 32,
        warm_start: bool = False,
        sample_rate: int | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.divergence = divergence
        self.sparsity = sparsity
        self.mask_power = mask_power
        self.max_iter = max_iter
        self.n_layers = n_layers
        self.prior_size = prior_size
        self.causal = causal
        self.source_weights = source_weights
        self.tmr_db = tmr_db
        self.speed_change = speed_change
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.validation_fraction = validation_fraction
        self.resolution = resolution
        self.warm_start = warm_start
        self.sample_rate = sample_rate
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any) -> Self:
        """Learn the dictionaries, and train them for separation.

        Parameters
        ----------
        X : Features, array of shape (n_clips, n_samples), or list of 1-D arrays
            Clean clips, or mixtures.
        y : array of shape (n_clips,) or (n_clips, n_sources, n_samples), or list of 2-D arrays
            The label of each clean clip, or the sources of each mixture.

        Returns
        -------
        self : DiscriminativeNMFSeparator
            The fitted separator.
        """
        resume = self.warm_start and hasattr(self, "front_end_")
        features = self._features(X, self.front_end_ if resume else None)
        front_end, (names, clips) = features.front_end, self._training_clips(features, y)
        require_sources(names, 2)
        self._check_parameters()
        weights = self._weights(names.tolist())
        if resume:
            self._check_resumable(names)
        seed = self.seed_ if resume else check_seed(self.random_state)
        first = clips[0][0].waveform
        like = np.zeros(1, np.float32) if isinstance(first, DeferredClip) else first
        with threads(self.n_jobs, like):
            training, held_out, screenings = self._split(front_end, names, clips, seed)
            if resume:
                start, network = self.start_, self.network_.like(like)
            else:
                start, network = self._start(front_end, names, training, seed, like)
            ratios = check_ratios(self.tmr_db)
            draws = MixtureDraws(
                training,
                front_end,
                start.view,
                weights,
                (min(ratios), max(ratios)),
                float(self.speed_change),
                like,
            )
            self._train(start, network, draws, held_out, seed, resume)
        self.start_, self.seed_, self.sources_, self.front_end_ = start, seed, names, front_end
        earlier = [self.fingerprints_] if resume else []
        self.fingerprints_ = np.concatenate([*earlier, *(s.fingerprints for s in screenings)])
        self.start_parameters_ = self._start_parameters()
        return self

    def _start_parameters(self) -> dict[str, Any]:
        values = {name: getattr(self, name) for name in START_PARAMETERS}
        drawn = isinstance(self.random_state, np.random.RandomState | np.random.Generator)
        return deepcopy(values | {"random_state": None} if drawn else values)

    def _check_parameters(self) -> None:
        for name in ("n_layers", "prior_size", "batch_size"):
            check_integer(getattr(self, name), name)
        if self.max_iter is not None:
            check_integer(self.max_iter, "max_iter")
        check_number(self.learning_rate, "learning_rate", positive=True)
        check_number(self.mask_power, "mask_power", positive=True)
        check_ratios(self.tmr_db)
        check_share(self.speed_change, "speed_change")
        check_share(self.validation_fraction, "validation_fraction", positive=True)

    def _check_resumable(self, names: np.ndarray) -> None:
        network, sources = self.network_, self.sources_.tolist()
        fitted = {
            "the sources": sources == names.tolist(),
            "divergence": network.divergence == Divergence.named(self.divergence),
            "causal": network.causal == bool(self.causal),
            "n_layers": len(network.dictionaries) == self.n_layers,
            "prior_size": network.parameters["prior_frames"].shape[1] == self.prior_size,
            "n_components": network.sizes
            == tuple(setting(self.n_components, "n_components", name, 0) for name in sources),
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
        values = (setting(given, "source_weights", name, 0) for name in names)
        return np.array([check_number(value, "source_weights", positive=True) for value in values])

    def _split(
        self, front_end: FrontEnd, names: np.ndarray, clips: list[list[Clip]], seed: int
    ) -> tuple[list[np.ndarray], list[np.ndarray], tuple[Screening, ...]]:
        rate, fraction = front_end.sample_rate, self.validation_fraction

        def split(own: list[Clip]) -> Any:
            audio = SourceAudio([clip.waveform for clip in own], rate)
            return audio.screened(
                lambda: split_pieces(audio, rate, fraction, np.random.default_rng(seed))
            )

        splits, screenings = zip(*parallel_map(split, clips))
        for name, screening in zip(names.tolist(), screenings):
            screening.warn(name)
        require_sound([split if len(split[0]) else None for split in splits], names.tolist())
        return [split[0] for split in splits], [split[1] for split in splits], screenings

    def _start(
        self,
        front_end: FrontEnd,
        names: np.ndarray,
        audio: list[np.ndarray],
        seed: int,
        like: Array,
    ) -> tuple[Stage, Network]:
        """Return the supervised model, and the network that unrolls it."""
        supervised = SupervisedNMFSeparator(
            self.n_components,
            divergence=self.divergence,
            sparsity=self.sparsity,
            resolution=self.resolution,
            random_state=seed,
        )
        clips = Clips([cast(own, like) for own in audio], False)
        (stage,) = supervised.fit(Features(clips, front_end), names).stages_
        divergence = Divergence.named(self.divergence)
        parameters = initial_parameters(
            stage.atoms,
            stage.penalty,
            n_bands=stage.view.n_bands,
            n_layers=int(self.n_layers),
            width=int(self.prior_size),
            step=1.5 * divergence.safe_exponent,
            mask_power=self.mask_power / front_end.power,
            rng=np.random.default_rng(seed),
        )
        return stage, Network(parameters, stage.sizes, divergence, bool(self.causal))

    def _train(
        self,
        start: Stage,
        network: Network,
        draws: MixtureDraws,
        held_out: list[np.ndarray],
        seed: int,
        resume: bool,
    ) -> None:
        front_end = draws.front_end
        seconds = min(map(len, draws.audio)) / front_end.sample_rate
        n_steps = int(self.max_iter or min(_MOST_STEPS, max(1, _STEPS_A_SECOND * seconds)))
        done = self.n_iter_ if resume else 0
        # Under a few frames of held-out audio say nothing, so the supervised model then stays.
        n_held_out = min(map(len, held_out)) // front_end.hop_lengths_[0]
        trusted = n_held_out >= 8
        if (
            resume
            and self.best_step_ is not None
            and n_held_out < min(self.n_held_out_, _AMPLE_FRAMES)
        ):
            warnings.warn(
                "Too little audio is held out to judge further training, so the earlier model is "
                "kept; pass more audio, such as the earlier clips together with these.",
                stacklevel=3,
            )
            self.interrupted_: bool = False
            return
        self.n_held_out_ = n_held_out
        checking = replace(draws, audio=held_out if trusted else draws.audio, speed_change=0.0)
        batches = parallel_map(
            lambda index: checking.batch(_HELD_OUT_CLIPS, np.random.default_rng([seed, index])),
            range(_HELD_OUT_BATCHES if trusted else 1),
        )
        trained = train(
            network,
            draws,
            batches,
            n_steps=n_steps,
            batch_size=int(self.batch_size),
            rate=float(self.learning_rate),
            seed=(seed, done),
            verbose=bool(self.verbose),
        )
        supervised = _supervised_model(front_end, start, network.divergence)
        self.start_score_ = held_out_score(supervised.band_masks, batches)
        steps, scores = map(np.array, zip(*trained.checks))
        if not (trusted and trained.score > self.start_score_):
            self.best_step_: int | None = None
            reason = "No step beat it" if trusted else "Too little audio is held out to judge one"
            warnings.warn(
                f"Kept the supervised start and no discriminative step. {reason}; train on more "
                "audio, or for more steps.",
                stacklevel=3,
            )
        elif trained.step or not resume or self.best_step_ is None:
            self.best_step_ = done + trained.step
        if resume:
            self.loss_curve_: np.ndarray = np.append(self.loss_curve_, trained.losses)
            self.validation_steps_: np.ndarray = np.append(self.validation_steps_, done + steps[1:])
            self.validation_scores_: np.ndarray = np.append(self.validation_scores_, scores[1:])
        else:
            self.loss_curve_, self.validation_steps_ = trained.losses, steps
            self.validation_scores_ = scores
        self.network_: Network = trained.network
        self.n_iter_: int = done + len(trained.losses)
        self.interrupted_ = trained.interrupted
        if trained.interrupted:
            warnings.warn("Training was interrupted; the best step so far is kept.", stacklevel=3)

    def mask_model(self) -> UnrolledModel | SupervisedModel:
        if self.best_step_ is None:
            return _supervised_model(self.front_end_, self.start_, self.network_.divergence)
        return UnrolledModel(self.front_end_, self.start_.view, self.network_)


def _supervised_model(front_end: FrontEnd, stage: Stage, divergence: Divergence) -> SupervisedModel:
    return SupervisedModel(front_end, (stage,), Objective(divergence), _START_STEPS, _START_POWER)
