"""Separating a file of any length, rate and channel count in bounded memory."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from .._estimators.blocks import adaptation_sampler, apply_masks, total_reach
from .._estimators.composition import sole_separator
from .._estimators.mask_model import MaskModel
from .._estimators.sampling import Clip
from .._runtime.arrays import Array, converter, power, to_numpy
from .._runtime.files import PathLike, atomic, refuse_collisions, refuse_overwriting, safe_name
from .._runtime.threads import parallel_map, thread_count, threads
from ..datasets._audio import AudioReader, Resampler, read_pieces
from .full_band import Assembler, top_shares
from .wav import WavWriter

_Stretch = tuple[np.ndarray, slice]


def output_paths(names: Sequence[Any], path: PathLike, out_dir: PathLike | None) -> list[Path]:
    """Return ``<stem>.<source>.wav`` for each source, refusing names that could be one file."""
    source = Path(path)
    folder = source.parent if out_dir is None else Path(out_dir)
    paths = [folder / f"{source.stem}.{safe_name(name)}.wav" for name in names]
    refuse_collisions(paths, [repr(name) for name in names])
    return paths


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
    model: MaskModel, path: PathLike, to_device: Callable[[np.ndarray], Array]
) -> MaskModel:
    """Learn any free atoms from a bounded sample of the whole file."""
    if not model.adaptation:
        return model
    sampler = adaptation_sampler(model)
    with closing(AudioReader(path)) as reader:
        for index, piece in enumerate(read_pieces(reader, model.front_end.sample_rate)):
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
    model: MaskModel, reader: AudioReader, to_device: Callable[[np.ndarray], Array]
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
    to_device = converter(device)
    with threads(separator.n_jobs, to_device(np.zeros(1, np.float32))), ExitStack() as stack:
        reader = stack.enter_context(closing(AudioReader(path)))
        masks = _adapted(separator.mask_model(), path, to_device)
        writers = [
            stack.enter_context(WavWriter(temporary, final, reader.sample_rate, reader.n_channels))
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
