"""The commands that score a model, by metrics or by listeners."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from .._estimators.composition import require_separator
from .._io.model_files import load_model
from .._report.evaluation import check_report_extras, write_report
from .._scoring.evaluation import leakage_alone, summarize_scores, tabulate, warn_if_trained_on
from .._scoring.scorers import named_metrics, run_trials
from .._utils.arrays import converter
from ..datasets import load_labeled_audio, load_sources
from ..listening._page import key_path, write_listening_test
from ..listening._ratings import opinion_scores, read_ratings
from .errors import say
from .outputs import check_outputs
from .training import refuse_a_file


def _clips(args: Namespace, rate: int, *outputs: Path | None) -> Any:
    """Load the clips, with the outputs checked before and against what was found."""
    check_outputs(args, *outputs)
    refuse_a_file(args)
    to_device = converter(getattr(args, "device", "cpu"))
    if args.labels is None:
        data = load_sources(args.audio, sample_rate=rate, track=args.track)
    else:
        data = load_labeled_audio(args.audio, args.labels, sample_rate=rate, track=args.track)
    check_outputs(args, *outputs, inputs=data.paths)
    data.data = [to_device(clip) for clip in data.data]
    return data


def _held_out(args: Namespace, *outputs: Path | None) -> tuple[Any, Any, Any, Any]:
    """Return the model, the clips, labels of the kind that the model has, and the clips' files."""
    model = load_model(args.model)
    separator = require_separator(model)
    data = _clips(args, separator.sample_rate_, *outputs)
    names = {str(name): name for name in separator.sources_.tolist()}
    args.target = names.get(args.target, args.target)
    known = all(label in names for label in data.target)
    labels = [names[label] for label in data.target] if known else data.target
    return model, data.data, labels, data.paths


def evaluate(args: Namespace) -> None:
    """Score a model on held-out clips."""
    for metric in named_metrics(args.metrics, {}).values():
        metric.check_extras()
    if args.report:
        check_report_extras()
    model, clips, labels, paths = _held_out(args, args.csv, args.report)
    warn_if_trained_on(model, clips, labels)
    rate = require_separator(model).sample_rate_
    trials = run_trials(model, clips, labels, args.tmr_db, args.target)
    scores = tabulate(trials, args.metrics, rate)
    leakage = leakage_alone(model, trials)
    say(summarize_scores(scores, leakage, args.target))
    if args.csv:
        scores.to_csv(args.csv)
    if args.report:
        files = [path for path in (args.audio, args.labels) if path]
        names = {"model": args.model, "files": files, "clip_names": paths, "target": args.target}
        write_report(args.report, trials, scores, rate, leakage=leakage, **names)


def listen(args: Namespace) -> None:
    """Write a listening test."""
    key = write_listening_test(
        *_held_out(args, args.output, key_path(args.output))[:3],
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
    check_outputs(args, args.csv, inputs=args.ratings)
    ratings = read_ratings(args.key, args.ratings)
    table = opinion_scores(ratings)
    say(table, "", opinion_scores(ratings, "condition"))
    if args.csv:
        table.to_csv(args.csv)
