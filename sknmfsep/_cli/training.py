"""The commands that make and describe models."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from .._audio.recording import Recording
from .._estimators.composition import require_separator
from .._estimators.conversation import ConversationSeparator
from .._io.files import output_paths, signal_of
from .._io.model_files import load_model, save_model
from .._utils.arrays import converter
from .._utils.files import refuse_unwritable
from ..datasets import load_sources
from ..datasets._folders import load_source
from ..datasets._labels import labeled_clips
from .description import describe
from .errors import say
from .models import (
    build_model,
    chosen_front_end,
    save_if_finished,
    settings_of,
    was_interrupted,
)
from .outputs import check_outputs
from .tuning import tune

#: Enough of each source's labelled audio to choose a front end by.
GLIMPSE_SECONDS = 70


def info(args: Namespace) -> None:
    """Describe a saved model."""
    _print_facts(load_model(args.model))


def _print_facts(model: Any) -> None:
    for name, fact in describe(model).items():
        say(f"{name + ':':13}{fact}")


def refuse_a_file(args: Namespace) -> None:
    """Refuse a recording with no labels where a folder of sources is needed."""
    if args.labels is None and args.audio.is_file():
        raise ValueError(f"{args.audio} is a file; give a folder of sources, or add --labels.")


def train(args: Namespace) -> int:
    """Learn and save a model."""
    if args.add:
        return _add(args)
    if args.audio is None:
        raise ValueError("Give a folder of sources, or a recording with --labels.")
    args.output, args.plain = args.output or Path("model.npz"), args.plain or args.causal
    check_outputs(args, args.output)
    refuse_a_file(args)
    converter(args.device)
    build_model(args, plain=args.plain)  # refuses wrong settings before the work
    if args.labels is None:
        return _train(args, None)
    with Recording(args.audio, args.track) as recording:
        return _train(args, recording)


def _train(args: Namespace, recording: Recording | None) -> int:
    def load(rate: int | None, seconds: float | None = GLIMPSE_SECONDS) -> Any:
        if recording is None:
            data = load_sources(args.audio, sample_rate=rate, on_demand=True, track=args.track)
        else:
            data = labeled_clips(recording, args.labels, rate or recording.sample_rate, seconds)
        check_outputs(args, args.output, inputs=data.paths)
        output_paths(names := sorted(set(data.target.tolist())), "<recording>", None)
        if len(names) < 2 and not settings_of(args).get("n_free_components"):
            raise ValueError(
                f"Found only the source {names[0]}; add another. To take noise out of speech, "
                "'sknmfsep denoise' needs no model, and its --noise takes an example of the noise."
            )
        return data

    model = build_model(args, chosen_front_end(args, load), plain=args.plain)
    data, options = load(model[0].sample_rate, None), {}
    if args.device != "cpu":
        data.data = [converter(args.device)(clip.__array__()) for clip in data.data]
    if args.tune:
        tune(model, data, settings_of(args))
    if recording is not None and isinstance(model[-1], ConversationSeparator):
        options["nmf__unlabeled"] = [signal_of(recording, data.sample_rate)]
    path = save_if_finished(model.fit(data.data, data.target, **options), args.output, args.force)
    _print_facts(model)
    say(f"Wrote {path}")
    return 130 if was_interrupted(model) else 0


def _add(args: Namespace) -> int:
    """Teach a saved model another source, or more of one that it knows."""
    source = args.audio or args.output or Path("model.npz")
    path, model = args.output or source, load_model(source)
    if path != source:
        check_outputs(args, path)
    refuse_unwritable([path])
    separator: Any = require_separator(model)
    if not hasattr(separator, "partial_fit"):
        raise ValueError("A discriminative model cannot learn on; train it again on all sources.")
    data = load_source(args.add, separator.sample_rate_, args.track)
    known = {str(name): name for name in separator.output_names_}
    output_paths(sorted({*known, *data.target.tolist()}), "<recording>", None)
    separator.partial_fit(data.data, [known.get(label, label) for label in data.target.tolist()])
    save_model(model, path)
    _print_facts(model)
    say(f"Wrote {path}")
    return 0
