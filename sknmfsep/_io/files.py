"""Separating a file of any length, rate and channel count in bounded memory."""

import os
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from .._audio.blocks import Block, ChunkedSignal
from .._audio.recording import Recording
from .._audio.resampling import Resampler
from .._audio.takes import JoinedRecording
from .._audio.writing import FORMATS, TrackWriters
from .._estimators.composition import sole_separator
from .._stages.base import Stage
from .._stages.channels import best_channels, surveyed_in_channels
from .._utils.arrays import converter, to_numpy
from .._utils.files import (
    PathLike,
    refuse_collisions,
    refuse_overwriting,
    refuse_unwritable,
    safe_name,
)
from .._utils.parameters import check_choice
from .._utils.threads import threads
from .full_band import Assembler, treble_shares
from .reruns import model_digest, output_tag


def output_paths(
    names: Sequence[Any], path: PathLike, out_dir: PathLike | None, format: str = "float"
) -> list[Path]:
    """Return ``<stem>.<source>.wav`` for each source, refusing names that could be one file."""
    check_choice(format, "format", tuple(FORMATS))
    source = Path(path)
    folder = source.parent if out_dir is None else Path(out_dir)
    paths = [folder / f"{source.stem}.{safe_name(name)}{FORMATS[format].suffix}" for name in names]
    refuse_collisions(paths, [repr(name) for name in names])
    return paths


def open_recording(paths: Sequence[PathLike], track: int | None) -> Recording | JoinedRecording:
    """Open one file, or several as the channels of one recording."""
    return Recording(paths[0], track) if len(paths) == 1 else JoinedRecording(paths, track)


def signal_of(
    recording: Any,
    sample_rate: int,
    device: str = "cpu",
    on_block: Callable[[np.ndarray], object] = len,
) -> ChunkedSignal:
    """Return a recording at a model's rate; `on_block` sees each block at the file's own."""

    def chunks() -> Iterator[np.ndarray]:
        resample = Resampler(recording.sample_rate, sample_rate, recording.n_channels)
        for block in chain(recording, [None]):
            if block is not None:
                on_block(block)
            yield resample(block)

    empty = np.zeros((recording.n_channels, 0), np.float32)
    return ChunkedSignal(converter(device)(empty), chunks=chunks)


def _separated(stage: Stage, recording: Any, device: str) -> Iterator[list[np.ndarray]]:
    """Yield consecutive blocks of every source, at the file's rate."""
    assembler = Assembler(stage, recording.sample_rate, recording.n_channels)

    def separate(block: Block) -> tuple[np.ndarray, np.ndarray]:
        sources = to_numpy(stage.separate(block))
        return sources, treble_shares(sources, stage)

    signal = signal_of(recording, stage.sample_rate, device, assembler.originals.append)
    for result in signal.stream(separate, stage.reach, stage.grid):
        yield assembler.add(*result)
    yield assembler.add(None)


def write_sources(
    separator: Any,
    recording: Any,
    paths: Sequence[Path],
    *,
    overwrite: bool,
    format: str = "float",
    mono: bool = False,
    device: str = "cpu",
    verbose: bool = False,
) -> tuple[Stage, float]:
    """Write the first ``len(paths)`` sources. Return the stage that did it, and the duration."""
    signal = signal_of(recording, separator.sample_rate_, device)
    with threads(separator.n_jobs, signal.audio):
        stage = surveyed_in_channels(separator.model_, signal)
        kept = [slice(one, one + 1) for one in best_channels(stage, signal)] if mono else None
        tag = output_tag(model_digest(separator, format, mono), recording)
        with (
            TrackWriters(paths, recording, format, 1 if mono else None, tag, overwrite) as writers,
            tqdm(
                desc=recording.path.name,
                total=round(recording.seconds),
                unit="s",
                disable=not verbose,
            ) as bar,
        ):
            for blocks in _separated(stage, recording, device):
                blocks = [block[:, own] for block, own in zip(blocks, kept)] if kept else blocks
                writers.write(blocks[: len(paths)])
                bar.update(round(writers.seconds) - bar.n)
    return stage, writers.seconds


def separate_file(
    model: Any,
    path: PathLike | Sequence[PathLike],
    out_dir: PathLike | None = None,
    *,
    overwrite: bool = False,
    track: int | None = None,
    format: str = "float",
    mono: bool = False,
    device: str = "cpu",
    verbose: bool = False,
) -> list[Path]:
    """Separate a recording of any length into one file per source.

    The outputs keep the input's rate, channels and exact length and, with a soft mask, sum to it.
    Several channels are used as in `transform_channels`. What lies above the model's band is shared
    out as the band's top octave was. Files appear whole or not at all.

    Parameters
    ----------
    model : estimator
        A fitted separator, alone or behind a front end, or a search over one.
    path : str, path, or list of them
        The recording, in any format that :func:`~sknmfsep.datasets.load_audio` reads. Several
        files are taken as the channels of one recording, and must be in step.
    out_dir : str or path, default=None
        Where ``<stem>.<source>.wav`` are written. None means beside the recording.
    overwrite : bool, default=False
        Whether to replace existing outputs. The input is never replaced.
    track : int, default=None
        The audio track to read, counted from 1. None means the file's default track.
    format : {"float", "wav16", "wav24", "flac", "flac16"}, default="float"
        Float WAV cannot clip. Where another format would, all outputs are lowered, with a warning.
    mono : bool, default=False
        Whether to write only the channel in which each source is clearest.
    device : str, default="cpu"
        Where the work is done; any other name, such as "cuda", needs PyTorch.
    verbose : bool, default=False
        Whether to show a progress bar.

    Returns
    -------
    paths : list of Path
        In the order of the model's sources.
    """
    separator = sole_separator(model, "separate_file")
    inputs = [path] if isinstance(path, str | os.PathLike) else list(path)
    if not inputs:
        raise ValueError("path is an empty list; give a recording.")
    paths = output_paths(separator.output_names_, inputs[0], out_dir, format)
    refuse_overwriting(paths, overwrite=overwrite, inputs=inputs)
    refuse_unwritable(paths)
    options: dict[str, Any] = {"format": format, "mono": mono, "device": device, "verbose": verbose}
    with open_recording(inputs, track) as recording:
        write_sources(separator, recording, paths, overwrite=overwrite, **options)
    return paths
