"""Supervised NMF source separation for scikit-learn."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

if TYPE_CHECKING:
    from ._estimators.discriminative import DiscriminativeNMFSeparator
    from ._estimators.extractor import SourceExtractor
    from ._estimators.sparse_nmf import SparseNMF
    from ._estimators.supervised import SupervisedNMFSeparator
    from ._tools.files import separate_file
    from ._tools.model_files import load_model, save_model
    from ._tools.streaming import StreamingSeparator
    from .frontends import Features, FramePooling, ScatteringTransformer, STFTTransformer

__all__ = [
    "DiscriminativeNMFSeparator",
    "Features",
    "FramePooling",
    "STFTTransformer",
    "ScatteringTransformer",
    "SourceExtractor",
    "SparseNMF",
    "StreamingSeparator",
    "SupervisedNMFSeparator",
    "load_model",
    "save_model",
    "separate_file",
]

# Names load on first use, as scikit-learn alone takes a second to import.
_HOMES = {
    "DiscriminativeNMFSeparator": "._estimators.discriminative",
    "SourceExtractor": "._estimators.extractor",
    "SparseNMF": "._estimators.sparse_nmf",
    "StreamingSeparator": "._tools.streaming",
    "SupervisedNMFSeparator": "._estimators.supervised",
    "load_model": "._tools.model_files",
    "save_model": "._tools.model_files",
    "separate_file": "._tools.files",
}


def __getattr__(name: str) -> Any:
    if name in __all__:
        return getattr(import_module(_HOMES.get(name, ".frontends"), __name__), name)
    if name in ("datasets", "frontends", "listening", "metrics", "plotting"):
        return import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
