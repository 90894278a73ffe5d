"""Saving a fitted model as versioned JSON and arrays in one zip file, with no pickle."""

import io
import json
import math
import zipfile
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from .. import __version__
from .._audio.blocks import Signal
from .._estimators.composition import flatten, sole_separator, unwrap
from .._stages.base import separate_signal
from .._utils.files import PathLike, atomic, refuse_overwriting
from .migration import from_version_1
from .model_format import ELSEWHERE, Encoder, decode

FORMAT, VERSION = "sknmfsep-model", 2
MAX_BYTES, _MAX_HEADER_BYTES, _MAX_ARRAYS = 2**30, 2**24, 10_000
_HEADER = "model.json"


def _read_array(archive: zipfile.ZipFile, name: str | None) -> np.ndarray:
    if name is None:
        return np.zeros(0, np.int64)
    with archive.open(name) as file:
        np.lib.format.read_magic(file)
        shape, _, dtype = np.lib.format.read_array_header_1_0(file)
        if math.prod(shape) * dtype.itemsize > archive.getinfo(name).file_size:
            raise ValueError(f"{name} is shorter than its header says")
        file.seek(0)
        array = np.lib.format.read_array(file, allow_pickle=False)
    if array.dtype in (np.float16, np.float32) and not np.isfinite(array).all():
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
    separator = sole_separator(model, "save_model", ELSEWHERE)
    encoder = Encoder()
    header = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": __version__,
        "sample_rate": separator.sample_rate_,
        "sources": separator.output_names_,
        "model": encoder.parameter(unwrap(model), ""),
    }
    refuse_overwriting([Path(path)], overwrite=overwrite)
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_HEADER), json.dumps(header))
        for name, array in encoder.arrays.items():
            with archive.open(name, "w") as file:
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
    entry = from_version_1(header["model"]) if header["version"] == 1 else header["model"]
    model = decode(entry, cache(partial(_read_array, archive)))
    separator = sole_separator(model, "load_model")
    # A later release may fill in a front end's defaults differently; the saved values hold.
    for front_end in flatten(model)[-2:-1]:
        if front_end.signature() != separator.front_end_.signature():
            front_end.set_params(**separator.front_end_.settings()).fit()
    # Parts that do not fit together fail here, not in the middle of a job.
    if separator.model_.n_outputs > 1:
        separate_signal(separator.model_, Signal(np.zeros((1, 1), np.float32)))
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
