"""One function a command, each of which only calls the library and prints."""

import sys
from argparse import Namespace
from itertools import chain, count
from pathlib import Path
from typing import Any

from .._estimators.composition import require_separator
from .._io.files import output_paths, separate_file
from .._io.model_files import load_model, save_model
from .._io.reruns import expand, is_done, model_digest
from .._report.evaluation import check_report_extras, write_report
from .._scoring.evaluation import tabulate, warn_if_trained_on
from .._scoring.scorers import named_metrics, run_trials
from .._utils.arrays import converter
from .._utils.files import refuse_collisions, refuse_overwriting, refuse_unwritable
from .._utils.parameters import check_rate
from ..datasets import load_labeled_audio, load_sources
from ..listening._page import key_path, write_listening_test
from ..listening._ratings import summarize_ratings
from .demo import run_demo
from .description import describe
from .errors import USER_ERRORS, complain, say
from .tuning import build_pipeline, tune


def _check_outputs(args: Namespace, *outputs: Path | None, inputs: Any = ()) -> None:
    paths = [path for path in outputs if path is not None]
    given = [getattr(args, name, None) for name in ("model", "audio", "labels", "key")]
    refuse_collisions(paths, list(map(str, paths)))
    refuse_overwriting(paths, overwrite=args.force, inputs=[*filter(None, given), *inputs])
    refuse_unwritable(paths)


def _clips(args: Namespace, rate: int, *outputs: Path | None, on_demand: bool = False) -> Any:
    """Load the clips, with the outputs checked before and against what was found."""
    _check_outputs(args, *outputs)
    device = getattr(args, "device", "cpu")
    to_device = converter(device)
    if args.labels is not None:
        data = load_labeled_audio(args.audio, args.labels, sample_rate=rate, track=args.track)
    elif args.audio.is_file():
        raise ValueError(f"{args.audio} is a file; give a folder of sources, or add --labels.")
    else:
        data = load_sources(
            args.audio, sample_rate=rate, track=args.track, on_demand=on_demand and device == "cpu"
        )
    _check_outputs(args, *outputs, inputs=data.paths)
    if device != "cpu":
        data.data = [to_device(clip) for clip in data.data]
    return data


def _held_out(args: Namespace, *outputs: Path | None) -> tuple[Any, Any, Any]:
    """Return the model, the clips, and labels of the kind that the model has."""
    model = load_model(args.model)
    separator = require_separator(model)
    data = _clips(args, separator.sample_rate_, *outputs)
    names = {str(name): name for name in separator.sources_.tolist()}
    args.target = names.get(args.target, args.target)
    known = all(label in names for label in data.target)
    return model, data.data, [names[label] for label in data.target] if known else data.target


def demo(args: Namespace) -> None:
    """Separate the embedded voices."""
    names = (Path(f"sknmfsep-demo{f'-{n}' if n > 1 else ''}") for n in count(1))
    folder = args.output or next(name for name in names if not name.exists())
    scores, paths = run_demo(folder, overwrite=args.force)
    say(scores, *(f"Wrote {path}" for path in paths))
    say("These voices are synthetic, so these scores say nothing about real ones.")


def train(args: Namespace) -> int:
    """Learn and save a model."""
    names = "n_components", "divergence", "sparsity", "max_iter", "n_free_components"
    settings = {name: value for name in names if (value := getattr(args, name)) is not None}
    if args.discriminative:
        if settings.pop("n_free_components", 0):
            raise ValueError(
                "--discriminative needs examples of every source, not free components."
            )
        settings["causal"] = args.causal
    settings |= {"random_state": args.seed, "verbose": sys.stderr.isatty()}
    check_rate(args.sample_rate, "--sample-rate")
    pipeline = build_pipeline(args.front_end, args.sample_rate, args.discriminative, **settings)
    data = _clips(args, args.sample_rate, args.output, on_demand=True)
    if len(set(data.target)) < 2 and not args.n_free_components:
        raise ValueError(
            f"Found only the source {data.target[0]}; add another, or pass --n-free-components 8."
        )
    output_paths(sorted(set(data.target.tolist())), "<recording>", None)
    if args.tune:
        pipeline.set_params(**tune(pipeline, data.data, data.target, data.groups, settings))
    path = args.output
    if interrupted := getattr(pipeline.fit(data.data, data.target)[-1], "interrupted_", False):
        # Half a run must not replace a finished model.
        suffixes = chain([""], (f".interrupted{n if n > 1 else ''}" for n in count(1)))
        paths = (args.output.with_stem(args.output.stem + suffix) for suffix in suffixes)
        path = next(name for name in paths if not name.exists())
    save_model(pipeline, path, overwrite=args.force)
    _print_facts(pipeline)
    say(f"Wrote {path}")
    return 130 if interrupted else 0


def separate(args: Namespace) -> int:
    """Separate files; one that fails does not stop the rest."""
    model = load_model(args.model)
    converter(args.device)
    separator = require_separator(model)
    names, digest = separator.output_names_, model_digest(separator)
    inputs, ours = expand(args.recordings, digest)
    if ours:
        complain(f"passed over {len(ours)} earlier output(s), such as {ours[0]}", "note")
    outputs = {path: output_paths(names, path, args.output) for path in inputs}
    owners = [str(path) for path in inputs for _ in names]
    refuse_collisions([output for own in outputs.values() for output in own], owners)
    status = 0
    for path, own in outputs.items():
        try:
            if not args.force and is_done(path, args.track, own, digest):
                complain(f"skipped {path}: this model has separated it already", "note")
                continue
            _check_outputs(args, *own, inputs=inputs)
            options = {"overwrite": args.force, "device": args.device, "track": args.track}
            written = separate_file(
                model, path, args.output, verbose=sys.stderr.isatty(), **options
            )
            say(*written)
        except USER_ERRORS as error:
            complain(error)
            status = 1
    return status


def evaluate(args: Namespace) -> None:
    """Score a model on held-out clips."""
    for metric in named_metrics(args.metrics, {}).values():
        metric.check_extras()
    if args.report:
        check_report_extras()
    model, clips, labels = _held_out(args, args.csv, args.report)
    warn_if_trained_on(model, clips, labels)
    rate = require_separator(model).sample_rate_
    trials = run_trials(model, clips, labels, args.tmr_db, args.target)
    scores = tabulate(trials, args.metrics, rate)
    say(scores)
    if args.csv:
        scores.to_csv(args.csv)
    if args.report:
        write_report(args.report, trials, scores, rate)


def _print_facts(model: Any) -> None:
    for name, fact in describe(model).items():
        say(f"{name + ':':13}{fact}")


def info(args: Namespace) -> None:
    """Describe a saved model."""
    _print_facts(load_model(args.model))


def listen(args: Namespace) -> None:
    """Write a listening test."""
    key = write_listening_test(
        *_held_out(args, args.output, key_path(args.output)),
        args.output,
        tmr_db=args.tmr_db,
        target=args.target,
        n_mixtures=args.n_mixtures,
        random_state=args.seed,
        overwrite=args.force,
    )
    say(f"Send {args.output} to your listeners. Keep {key} for 'sknmfsep mos'.")


def mos(args: Namespace) -> None:
    """Summarise listeners' ratings."""
    _check_outputs(args, args.csv, inputs=args.ratings)
    table = summarize_ratings(args.key, args.ratings)
    say(table)
    if args.csv:
        table.to_csv(args.csv)
