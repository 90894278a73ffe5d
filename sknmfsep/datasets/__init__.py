"""From files to clips, and from clips to mixtures."""

from ._conversations import make_conversation
from ._demo import load_demo_speech
from ._files import load_audio
from ._folders import load_sources
from ._labels import load_labeled_audio
from ._mixtures import make_mixtures

__all__ = [
    "load_audio",
    "load_demo_speech",
    "load_labeled_audio",
    "load_sources",
    "make_conversation",
    "make_mixtures",
]
