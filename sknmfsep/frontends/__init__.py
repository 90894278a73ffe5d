"""Front ends: from waveforms to features, and from masks back to waveforms."""

from ._base import FrontEnd
from ._features import Features
from ._pooling import FramePooling
from ._scattering.transformer import ScatteringTransformer
from ._stft import STFTTransformer

__all__ = ["Features", "FramePooling", "FrontEnd", "STFTTransformer", "ScatteringTransformer"]
