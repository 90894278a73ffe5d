"""The container that carries frames, with their audio, down a pipeline."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._audio.validation import Clips, DeferredClip, check_clips, load
from .._utils.arrays import Array, namespace, to_numpy
from ._analyser import Analyser
from ._levels import stack_levels


class Features(Sequence):
    """A read-only sequence with one (n_frames, n_features) array per clip.

    It also carries the waveforms and the front end, so that a separator later in a pipeline can
    analyse the sources alike and get back to audio. A front end's ``transform`` makes it. An
    integer index gives a clip's frames, with all levels side by side at the first one's rate;
    a slice or an index array gives `Features`.

    Parameters
    ----------
    clips : Clips
        The checked waveforms.
    front_end : FrontEnd
        The fitted front end.
    levels : sequence, default=None
        Each clip's levels. Those that are missing are computed when asked for.

    Examples
    --------
    >>> import numpy as np
    >>> from sknmfsep import STFTTransformer
    >>> features = STFTTransformer().fit_transform(np.zeros((3, 16000)))
    >>> features.shape, features[0].shape, len(features[1:])
    ((3, 64, 513), (64, 513), 2)
    """

    dtype = np.dtype(np.float32)
    ndim = 3

    def __init__(
        self, clips: Clips, front_end: Analyser, levels: Sequence[list[Array] | None] | None = None
    ) -> None:
        self.clips, self.front_end = clips, front_end
        self.levels = [None] * len(clips.items) if levels is None else list(levels)

    @property
    def waveforms(self) -> list[Array]:
        """The audio of each clip."""
        return [_read_only(load(clip)) for clip in self.clips.items]

    @property
    def sample_rate(self) -> int:
        """Samples per second."""
        return int(self.front_end.sample_rate)

    @property
    def n_levels(self) -> int:
        """How many levels the pyramid has."""
        return len(self.front_end.hop_lengths_)

    @property
    def shape(self) -> tuple[int, int | None, int]:
        """Clips, frames (None if their number varies or is not yet known) and features."""
        counts = {
            None if isinstance(clip, DeferredClip) else self.front_end.n_frames(clip.shape[0])
            for clip in self.clips.items
        }
        return len(self), counts.pop() if len(counts) == 1 else None, len(self.front_end.orders_)

    def level(self, level: int) -> list[Array]:
        """Return one level of every clip, at its own frame rate.

        Parameters
        ----------
        level : int
            From 1 to `n_levels`.

        Returns
        -------
        frames : list of arrays of shape (n_frames, n_level_features)
            One per clip.
        """
        if level not in range(1, self.n_levels + 1):
            raise ValueError(f"level must be from 1 to {self.n_levels}; got {level!r}.")
        return [_read_only(self._analysis(index)[level - 1]) for index in range(len(self))]

    def _analysis(self, index: int) -> list[Array]:
        stored = self.levels[index]
        return stored or self.front_end.clip_levels(load(self.clips.items[index]), cached=False)

    def __len__(self) -> int:
        return len(self.levels)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, tuple):
            key, *rest = key
            if not all(
                part is ... or (isinstance(part, slice) and part == slice(None)) for part in rest
            ):
                return np.asarray(self)[(key, *rest)]
        if isinstance(key, int | np.integer):
            frames = stack_levels(self._analysis(int(key)), self.front_end.hop_lengths_)
            return _read_only(frames)
        chosen = np.arange(len(self))[key]
        clips = Clips([self.clips.items[index] for index in chosen], self.clips.stacked)
        return Features(clips, self.front_end, [self.levels[index] for index in chosen])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        frames = [to_numpy(clip) for clip in self]
        if len({clip.shape for clip in frames}) > 1:
            raise ValueError(
                "These clips differ in length, so their features make no single array. Take them "
                "one by one, or put FramePooling() after the front end."
            )
        return np.stack(frames, dtype=dtype)

    def __repr__(self) -> str:
        return f"Features(shape={self.shape}, front_end={self.front_end!r})"


def clips_of(X: Any) -> Clips:
    """Return the checked clips of waveforms or of `Features`."""
    return X.clips if isinstance(X, Features) else check_clips(X)


def _read_only(array: Array) -> Array:
    if namespace(array) is np:
        array = array.view()
        array.flags.writeable = False
    return array
