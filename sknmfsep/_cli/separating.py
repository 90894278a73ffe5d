"""The commands that apply a finished model to recordings."""

import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from .._estimators.composition import sole_separator
from .._io.denoiser import load_denoiser
from .._io.files import open_recording, output_paths, write_sources
from .._io.model_files import load_model
from .._io.reruns import expand, is_done, model_digest
from .._utils.arrays import converter
from .._utils.files import refuse_collisions
from ..datasets import load_audio
from .errors import USER_ERRORS, complain, say
from .outputs import check_outputs


def separate(args: Namespace) -> int:
    """Write every source of each recording."""
    separator = sole_separator(load_model(args.model), "separate")
    return _each(args, separator, separator.output_names_)


def denoise(args: Namespace) -> int:
    """Write the speech of each recording."""
    return _each(args, load_denoiser(load_audio(args.noise)[0] if args.noise else None), ["speech"])


def _each(args: Namespace, separator: Any, names: list[Any]) -> int:
    """Separate recordings; one that fails does not stop the rest."""
    converter(args.device)
    digest = model_digest(separator, args.format, args.mono)
    files, ours = expand(args.recordings, digest) if args.recordings else ([], [])
    if ours:
        complain(f"passed over {len(ours)} earlier output(s), such as {ours[0]}", "note")
    jobs: list[list[Path]] = [[path] for path in files] + [args.channels] * bool(args.channels)
    if not (jobs or ours):
        raise ValueError("Give a recording, or several files of one recording with --channels.")
    outputs = [output_paths(names, job[0], args.output, args.format) for job in jobs]
    owners = [str(job[0]) for job in jobs for _ in names]
    refuse_collisions([path for own in outputs for path in own], owners)
    options = {name: getattr(args, name) for name in ("format", "mono", "device")}
    status, inputs = 0, [path for job in jobs for path in job]
    for job, paths in zip(jobs, outputs):
        try:
            with open_recording(job, args.track) as recording:
                if not args.force and is_done(recording, paths, digest):
                    complain(f"skipped {job[0]}: this model has separated it already", "note")
                    continue
                check_outputs(args, *paths, inputs=inputs)
                write_sources(
                    separator,
                    recording,
                    paths,
                    overwrite=args.force,
                    verbose=sys.stderr.isatty(),
                    **options,
                )
            say(*paths)
        except USER_ERRORS as error:
            complain(error)
            status = 1
    return status
