"""Separating a file of any length, rate and channel count in bounded memory."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from .._audio.recording import Recording
from .._audio.resampling import Resampler
from .._audio.writing import WavWriter
from .._estimators.blocks import adaptation_sampler, apply_masks, total_reach
from .._estimators.composition import sole_separator
from .._estimators.mask_model import MaskModel
from .._estimators.sampling import Clip
from .._utils.arrays import Array, converter, power, to_numpy
from .._utils.files import (
    PathLike,
    atomic,
    refuse_collisions,
    refuse_overwriting,
    refuse_unwritable,
    safe_name,
)
from .._utils.threads import parallel_map, thread_count, threads
from .full_band import Assembler, top_shares
from .model_files import model_digest

TAG = "Separated by sknmfsep:"
_Stretch = tuple[np.ndarray, slice]


def output_paths(names: Sequence[Any], path: PathLike, out_dir: PathLike | None) -> list[Path]:
    """Return ``<stem>.<source>.wav`` for each source, refusing names that could be one file."""
    source = Path(path)
    folder = source.parent if out_dir is None else Path(out_dir)
    paths = [folder / f"{source.stem}.{safe_name(name)}.wav" for name in names]
    refuse_collisions(paths, [repr(name) for name in names])
    return paths


def output_tag(model: str, recording: Recording | None = None) -> str:
    """Return the comment that marks an output, from a model's digest and what it separated."""
    audio = "" if recording is None else recording.digest()[:20]
    return f"{TAG} model {model[:20]}, audio {audio}"


def tag_of(path: Path) -> str:
    """Return the comment of a file that we wrote, or nothing for any other."""
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        found = re.search(rf"{TAG} model \w*, audio \w+".encode(), file.read(4096))
    return found[0].decode() if found else ""


def _overlapped(blocks: Iterable[np.ndarray], step: int, margin: int) -> Iterator[_Stretch]:
    """Recut blocks into stretches of `step` samples with margins; yield each with its own part."""
    held: list[np.ndarray] = []
    count = lead = 0
    for block in blocks:
        held.append(block)
        count += len(block)
        while count >= lead + step + margin:
            joined = held[0] if len(held) == 1 else np.concatenate(held)
            yield joined[: lead + step + margin], slice(lead, lead + step)
            held, lead = [joined[lead + step - margin :]], margin
            count = len(held[0])
    if count > lead:
        yield np.concatenate(held), slice(lead, count)


def _mean_levels(model: MaskModel, channels: Sequence[Array]) -> list[Array]:
    """Average the channels' magnitudes, in which opposite phases cannot cancel."""
    front_end, count = model.front_end, len(channels)
    by_level = zip(*(front_end.analyse_clip(channel, cached=False) for channel in channels))
    return [
        power(sum(power(one, 1 / front_end.power) for one in levels) / count, front_end.power)
        for levels in by_level
    ]


def _channels(stretch: np.ndarray, to_device: Callable[[np.ndarray], Array]) -> list[Array]:
    return [to_device(np.ascontiguousarray(channel)) for channel in stretch.T]


def _adapted(
    model: MaskModel, reader: Recording, to_device: Callable[[np.ndarray], Array]
) -> MaskModel:
    """Learn any free atoms from a bounded sample of the whole file."""
    if not model.adaptation:
        return model
    sampler = adaptation_sampler(model)
    for index, piece in enumerate(reader.pieces(model.front_end.sample_rate)):
        channels = _channels(piece, to_device)
        sampler.offer(Clip(channels[0], _mean_levels(model, channels)), (index,), 1.0)
    return model.adapted(sampler.samples())


def _separate_stretch(
    model: MaskModel, stretch: _Stretch, file_rate: int, to_device: Callable[[np.ndarray], Array]
) -> tuple[np.ndarray, np.ndarray]:
    """Return a stretch's sources as (n_samples, n_sources * n_channels), and their top shares."""
    (audio, own), hop = stretch, model.front_end.hop_lengths_[0]
    channels = _channels(audio, to_device)
    levels = _mean_levels(model, channels)
    masks = model.masks(levels)
    sources = np.empty((own.stop - own.start, model.n_outputs, len(channels)), np.float32)
    for index, channel in enumerate(channels):
        sources[..., index] = to_numpy(apply_masks(model, channel, masks)[:, own]).T
    shares = top_shares(model, masks, levels[0], file_rate)
    return sources, shares[:, own.start // hop : -(-own.stop // hop)]


def _separated(
    model: MaskModel, reader: Recording, to_device: Callable[[np.ndarray], Array]
) -> Iterator[list[np.ndarray]]:
    """Yield consecutive blocks of every source, at the file's rate."""
    assembler = Assembler(model, reader)
    resample = Resampler(reader.sample_rate, model.front_end.sample_rate, reader.n_channels)

    def lowered() -> Iterator[np.ndarray]:
        for block in chain(reader, [None]):
            if block is not None:
                assembler.originals.append(block)
            yield resample(block)

    layout = model.front_end.block_layout(total_reach(model), to_device(np.zeros(1, np.float32)))
    stretches = _overlapped(lowered(), *layout)
    while wave := list(islice(stretches, min(thread_count(), 4))):
        for result in parallel_map(
            lambda stretch: _separate_stretch(model, stretch, reader.sample_rate, to_device), wave
        ):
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
    to_device = converter(device)
    with threads(separator.n_jobs, to_device(np.zeros(1, np.float32))), ExitStack() as stack:
        reader = stack.enter_context(Recording(path, track))
        masks = _adapted(separator.mask_model(), reader, to_device)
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
        for blocks in _separated(masks, reader, to_device):
            parallel_map(lambda pair: pair[0].write(pair[1]), zip(writers, blocks))
            bar.update(round(writers[0].seconds) - bar.n)
    return paths
