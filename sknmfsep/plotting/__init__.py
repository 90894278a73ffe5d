"""Displays in scikit-learn's manner. They need the ``plot`` extra."""

from ._model import ComponentsDisplay, SeparationDisplay
from ._scores import MixingLevelDisplay, SearchDisplay, TrainingCurveDisplay
from ._spectrograms import SpectrogramDisplay
from ._timeline import TimelineDisplay

__all__ = [
    "ComponentsDisplay",
    "MixingLevelDisplay",
    "SearchDisplay",
    "SeparationDisplay",
    "SpectrogramDisplay",
    "TimelineDisplay",
    "TrainingCurveDisplay",
]
