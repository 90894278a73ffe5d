"""Turn what users pass as audio into lists of checked waveforms."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from .._utils.arrays import Array, is_array, namespace, to_numpy

# No microphone array in ordinary use has more channels, and no recording fewer samples.
_MOST_CHANNELS, _FEWEST_SAMPLES = 8, 1000
_MOST_RECORDED_CHANNELS = 64
# Sums of samples must stay within float32.
_LARGEST_SAMPLE = 1e30


class DeferredClip(ABC):
    """A clip that is read when it is needed, and not kept."""

    sample_rate: int

    @abstractmethod
    def read(self) -> np.ndarray:
        """Return the waveform."""

    @abstractmethod
    def pieces(self) -> Iterator[np.ndarray]:
        """Yield the waveform in consecutive pieces of bounded length."""

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.read(), dtype=dtype)


def load(clip: Array | DeferredClip) -> Array:
    """Return the waveform of a checked clip."""
    return clip.read() if isinstance(clip, DeferredClip) else clip


def pieces(clip: Array | DeferredClip) -> Iterator[Array]:
    """Yield a clip whole if it is in memory, and piece by piece if it is not."""
    return clip.pieces() if isinstance(clip, DeferredClip) else iter([clip])


@dataclass(frozen=True)
class Clips:
    """Checked clips, and whether they came as one array, which results then are too."""

    items: list[Array]
    stacked: bool

    def pack(self, results: Sequence[Array]) -> Array | list[Array]:
        """Return one result a clip, in the form that the clips came in."""
        if not self.stacked:
            return list(results)
        if len(results) == 1:
            return results[0][None, ...]
        return namespace(results[0]).stack(list(results))


def as_float(audio: Any, name: str, *, keep_double: bool = False) -> Array:
    """Return float32 samples; integer PCM of up to 32 bits is scaled to the range -1 to 1."""
    if isinstance(audio, bytes | bytearray) or getattr(audio, "format", None) == "B":
        raise ValueError(
            f"{name} is raw bytes, whose sample format is not known; pass numpy.frombuffer("
            f"{name}, 'int16'), or whichever type the samples have."
        )
    if not is_array(audio):
        audio = np.asarray(audio)
    if isinstance(audio, np.generic | np.ndarray):
        audio = np.asarray(audio)
        if audio.dtype.kind in "SU":
            raise ValueError(
                f"{name} holds text, not samples; read files with sknmfsep.datasets.load_audio."
            )
        if audio.dtype.kind == "O":
            audio = audio.astype(float)
    xp = namespace(audio)
    if xp.isdtype(audio.dtype, "complex floating"):
        raise ValueError(f"Complex data not supported: {name} must be a waveform, not a spectrum.")
    # No recorder writes 64 bits; that is the type of plain integers.
    if xp.isdtype(audio.dtype, "integral") and (limits := xp.iinfo(audio.dtype)).bits < 64:
        half = 2.0 ** (limits.bits - 1)
        return (xp.astype(audio, xp.float32) - (half if limits.min == 0 else 0.0)) / half
    if getattr(audio, "requires_grad", False):
        audio = audio.detach()
    if not (keep_double and audio.dtype == xp.float64):
        with np.errstate(over="ignore"):
            audio = xp.astype(audio, xp.float32, copy=False)
    return audio


def check_finite(audio: Array, name: str) -> None:
    """Refuse NaN and infinity."""
    xp = namespace(audio)
    if not bool(xp.all(xp.isfinite(audio))):
        raise ValueError(
            f"{name} contains NaN or infinity; repair or remove those samples "
            "(numpy.nan_to_num sets them to zero)."
        )


def check_samples(audio: Array, name: str) -> None:
    """Refuse samples that are not finite, or so large that no sum of them would be."""
    xp = namespace(audio)
    if (
        0 not in audio.shape
        and not max(float(xp.max(audio)), -float(xp.min(audio))) <= _LARGEST_SAMPLE
    ):
        check_finite(audio, name)
        raise ValueError(
            f"{name} has a sample beyond {_LARGEST_SAMPLE:g}, where full scale is 1; repair that "
            "sample, or scale the audio down."
        )


def check_waveform(clip: Any, name: str) -> Array:
    """Return one non-empty, finite, mono clip in float32."""
    if isinstance(clip, DeferredClip):
        return clip
    clip = as_float(clip, name)
    if clip.ndim != 1:
        raise ValueError(
            f"{name} has shape {tuple(clip.shape)}, but a clip is 1-D. For audio shaped "
            "(n_samples, n_channels), pass audio.mean(axis=1), or use separate_file."
        )
    if clip.shape[0] == 0:
        raise ValueError(f"{name} is empty; remove it, as a clip needs at least one sample.")
    check_samples(clip, name)
    return clip


def check_channels(recording: Any, name: str) -> Array:
    """Return one non-empty, finite recording as (n_channels, n_samples) in float32."""
    audio = as_float(recording, name)
    audio = audio[None, :] if audio.ndim == 1 else audio
    if audio.ndim != 2 or 0 in audio.shape:
        raise ValueError(f"{name} has shape {tuple(audio.shape)}, not (n_channels, n_samples).")
    if audio.shape[0] > _MOST_RECORDED_CHANNELS:
        raise ValueError(
            f"{name} has shape {tuple(audio.shape)}, but time must be the last axis, after at most "
            f"{_MOST_RECORDED_CHANNELS} channels; pass audio.T."
        )
    check_samples(audio, name)
    return audio


def check_time_last(shape: tuple[int, ...], name: str) -> None:
    """Refuse the (n_samples, n_channels) layout of audio libraries."""
    # Nothing else that has three axes or more ends in so few samples after so many sources.
    most = _MOST_CHANNELS if len(shape) == 2 else 8 * _MOST_CHANNELS
    if len(shape) >= 2 and shape[-1] <= most and shape[-2] >= _FEWEST_SAMPLES:
        raise ValueError(
            f"{name} has shape {tuple(shape)}, which ends like (n_samples, n_channels), but time "
            "must be the last axis. Average the channels, or move them in front of time."
        )


def check_clip_rates(clips: Sequence[Array], sample_rate: int) -> None:
    """Refuse clips on disk that would be read at another rate than the model's."""
    for clip in clips:
        if isinstance(clip, DeferredClip) and clip.sample_rate != sample_rate:
            raise ValueError(
                f"The clips were loaded with sample_rate={clip.sample_rate}, but the model has "
                f"{sample_rate}; give both the same rate."
            )


def is_ragged(values: Any) -> bool:
    """Tell a sequence of separate arrays from one array."""
    if isinstance(values, np.ndarray | np.generic):
        return values.dtype == object and values.ndim == 1
    if hasattr(values, "iloc"):
        return values.ndim == 1 and values.dtype == object
    return isinstance(values, list | tuple)


def rows(array: Array) -> list[Array]:
    """Split an array along its first axis."""
    return [array[index, ...] for index in range(array.shape[0])]


def _spells_an_array(values: Any) -> bool:
    """Tell numbers, and equally long plain lists of them, from a list of clips."""
    if any(isinstance(value, Real) for value in values):
        return True
    return all(type(value) is list for value in values) and len(set(map(len, values))) == 1


def check_clips(X: Any, name: str = "X") -> Clips:
    """Validate an array of shape (n_clips, n_samples), or a list of waveforms."""
    if hasattr(X, "toarray"):
        raise ValueError(f"{name} is sparse, but audio is dense; pass {name}.toarray().")
    if is_ragged(X) and not _spells_an_array(X):
        if len(X) == 0:
            raise ValueError(f"{name} holds no clips; pass at least one.")
        return Clips([check_waveform(clip, f"{name}[{i}]") for i, clip in enumerate(X)], False)
    array = as_float(X, name)
    shape = tuple(array.shape)
    if array.ndim != 2:
        raise ValueError(
            f"{name} has shape {shape}, but clips are (n_clips, n_samples) or a list of 1-D "
            "arrays. Reshape your data: pass [audio] for one clip, and average any channels."
        )
    if shape[0] == 0:
        raise ValueError(f"{name} holds no clips; pass at least one.")
    if shape[1] == 0:
        raise ValueError(
            f"The clips of {name} are empty: found 0 feature(s) (shape={shape}) while a minimum "
            "of 1 is required. A clip needs at least one sample."
        )
    check_time_last(shape, name)
    check_samples(array, name)
    return Clips(rows(array), True)


def holds_sources(y: Any) -> bool:
    """Tell sources, of shape (n_clips, n_sources, n_samples), from labels."""
    if is_ragged(y):
        return len(y) > 0 and np.ndim(next(iter(y))) > 0
    shape = y.shape if is_array(y) else np.asarray(y).shape
    return len(shape) > 1 and tuple(shape[1:]) != (1,)


def _check_count(found: int, n_clips: int) -> None:
    if found != n_clips:
        raise ValueError(f"X has {n_clips} clips but y has {found} entries; give one per clip.")


def text_of(name: bytes) -> str:
    """Return a name in UTF-8 or, as older systems wrote them, in Windows' Western code page."""
    try:
        return name.decode()
    except UnicodeDecodeError:
        return name.decode("cp1252", "backslashreplace")


def check_labels(y: Any, n_clips: int) -> np.ndarray:
    """Return one label per clip."""
    # Among strings, NumPy would turn NaN into the word "nan".
    labels = np.array(y, dtype=object) if isinstance(y, list | tuple) else to_numpy(y)
    if labels.ndim == 0:
        raise ValueError(f"y must hold one label per clip; got {y!r}.")
    labels = labels.reshape(-1)
    _check_count(len(labels), n_clips)
    # pandas' NA is neither equal nor unequal to itself.
    if any(label is None or str(label == label) != "True" for label in labels.tolist()):
        raise ValueError("y contains NaN or None; label every clip, or drop the unlabelled ones.")
    if labels.dtype.kind in "OS":
        plain = [text_of(label) if isinstance(label, bytes) else label for label in labels.tolist()]
        if len({isinstance(label, str) for label in plain}) > 1:
            raise ValueError("y mixes strings and numbers; use one kind of label.")
        labels = np.asarray(plain)
    if labels.dtype.kind == "f" and not np.isfinite(labels).all():
        raise ValueError("y contains infinity; use strings or integers as labels.")
    return labels


def check_sources(y: Any, mixtures: Sequence[Array]) -> list[Array]:
    """Return one (n_sources, n_samples) array per mixture, checked against it."""
    groups = list(y) if is_ragged(y) else rows(as_float(y, "y"))
    _check_count(len(groups), len(mixtures))
    checked: list[Array] = []
    for index, (group, mixture) in enumerate(zip(groups, mixtures)):
        name = f"y[{index}]"
        if is_ragged(group) and len({np.shape(source) for source in group}) > 1:
            raise ValueError(f"The sources in {name} differ in length; trim or pad them to match.")
        sources = as_float(group, name)
        if sources.ndim != 2:
            raise ValueError(
                f"{name} has shape {tuple(sources.shape)}; y must hold one label, or one "
                "(n_sources, n_samples) array, for each clip."
            )
        check_time_last(sources.shape, name)
        length = load(mixture).shape[0]
        if sources.shape[1] != length:
            raise ValueError(
                f"{name} has {sources.shape[1]} samples but its mixture has {length}; "
                "trim or pad them to the same length."
            )
        if checked and sources.shape[0] != checked[0].shape[0]:
            raise ValueError(
                f"{name} has {sources.shape[0]} sources but y[0] has {checked[0].shape[0]}; "
                "give zeros for a source that is absent."
            )
        check_samples(sources, name)
        checked.append(sources)
    return checked


def source_index(source: Any, names: Sequence[Any]) -> int:
    """Find a source by its name or, where no name is that number, by its position."""
    names = list(names)
    if source in names:
        return names.index(source)
    if isinstance(source, int | np.integer) and -len(names) <= source < len(names):
        return int(source) % len(names)
    raise ValueError(f"There is no source {source!r}; choose one of {names}.")
