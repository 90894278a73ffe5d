"""Separating a file of any length, rate and channel count in bounded memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from .._estimators.blocks import adaptation_sampler, apply_masks, total_reach
from .._estimators.composition import sole_separator
from .._estimators.models import MaskModel
from .._estimators.sampling import Clip
from .._runtime.arrays import Array, converter, namespace, power, to_numpy
from .._runtime.files import PathLike, atomic, refuse_collisions, refuse_overwriting, safe_name
from .._runtime.threads import parallel_map, thread_count, threads
from ..datasets._audio import AudioReader, Resampler, read_pieces
from .wav import WavWriter

# The band above the model's follows the masks above this share of the model's Nyquist frequency.
_TOP_BAND = 0.5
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


def _top_shares(model: MaskModel, masks: Array, frames: Array, file_rate: int) -> np.ndarray:
    """Return each source's share of the energy in the top octave of each frame."""
    xp, front_end = namespace(masks), model.front_end
    frequencies = front_end.frequencies_[front_end.orders_ == 1]
    limit = min(min(file_rate, front_end.sample_rate) / 2, frequencies.max()) * _TOP_BAND
    rows = np.flatnonzero(frequencies >= limit)
    band = slice(rows[0], rows[-1] + 1)
    weights = frames[:, band] / (xp.max(frames[:, band], axis=1, keepdims=True) + 1e-30)
    shares = to_numpy(xp.sum(masks[..., band] * (weights * weights + 1e-6), axis=2)) + 1e-20
    return shares / shares.sum(axis=0)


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
    shares = _top_shares(model, masks, levels[0], file_rate)
    return sources, shares[:, own.start // hop : -(-own.stop // hop)]


class _Assembler:
    """Brings the sources back to the file's rate, and shares out what that rate adds."""

    def __init__(self, model: MaskModel, reader: AudioReader) -> None:
        self._model, self._rate = model, reader.sample_rate
        rate, self._n_channels = model.front_end.sample_rate, reader.n_channels
        self._frames_a_sample = rate / self._rate / model.front_end.hop_lengths_[0]
        self._resamplers = [
            Resampler(rate, self._rate, reader.n_channels) for _ in range(model.n_outputs)
        ]
        self.originals: deque[np.ndarray] = deque()
        self._shares = np.zeros((model.n_outputs, 0), np.float32)
        self._first_frame = self._position = 0

    def _originals(self, count: int | None) -> np.ndarray:
        """Remove and return the next samples of the input: `count` or, for None, all."""
        parts = [np.zeros((0, self._n_channels), np.float32)]
        while self.originals and (count is None or sum(map(len, parts)) < count):
            parts.append(self.originals.popleft())
        joined = np.concatenate(parts)
        if count is not None and len(joined) > count:
            self.originals.appendleft(joined[count:])
        return joined[:count]

    def add(self, sources: np.ndarray | None, shares: np.ndarray | None = None) -> list[np.ndarray]:
        """Return each source's next samples; None ends the file."""
        if shares is not None:
            self._shares = np.concatenate([self._shares, shares], axis=1)
        outputs = parallel_map(
            lambda i: self._resamplers[i](None if sources is None else sources[:, i]),
            range(len(self._resamplers)),
        )
        rest = self._originals(None if sources is None else len(outputs[0]))
        # Resampling there and back can gain or lose a sample.
        outputs = [_resized(output, len(rest)) for output in outputs]
        if self._model.conserves and len(rest):
            rest = rest - outputs[0]
            for output in outputs[1:]:
                rest -= output
            self._share_out(rest, outputs)
        self._position += len(rest)
        return outputs

    def _share_out(self, rest: np.ndarray, outputs: list[np.ndarray]) -> None:
        if not self._shares.shape[1]:
            self._shares = np.full((len(outputs), 1), 1 / len(outputs), np.float32)
        centres = (self._first_frame + np.arange(self._shares.shape[1])) / self._frames_a_sample
        times = np.arange(self._position, self._position + len(rest), dtype=float)
        left = rest.copy()
        for output, shares in zip(outputs[:-1], self._shares):
            gains = np.interp(times, centres, shares).astype(np.float32)
            part = np.repeat(gains, self._n_channels).reshape(rest.shape) * rest
            output += part
            left -= part
        outputs[-1] += left
        used = max(int(np.searchsorted(centres, times[-1])) - 1, 0)
        self._shares, self._first_frame = self._shares[:, used:], self._first_frame + used


def _resized(audio: np.ndarray, length: int) -> np.ndarray:
    if len(audio) >= length:
        return np.ascontiguousarray(audio[:length])
    return np.pad(audio, ((0, length - len(audio)), (0, 0)))


def _separated(
    model: MaskModel, reader: AudioReader, to_device: Callable[[np.ndarray], Array]
) -> Iterator[list[np.ndarray]]:
    """Yield consecutive blocks of every source, at the file's rate."""
    assembler = _Assembler(model, reader)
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
