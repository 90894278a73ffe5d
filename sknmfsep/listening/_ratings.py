"""From listeners' CSV files to mean opinion scores."""

import csv
import io
import json
import os
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from scipy import stats

from .._scoring.evaluation import ScoreTable
from .._utils.files import PathLike, read_text
from .._utils.parameters import check_choice

_COLUMNS = ("session", "stimulus", "quality", "intelligibility")
_SYSTEMS = ("clean", "estimate", "mixture")
_GROUPS = ("condition", "source", "tmr_db")

#: For each session, the condition, source, level and two ratings of all that it rated.
Ratings = dict[str, list[tuple[dict[str, Any], tuple[int, ...]]]]


def _clean(cell: str) -> str:
    return cell.replace("\ufeff", "").strip(" \t\xa0\x1a'\"").casefold()


def _rows(path: PathLike) -> Iterator[tuple[str, list[str]]]:
    """Yield each row's place and our columns, then its revision, wherever the header stands."""
    text = read_text(
        path, errors="replace"
    )  # only the listener's name, which is not used, can suffer
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        rows = ([_clean(cell) for cell in row] for row in reader)
        header = next((row for row in rows if set(_COLUMNS) <= set(row)), None)
        if header is not None:
            for row in rows:
                named = dict(reversed(list(zip(header, row))))
                cells = [named.get(name, "") for name in _COLUMNS]
                if set(_COLUMNS) <= set(row):  # files that were joined
                    header = row
                elif any(cells):
                    yield f"{path}, line {reader.line_num}", [*cells, named.get("revision", "")]
            return
    raise ValueError(
        f"{path} has no header with the columns {', '.join(_COLUMNS)}; save it as UTF-8 CSV."
    )


def _rating(text: str, where: str) -> int:
    with suppress(ValueError):
        if (value := float(text.replace(",", "."))) in range(1, 6):
            return int(value)
    raise ValueError(f"{where}: a rating is a whole number from 1 to 5; found {text!r}.")


def _revision(text: str, where: str) -> int | None:
    if not text:
        return None
    if whole := re.fullmatch(r"(\d+)([.,]0{1,2})?", text):
        return int(whole[1])
    raise ValueError(f"{where}: a revision is a whole number with no separators; found {text!r}.")


def _read_key(path: PathLike) -> dict[str, dict[str, Any]]:
    text = read_text(path)
    try:
        conditions = {
            name: {
                "condition": entry["condition"].strip().lower(),
                "source": entry["source"].strip(),
                "tmr_db": None if entry["tmr_db"] is None else float(entry["tmr_db"]),
            }
            for name, entry in json.loads(text).items()
        }
        for entry in conditions.values():
            check_choice(entry["condition"], "condition", _SYSTEMS)
        return conditions
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"{path} is not the .key.json file of a listening test.") from error


def _latest(answers: list[tuple[Any, tuple[int, ...], str]], stimulus: str) -> tuple[int, ...]:
    """Return the last of a listener's (revision, ratings, place) for one stimulus."""
    if all(revision is not None for revision, _, _ in answers):
        last = max(revision for revision, _, _ in answers)
        answers = [answer for answer in answers if answer[0] == last]
    _, values, first = answers[0]
    for _, others, where in answers:
        if others != values:
            raise ValueError(
                f"{where}: {stimulus} has other ratings in {first}, and no revision says which are "
                "later; keep one."
            )
    return values


def read_ratings(key: PathLike, ratings: PathLike | Sequence[PathLike]) -> Ratings:
    """Return each listener's final answers, and warn of tests that are incomplete."""
    conditions = _read_key(key)
    given: dict[str, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
    files = {}
    for path in [ratings] if isinstance(ratings, str | os.PathLike) else ratings:
        for where, (session, stimulus, *texts, revision) in _rows(path):
            if stimulus not in conditions:
                raise ValueError(f"{where}: the stimulus {stimulus!r} is not in the key {key}.")
            if not session:
                raise ValueError(f"{where}: the session is missing; restore that cell.")
            values = tuple(_rating(text, where) for text in texts)
            given[session][stimulus].append((_revision(revision, where), values, where))
            files[session] = path
    if not given:
        raise ValueError("The files hold no ratings.")
    final = {
        session: [(conditions[name], _latest(answers, name)) for name, answers in own.items()]
        for session, own in given.items()
    }
    if incomplete := [
        f"{session} in {files[session]} rated {len(own)} of {len(conditions)}"
        for session, own in final.items()
        if len(own) < len(conditions)
    ]:
        warnings.warn(
            f"Incomplete tests, whose ratings still count: {'; '.join(incomplete)}.", stacklevel=3
        )
    return final


def _half_width(values: np.ndarray) -> float:
    return stats.t.ppf(0.975, len(values) - 1) * stats.sem(values) if len(values) > 1 else np.nan


def opinion_scores(ratings: Ratings, by: str | Sequence[str] = _GROUPS) -> ScoreTable:
    """Return the mean over listeners of each listener's own mean, for each group of stimuli."""
    by = [by] if isinstance(by, str) else list(by)
    for name in by:
        check_choice(name, "by", _GROUPS)
    groups: dict[Any, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
    for session, answers in ratings.items():
        for condition, values in answers:
            groups[tuple(condition[name] for name in by)][session].append(values)
    rows = []
    for group in sorted(groups, key=lambda group: [(part is None, part) for part in group]):
        means = np.array([np.mean(own, axis=0) for own in groups[group].values()])
        scores = [value for scale in means.T for value in (scale.mean(), _half_width(scale))]
        rows.append((*(np.nan if part is None else part for part in group), len(means), *scores))
    names = [*by, "listeners", "mos_q", "mos_q_ci95", "mos_i", "mos_i_ci95"]
    return ScoreTable({name: np.array(column) for name, column in zip(names, zip(*rows))})


def summarize_ratings(
    key: PathLike, ratings: PathLike | Sequence[PathLike], *, by: str | Sequence[str] = _GROUPS
) -> ScoreTable:
    """Turn listeners' CSV files into mean opinion scores.

    The files may have been saved again by a spreadsheet. Where a listener saved more than once,
    the later answer counts, whatever the order of the files. A warning names incomplete tests.

    Parameters
    ----------
    key : str or path
        The key from :func:`write_listening_test`.
    ratings : path or sequence of paths
        The files that the page saved.
    by : str or sequence of str, default=("condition", "source", "tmr_db")
        The columns whose values make a row. "condition" alone gives one row per system: the clean
        clips, the estimates and the mixtures.

    Returns
    -------
    table : ScoreTable
        The columns in `by`, then ``listeners``, ``mos_q`` and ``mos_i``. ``mos_q_ci95`` and
        ``mos_i_ci95`` are the half-widths of Student's 95% intervals over the listeners' own means.
    """
    return opinion_scores(read_ratings(key, ratings), by)
