"""Building the model that a command's options describe, and saving it."""

import sys
from argparse import Namespace
from collections.abc import Callable
from itertools import chain, count
from pathlib import Path
from typing import Any

from sklearn.pipeline import Pipeline

from .._estimators.choosing import choose_front_end, front_end_with
from .._estimators.conversation import ConversationSeparator
from .._estimators.discriminative import DiscriminativeNMFSeparator
from .._estimators.refined import RefinedSeparator
from .._estimators.supervised import SupervisedNMFSeparator
from .._estimators.wrapper import innermost, nested_steps
from .._io.model_files import save_model
from .._utils.parameters import check_rate
from ..frontends import FrontEnd
from .errors import complain, say

WINDOW_PARAMETERS = {"n_fft", "win_length", "hop_length", "J", "T"}
_NAMED = "n_components", "divergence", "sparsity", "max_iter", "n_free_components"


def settings_of(args: Namespace) -> dict[str, Any]:
    """Return the parameters that the user has set."""
    named = {name: value for name in _NAMED if (value := getattr(args, name, None)) is not None}
    return named | dict(args.set)


def build_model(
    args: Namespace,
    front_end: FrontEnd | None = None,
    *,
    plain: bool = False,
    discriminative: dict[str, Any] | None = None,
) -> Pipeline:
    """Return the front end and the separators, with the user's parameters set.

    `discriminative` asks for that separator with these defaults, whatever the options say.
    """
    if front_end is None:
        front_end = front_end_with(args.front_end, stated_rate(args) or 16000)
    common: dict[str, Any] = {"random_state": args.seed, "verbose": sys.stderr.isatty()}
    separator: Any = SupervisedNMFSeparator(**common)
    settings = settings_of(args)
    if args.discriminative or discriminative:
        if settings.pop("n_free_components", 0):
            raise ValueError("--discriminative and split need every source, not free atoms.")
        common |= {"causal": getattr(args, "causal", False), **(discriminative or {})}
        separator = DiscriminativeNMFSeparator(**common)
    separator = separator if plain else ConversationSeparator(RefinedSeparator(separator))
    model = Pipeline([(args.front_end, front_end), ("nmf", separator)])
    parameters = [(step, step.get_params(deep=False)) for step in nested_steps(model)]
    for name, value in settings.items():
        if not (
            owners := [step for step, own in parameters if name in own and name != "separator"]
        ):
            known = sorted({key for _, own in parameters for key in own} - {"separator"})
            raise ValueError(f"This model has no parameter {name!r}; it has {', '.join(known)}.")
        for step in owners:
            step.set_params(**{name: value})
    return model


def stated_rate(args: Namespace) -> int | None:
    """Return the model's rate, if the user has set it."""
    rate = dict(args.set).get("sample_rate", args.sample_rate)
    return None if rate is None else check_rate(rate, "--sample-rate")


def chosen_front_end(args: Namespace, load: Callable[[int | None], Any]) -> FrontEnd:
    """Choose what the user has not set. `load` gives the examples at a rate, or at their own."""
    rate = stated_rate(args)
    data = load(rate)
    options = {"kind": args.front_end, "resample": rate is None, "random_state": args.seed}
    front_end = choose_front_end(data.data, data.target, data.sample_rate, **options)
    if WINDOW_PARAMETERS & set(dict(args.set)):
        return front_end_with(args.front_end, front_end.sample_rate)
    window = 4000 * front_end._prepared().hop_lengths_[0] / front_end.sample_rate
    say(f"Chose a rate of {front_end.sample_rate} Hz and a window of {window:.4g} ms.")
    return front_end


def save_if_finished(model: Pipeline, path: Path, overwrite: bool) -> Path:
    """Save a model. Half a run must not replace a finished one, so it goes beside that."""
    if was_interrupted(model):
        suffixes = chain([""], (f".interrupted{n if n > 1 else ''}" for n in count(1)))
        path = next(name for s in suffixes if not (name := path.with_stem(path.stem + s)).exists())
        complain(f"saved the best model so far as {path}", "note")
    save_model(model, path, overwrite=overwrite)
    return path


def was_interrupted(model: Pipeline) -> bool:
    """Tell whether Ctrl-C ended a fitted model's training."""
    return getattr(innermost(model[-1]), "interrupted_", False)
