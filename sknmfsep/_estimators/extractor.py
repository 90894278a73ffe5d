"""Separation as a step in the middle of a pipeline."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from .._audio.validation import source_index
from .._utils.arrays import Array, copy, is_array
from .._utils.parameters import UntabulatedOutput
from ..frontends._features import clips_of
from .composition import require_separator


@dataclass(eq=False, repr=False)
class SourceExtractor(UntabulatedOutput):
    """Keep one source of each clip, in front of any step that takes audio.

    It never reads the pipeline's `y`, which belongs to the step that follows.

    Parameters
    ----------
    separator : estimator
        A separator, or a pipeline that ends in one. Without `training_data` it must be fitted,
        and wrapped in :class:`~sklearn.frozen.FrozenEstimator` if the extractor is to be cloned.
    source : label or int
        The source to keep, by name or position.
    training_data : (clips, labels), default=None
        What a clone of `separator` is trained on, so that a search can tune it end to end.

    Attributes
    ----------
    separator_ : estimator
        The fitted separator.
    source_index_ : int
        The position of `source` among its outputs.

    Examples
    --------
    >>> from sknmfsep import SourceExtractor, SupervisedNMFSeparator
    >>> from sknmfsep.datasets import load_demo_speech
    >>> clips, labels = load_demo_speech(return_X_y=True)
    >>> extractor = SourceExtractor(SupervisedNMFSeparator(16), "woman", (clips[2:], labels[2:]))
    >>> extractor.fit_transform(clips[:1] + clips[1:2]).shape
    (1, 64000)
    """

    separator: Any
    source: Any
    training_data: Any = None

    def fit(self, X: Any = None, y: Any = None) -> Self:
        """Train the separator on `training_data`, or take it as it is.

        Parameters
        ----------
        X : array of shape (n_clips, n_samples) or list of 1-D arrays, default=None
            Checked, if given.
        y : None
            Ignored.

        Returns
        -------
        self : SourceExtractor
            The fitted extractor.
        """
        if X is not None:
            clips_of(X)
        model = self.separator
        if self.training_data is not None:
            if not isinstance(self.training_data, tuple | list) or len(self.training_data) != 2:
                raise ValueError("training_data must be a pair: (clips, labels).")
            model = clone(model).fit(*self.training_data)
        try:
            separator = require_separator(model)
        except NotFittedError:
            raise ValueError(
                "The separator is not fitted. Pass training_data=(clips, labels), or wrap a fitted "
                "one in FrozenEstimator, which keeps it fitted through a search."
            ) from None
        self.source_index_ = source_index(self.source, separator.output_names_)
        self.separator_ = model
        return self

    def transform(self, X: Any) -> Array | list[Array]:
        """Return the chosen source of each clip.

        Parameters
        ----------
        X : array of shape (n_clips, n_samples) or list of 1-D arrays
            Mixtures.

        Returns
        -------
        clips : array or list of arrays
            In the shape of `X`.
        """
        check_is_fitted(self)
        estimates = self.separator_.predict(X)
        if is_array(estimates):
            return copy(estimates[:, self.source_index_, :])
        return [copy(sources[self.source_index_, :]) for sources in estimates]

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the output, so that a pipeline can name those of its later steps.

        Parameters
        ----------
        input_features : None
            Ignored.

        Returns
        -------
        names : ndarray of str
            The source that is kept.
        """
        check_is_fitted(self)
        return np.array([str(self.source)], dtype=object)
