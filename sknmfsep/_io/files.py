"""Separating a file of any length, rate and channel count in bounded memory."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from .._audio.blocks import Block, ChunkedSignal
from .._audio.recording import Recording
from .._audio.resampling import Resampler
from .._audio.writing import WavWriter
from .._estimators.composition import sole_separator
from .._stages.base import Stage
from .._utils.arrays import converter, to_numpy
from .._utils.files import (
    PathLike,
    atomic,
    refuse_collisions,
    refuse_overwriting,
    refuse_unwritable,
    safe_name,
)
from .._utils.threads import parallel_map, threads
from .full_band import Assembler, treble_shares
from .reruns import model_digest, output_tag


def output_paths(names: Sequence[Any], path: PathLike, out_dir: PathLike | None) -> list[Path]:
    """Return ``<stem>.<source>.wav`` for each source, refusing names that could be one file."""
    source = Path(path)
    folder = source.parent if out_dir is None else Path(out_dir)
    paths = [folder / f"{source.stem}.{safe_name(name)}.wav" for name in names]
    refuse_collisions(paths, [repr(name) for name in names])
    return paths


def signal_of(
    recording: Recording,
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


def _separated(stage: Stage, recording: Recording, device: str) -> Iterator[list[np.ndarray]]:
    """Yield consecutive blocks of every source, at the file's rate."""
    stage = stage.surveyed(signal_of(recording, stage.sample_rate, device))
    assembler = Assembler(stage, recording.sample_rate, recording.n_channels)

    def separate(block: Block) -> tuple[np.ndarray, np.ndarray]:
        sources = to_numpy(stage.separate(block))
        return sources, treble_shares(sources, stage)

    signal = signal_of(recording, stage.sample_rate, device, assembler.originals.append)
    for result in signal.map(separate, stage.reach, stage.grid):
        yield assembler.add(*result)
    yield assembler.add(None)


def separate_file(
    model: Any,
    path: PathLike,
    out_dir: PathLike | None = None,
    *,
    overwrite: bool = False,
    track: int | None = None,
    device: str = "cpu",
    verbose: bool = False,
) -> list[Path]:
    """Separate a recording of any length into one WAV file a source.

    The outputs are float WAV, so nothing clips. They keep the input's rate, channels and exact
    length and, with a soft mask, sum to it. Masks come from the channels' averaged magnitudes and
    apply to every channel. What lies above the model's band is shared out, frame by frame, as
    the energy in the band's top octave was. Files appear whole or not at all.

    Parameters
    ----------
    model : estimator
        A fitted separator, alone or behind a front end, or a search over one.
    path : str or path
        The recording, in any format that :func:`~sknmfsep.datasets.load_audio` reads.
    out_dir : str or path, default=None
        Where ``<stem>.<source>.wav`` are written. None means beside the recording.
    overwrite : bool, default=False
        Whether to replace existing outputs. The input is never replaced.
    track : int, default=None
        The audio track to read, counted from 1. None means the file's default track.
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
    paths = output_paths(separator.output_names_, path, out_dir)
    refuse_overwriting(paths, overwrite=overwrite, inputs=[path])
    refuse_unwritable(paths)
    with (
        threads(separator.n_jobs, converter(device)(np.zeros(1, np.float32))),
        ExitStack() as stack,
    ):
        reader = stack.enter_context(Recording(path, track))
        tag = output_tag(model_digest(separator), reader)
        writers = [
            stack.enter_context(
                WavWriter(temporary, final, reader.sample_rate, reader.n_channels, tag)
            )
            for temporary, final in zip(
                stack.enter_context(atomic(*paths, overwrite=overwrite)), paths
            )
        ]
        bar = tqdm(desc=Path(path).name, total=reader.seconds, unit="s", disable=not verbose)
        stack.enter_context(bar)
        for blocks in _separated(separator.model_, reader, device):
            parallel_map(lambda pair: pair[0].write(pair[1]), zip(writers, blocks))
            bar.update(round(writers[0].seconds) - bar.n)
    return paths
