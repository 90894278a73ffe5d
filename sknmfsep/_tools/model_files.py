"""Saving a fitted model as versioned JSON and arrays in one zip file, with no pickle."""

import hashlib
import io
import json
import math
import secrets
import zipfile
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from .. import __version__
from .._estimators.base import BaseSeparator
from .._estimators.composition import sole_separator, unwrap
from .._estimators.discriminative import START_PARAMETERS, DiscriminativeNMFSeparator
from .._estimators.stage import Stage
from .._estimators.supervised import SupervisedNMFSeparator
from .._estimators.views import View
from .._nmf.divergence import Divergence
from .._nmf.learning import Learned
from .._nmf.unrolled import Network
from .._utils.arrays import is_array, to_numpy
from .._utils.files import PathLike, atomic, refuse_overwriting
from ..frontends import FrontEnd, ScatteringTransformer, STFTTransformer

FORMAT, VERSION = "sknmfsep-model", 1
MAX_BYTES, _MAX_HEADER_BYTES, _MAX_ARRAYS = 2**30, 2**24, 10_000
_HEADER = "model.json"
_ELSEWHERE = "Save such a model with joblib.dump or skops.io.dump."

# The names in the file, here and in the fields of these classes, are the format. Renaming one
# needs a new version and a migration.
_CLASSES: dict[str, Any] = {
    "STFTTransformer": STFTTransformer,
    "ScatteringTransformer": ScatteringTransformer,
    "SupervisedNMFSeparator": SupervisedNMFSeparator,
    "DiscriminativeNMFSeparator": DiscriminativeNMFSeparator,
    "Stage": Stage,
    "View": View,
    "Learned": Learned,
    "Network": Network,
    "Divergence": Divergence,
}
_NAMES = {cls: name for name, cls in _CLASSES.items()}


def _encode(value: Any, arrays: list[np.ndarray]) -> Any:
    """Return JSON for a value, appending its arrays to `arrays`."""

    def each(items: dict[str, Any]) -> dict[str, Any]:
        return {name: _encode(item, arrays) for name, item in items.items()}

    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if is_array(value):
        arrays.append(to_numpy(value))
        return {"array": len(arrays) - 1}
    if isinstance(value, list):
        return [_encode(item, arrays) for item in value]
    if isinstance(value, tuple):
        return {"tuple": _encode(list(value), arrays)}
    if isinstance(value, dict):  # as pairs, since JSON turns integer keys into strings
        return {"dict": [_encode(list(pair), arrays) for pair in value.items()]}
    if isinstance(value, np.random.RandomState | np.random.Generator):
        return None  # the seed that it gave is saved with the fitted state
    if type(value) is Pipeline:
        return {"pipeline": [[name, _encode(unwrap(step), arrays)] for name, step in value.steps]}
    if type(value) not in _NAMES:
        raise ValueError(f"save_model cannot save a {type(value).__name__}. {_ELSEWHERE}")
    if is_dataclass(value):
        parameters = {field.name: getattr(value, field.name) for field in fields(value)}
    else:
        parameters = value.get_params(deep=False)
    entry = {"class": _NAMES[type(value)], "parameters": each(parameters)}
    if isinstance(value, BaseSeparator):
        entry["fitted"] = each({k: v for k, v in vars(value).items() if k.endswith("_")})
    return entry


def _decode(entry: Any, archive: zipfile.ZipFile) -> Any:
    def each(items: dict[str, Any]) -> dict[str, Any]:
        return {name: _decode(item, archive) for name, item in items.items()}

    if isinstance(entry, list):
        return [_decode(item, archive) for item in entry]
    if not isinstance(entry, dict):
        return entry
    if "array" in entry:
        return _read_array(archive, f"{entry['array']}.npy")
    if "tuple" in entry:
        return tuple(_decode(entry["tuple"], archive))
    if "dict" in entry:
        return dict(_decode(entry["dict"], archive))
    if "pipeline" in entry:
        return Pipeline([(name, _decode(step, archive)) for name, step in entry["pipeline"]])
    value = _CLASSES[entry["class"]](**each(entry["parameters"]))
    if isinstance(value, FrontEnd):
        return value.fit()
    if isinstance(value, BaseSeparator):
        value.__dict__.update({k: v for k, v in each(entry["fitted"]).items() if k.endswith("_")})
        _complete(value)
    return value


def _complete(separator: Any) -> None:
    """Fill in what the first release did not note of a fit."""
    missing: dict[str, Any] = {"fingerprints_": np.zeros(0, np.int64)}
    if isinstance(separator, SupervisedNMFSeparator):
        missing["usual_rms_"] = [0.0] * len(separator.sources_)
        missing["normalization_"] = separator.normalization
    else:
        missing["start_parameters_"] = {k: getattr(separator, k) for k in START_PARAMETERS}
        missing |= {"n_held_out_": 32, "interrupted_": False}
    vars(separator).update(missing | vars(separator))


def model_digest(separator: BaseSeparator) -> str:
    """Return text that two separators share only if they give the same output."""
    arrays: list[np.ndarray] = []
    try:
        total = hashlib.sha256(json.dumps(_encode(separator, arrays)).encode())
    except ValueError:  # a user's own class, whose outputs are then never taken for current
        return secrets.token_hex(32)
    for array in arrays:
        total.update(array.tobytes())
    return total.hexdigest()


def _read_array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    with archive.open(name) as file:
        np.lib.format.read_magic(file)
        shape, _, dtype = np.lib.format.read_array_header_1_0(file)
        if math.prod(shape) * dtype.itemsize > archive.getinfo(name).file_size:
            raise ValueError(f"{name} is shorter than its header says")
        file.seek(0)
        array = np.lib.format.read_array(file, allow_pickle=False)
    if array.dtype == np.float32 and not np.isfinite(array).all():
        raise ValueError(f"{name} holds NaN or infinity")
    return array


def save_model(model: Any, path: PathLike, *, overwrite: bool = True) -> None:
    """Save a fitted model in a file that every later release opens, and that holds no code.

    The file appears whole or not at all.

    Parameters
    ----------
    model : estimator
        A fitted separator, a pipeline of a front end and a separator, or a search over either, of
        which the best model is saved.
    path : str or path
        The exact name to write; ``.npz`` is the usual extension.
    overwrite : bool, default=True
        Whether to replace a file of that name.

    Examples
    --------
    >>> import tempfile
    >>> from sknmfsep import SupervisedNMFSeparator, load_model, save_model
    >>> from sknmfsep.datasets import load_demo_speech
    >>> separator = SupervisedNMFSeparator(8).fit(*load_demo_speech(return_X_y=True))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save_model(separator, f"{folder}/model.npz")
    ...     load_model(f"{folder}/model.npz").sources_.tolist()
    ['man', 'woman']
    """
    separator = sole_separator(model, "save_model", _ELSEWHERE)
    arrays: list[np.ndarray] = []
    header = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": __version__,
        "sample_rate": separator.sample_rate_,
        "sources": separator.output_names_,
        "model": _encode(unwrap(model), arrays),
    }
    text = json.dumps(header)
    if sum(array.nbytes + 256 for array in arrays) + len(text) > MAX_BYTES:
        raise ValueError(f"The model is larger than the 1 GiB that load_model opens. {_ELSEWHERE}")
    refuse_overwriting([Path(path)], overwrite=overwrite)
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(_HEADER, text)
        for index, array in enumerate(arrays):
            with archive.open(f"{index}.npy", "w") as file:
                np.lib.format.write_array(file, array, version=(1, 0), allow_pickle=False)
    try:
        _read(zipfile.ZipFile(content))
    except ValueError as error:
        raise ValueError(
            f"The model was not saved, as it could not be loaded again: {error}"
        ) from error
    with atomic(Path(path), overwrite=overwrite) as (part,):
        part.write_bytes(content.getbuffer())


def _read(archive: zipfile.ZipFile) -> Any:
    members = archive.infolist()
    if sum(member.file_size for member in members) > MAX_BYTES or len(members) > _MAX_ARRAYS:
        raise ValueError("it is too large, as a model holds at most 1 GiB in 10,000 arrays")
    if _HEADER not in archive.namelist() or archive.getinfo(_HEADER).file_size > _MAX_HEADER_BYTES:
        raise ValueError("it was not written by save_model")
    header = json.loads(archive.read(_HEADER))
    if header["format"] != FORMAT:
        raise ValueError("it was not written by save_model")
    if header["version"] > VERSION:
        raise ValueError(
            f"its format, version {header['version']}, is newer than this release's {VERSION}; "
            "upgrade sknmfsep"
        )
    model = _decode(header["model"], archive)
    # Parts that do not fit together fail here, not in the middle of a job.
    separator = sole_separator(model, "load_model")
    separator.mask_model().masks(separator.front_end_.analyse(np.zeros(1, np.float32)))
    return model


def load_model(path: PathLike) -> Any:
    """Open a file from :func:`save_model`. No code in it is run.

    Parameters
    ----------
    path : str or path
        The file, of at most 1 GiB.

    Returns
    -------
    model : estimator
        The fitted separator or pipeline, with its arrays in NumPy.
    """
    with open(path, "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                return _read(archive)
        except ValueError as error:
            raise ValueError(f"{path} cannot be opened as a model: {error}.") from error
        except Exception as error:  # damage can surface as nearly any error of zipfile or json
            raise ValueError(
                f"{path} is damaged, or is not a model from save_model ({error})."
            ) from error
