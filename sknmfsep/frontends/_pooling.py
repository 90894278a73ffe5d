"""From frames to one row per clip."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._audio.validation import check_clips
from .._utils.arrays import TINY, to_numpy
from .._utils.parameters import check_choice, check_number
from ._features import Features
from ._stft import STFTTransformer


@dataclass(eq=False, repr=False)
class FramePooling(TransformerMixin, BaseEstimator):
    """Summarise each clip's log frames as one row, for any classifier.

    Parameters
    ----------
    statistics : {"mean", "mean_std"}, default="mean_std"
        The mean over time of each feature's logarithm, or that and its standard deviation.
    floor : float, default=1e-3
        Added before the logarithm, as a share of the clip's mean feature value.
    normalize : bool, default=True
        Whether to divide each clip by that mean, so that its level does not matter.

    Attributes
    ----------
    front_end_ : FrontEnd
        That of the features. Waveforms get a default :class:`STFTTransformer`.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.pipeline import make_pipeline
    >>> from sknmfsep import FramePooling, STFTTransformer
    >>> clips = np.random.default_rng(0).normal(size=(5, 4000))
    >>> make_pipeline(STFTTransformer(), FramePooling("mean")).fit_transform(clips).shape
    (5, 513)
    """

    statistics: str = "mean_std"
    _: KW_ONLY
    floor: float = 0.001
    normalize: bool = True

    def fit(self, X: Any, y: Any = None) -> Self:
        """Note the front end.

        Parameters
        ----------
        X : Features, or waveforms
            The clips.
        y : None
            Ignored.

        Returns
        -------
        self : FramePooling
            The fitted transformer.
        """
        check_choice(self.statistics, "statistics", ("mean", "mean_std"))
        check_number(self.floor, "floor", positive=True)
        self.front_end_ = X.front_end if isinstance(X, Features) else STFTTransformer().fit(X)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Pool each clip over time.

        Parameters
        ----------
        X : Features, or waveforms
            The clips.

        Returns
        -------
        pooled : ndarray of shape (n_clips, n_features) or (n_clips, 2 * n_features)
            The means, then any deviations.
        """
        check_is_fitted(self)
        features = X if isinstance(X, Features) else Features(check_clips(X), self.front_end_)
        self.front_end_.check_same(features.front_end)
        return np.stack([self._pool(to_numpy(frames)) for frames in features])

    def _pool(self, frames: np.ndarray) -> np.ndarray:
        scale = np.float32(frames.mean() + TINY**2)
        logs = np.log(frames / scale + np.float32(self.floor))
        mean = logs.mean(axis=0) + (0 if self.normalize else np.log(scale))
        return mean if self.statistics == "mean" else np.concatenate([mean, logs.std(axis=0)])

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name each column by its statistic, index and frequency.

        Parameters
        ----------
        input_features : None
            Ignored.

        Returns
        -------
        names : ndarray of str
            Such as ``mean_64_1000Hz``.
        """
        check_is_fitted(self)
        return np.array(
            [
                f"{statistic}_{name}"
                for statistic in self.statistics.split("_")
                for name in self.front_end_.get_feature_names_out()
            ],
            dtype=object,
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
