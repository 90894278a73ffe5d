"""From listeners' CSV files to mean opinion scores."""

import csv
import io
import json
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from scipy import stats

from .._scoring.evaluation import ScoreTable
from .._utils.files import PathLike, read_text

_COLUMNS = ("session", "stimulus", "quality", "intelligibility")


def _clean(cell: str) -> str:
    return cell.replace("\ufeff", "").strip(" \t\xa0\x1a'\"").casefold()


def _rows(path: PathLike) -> Iterator[tuple[str, list[str]]]:
    """Yield each row's place and our columns, from wherever the header stands."""
    text = read_text(
        path, errors="replace"
    )  # only the listener's name, which is not used, can suffer
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        rows = ([_clean(cell) for cell in row] for row in reader)
        header = next((row for row in rows if set(_COLUMNS) <= set(row)), None)
        if header is not None:
            for row in rows:
                cells = [row[i] if i < len(row) else "" for i in map(header.index, _COLUMNS)]
                if any(cells) and tuple(cells) != _COLUMNS:
                    yield f"{path}, line {reader.line_num}", cells
            return
    raise ValueError(
        f"{path} has no header with the columns {', '.join(_COLUMNS)}; save it as UTF-8 CSV."
    )


def _rating(text: str, where: str) -> int:
    with suppress(ValueError):
        if (value := float(text.replace(",", "."))) in range(1, 6):
            return int(value)
    raise ValueError(f"{where}: a rating is a whole number from 1 to 5; found {text!r}.")


def _read_key(path: PathLike) -> dict[str, tuple[str, str, float | None]]:
    text = read_text(path)
    try:
        return {
            name: (
                entry["condition"].strip().lower(),
                entry["source"].strip(),
                None if entry["tmr_db"] is None else float(entry["tmr_db"]),
            )
            for name, entry in json.loads(text).items()
        }
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"{path} is not the .key.json file of a listening test.") from error


def _half_width(values: np.ndarray) -> float:
    return stats.t.ppf(0.975, len(values) - 1) * stats.sem(values) if len(values) > 1 else np.nan


def summarize_ratings(key: PathLike, ratings: PathLike | Sequence[PathLike]) -> ScoreTable:
    """Turn listeners' CSV files into mean opinion scores.

    The files may have been saved again by a spreadsheet. A rating that appears twice counts once.

    Parameters
    ----------
    key : str or path
        The key from :func:`write_listening_test`.
    ratings : path or sequence of paths
        The files that the page saved.

    Returns
    -------
    table : ScoreTable
        A row for each ``condition``, ``source`` and ``tmr_db``, with ``listeners``, ``mos_q`` and
        ``mos_i``. ``mos_q_ci95`` and ``mos_i_ci95`` are the half-widths of Student's 95% intervals
        over the listeners' own means.
    """
    conditions = _read_key(key)
    given: dict[tuple[str, str], list[int]] = {}
    for path in [ratings] if isinstance(ratings, str | os.PathLike) else ratings:
        for where, (session, stimulus, *texts) in _rows(path):
            if stimulus not in conditions:
                raise ValueError(f"{where}: the stimulus {stimulus!r} is not in the key {key}.")
            if not session:
                raise ValueError(f"{where}: the session is missing; restore that cell.")
            values = [_rating(text, where) for text in texts]
            if given.setdefault((session, stimulus), values) != values:
                raise ValueError(f"{where}: {stimulus} has two ratings in this session; keep one.")
    if not given:
        raise ValueError("The files hold no ratings.")
    groups: dict[Any, dict[str, list[list[int]]]] = defaultdict(lambda: defaultdict(list))
    for (session, stimulus), values in given.items():
        groups[conditions[stimulus]][session].append(values)
    rows = []
    for condition, source, ratio in sorted(groups, key=lambda group: (*group[:2], group[2] or 0)):
        means = np.array(
            [np.mean(own, axis=0) for own in groups[condition, source, ratio].values()]
        )
        scores = [value for scale in means.T for value in (scale.mean(), _half_width(scale))]
        rows.append((condition, source, np.nan if ratio is None else ratio, len(means), *scores))
    names = [
        "condition",
        "source",
        "tmr_db",
        "listeners",
        "mos_q",
        "mos_q_ci95",
        "mos_i",
        "mos_i_ci95",
    ]
    return ScoreTable({name: np.array(column) for name, column in zip(names, zip(*rows))})
