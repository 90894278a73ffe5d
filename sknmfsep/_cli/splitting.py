"""The command that takes a conversation to a track per person."""

import os
import sys
import warnings
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .._audio.labels import audacity_text, rttm_text
from .._audio.validation import Clips
from .._estimators.conversation import MOST_TALKERS, speaker_names
from .._io.files import open_recording, output_paths, signal_of, write_sources
from .._report.conversation import write_conversation_report
from .._stages.turns import timeline_of
from .._turns.activity import overlap_seconds
from .._utils.files import safe_name, write_text
from ..datasets import load_sources
from ..datasets._labels import label_names, labeled_clips
from ..frontends import Features, FrontEnd
from .errors import complain, say
from .models import build_model, chosen_front_end, save_if_finished, was_interrupted
from .outputs import check_outputs
from .training import GLIMPSE_SECONDS

_LABELLED_SECONDS = 300
# With the recording itself to learn from, its voices need little variation, and even seconds of
# discriminative training pay.
_BRIEF = {"speed_change": 0.05, "max_iter": 180, "batch_size": 4, "n_layers": 3}
_THOROUGH = {"speed_change": 0.05, "max_iter": 1500}


def _names(args: Namespace, first: Path) -> list[str]:
    if args.speakers is not None:
        return speaker_names(args.speakers)
    if args.labels:
        names = label_names(args.labels, first.stem)
    else:
        names = sorted(set(load_sources(args.examples, on_demand=True).target.tolist()))
    if not 2 <= len(names) <= MOST_TALKERS:
        raise ValueError(f"A conversation needs 2 to {MOST_TALKERS} talkers, but found {names}.")
    return names


def _model(args: Namespace, front_end: FrontEnd | None = None) -> Any:
    return build_model(args, front_end, discriminative=_THOROUGH if args.discriminative else _BRIEF)


def _fitted(args: Namespace, recording: Any) -> Any:
    def load(rate: int | None, seconds: float = GLIMPSE_SECONDS) -> Any:
        if args.examples:
            return load_sources(args.examples, sample_rate=rate, on_demand=True)
        return labeled_clips(recording, args.labels, rate or recording.sample_rate, seconds)

    model = _model(args, None if args.speakers else chosen_front_end(args, load))
    if not args.discriminative:
        # The user asked for no such training, so keeping its start is nothing to warn of.
        warnings.filterwarnings("ignore", "Kept the supervised start|Training was interrupted")
    signal = signal_of(recording, model[0].sample_rate)
    if args.speakers:
        nothing = Features(Clips([], False), model[0].fit())
        model[-1].set_params(n_speakers=args.speakers).fit(nothing, unlabeled=[signal])
        return model
    data = load(model[0].sample_rate, _LABELLED_SECONDS)
    return model.fit(data.data, data.target, nmf__unlabeled=[signal])


def split(args: Namespace) -> int:
    """Learn the voices of a recording, and write their tracks and turns."""
    inputs = [*filter(None, [args.recording]), *(args.channels or ())]
    if not inputs:
        raise ValueError("Give a recording, or several files of one recording with --channels.")
    names, folder = _names(args, inputs[0]), args.output or inputs[0].parent
    tracks = output_paths(names, inputs[0], folder, args.format)
    rttm, labels, page = (
        folder / f"{inputs[0].stem}{end}" for end in (".rttm", ".turns.txt", ".html")
    )
    # Labels that were corrected in place are the user's work now.
    texts = [
        path
        for path in (rttm, labels)
        if not (args.labels and path.exists() and os.path.samefile(path, args.labels))
    ]
    check_outputs(
        args, *tracks, *texts, page if args.report else None, args.save_model, inputs=inputs
    )
    _model(args)  # refuses wrong settings before the work
    with open_recording(inputs, args.track) as recording:
        complain("learning the voices", "1/2")
        model = _fitted(args, recording)
        if args.save_model or (args.discriminative and was_interrupted(model)):
            say(save_if_finished(model, args.save_model or rttm.with_suffix(".npz"), args.force))
        if was_interrupted(model):
            return 130
        complain("separating", "2/2")
        options = {"format": args.format, "mono": args.mono, "verbose": sys.stderr.isatty()}
        stage, seconds = write_sources(
            model[-1], recording, tracks, overwrite=args.force, **options
        )
    found = model[-1].model_.listener.turns(timeline_of(stage), round(seconds * stage.sample_rate))
    turns = [(start, stop, names[talker]) for start, stop, talker in found]
    named_as_files = [(start, stop, safe_name(name)) for start, stop, name in turns]
    for path in texts:
        write_text(
            path,
            rttm_text(named_as_files, inputs[0].stem) if path is rttm else audacity_text(turns),
        )
    if args.report:
        details: dict[str, Any] = {
            "turns": turns,
            "seconds": seconds,
            "tracks": dict(zip(names, tracks)),
        }
        write_conversation_report(page, title=inputs[0].name, **details)
    say(*tracks, *texts, *[page] * args.report, *talking_times(turns, names, seconds))
    return 0


def talking_times(
    turns: Sequence[tuple[float, float, str]], names: Sequence[str], seconds: float
) -> list[str]:
    """Return a line for each person's talking time, and one for the overlap."""
    times = [(name, sum(b - a for a, b, who in turns if who == name)) for name in names]
    return [
        f"{name}: {round(time) // 60}:{round(time) % 60:02} ({time / seconds:.0%})"
        for name, time in [*times, ("Overlap", overlap_seconds(turns))]
    ]
