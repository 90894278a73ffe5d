"""Labels in rows and columns, as Audacity and spreadsheets save them."""

import csv
import re
from collections.abc import Iterator
from typing import NamedTuple

from .regions import TIME, Region, seconds_in

_AUDACITY_LINE = re.compile(rf"{TIME}\s+{TIME}(?:\s+(.*))?")
_UNIT = re.compile(r"[(\[]?(s|secs?|seconds)[)\]]?", re.IGNORECASE)
_DELIMITERS = "\t;,"
# Words of a header row, the surest first.
_STARTS = ("start", "begin", "onset", "tmin", "xmin", "from", "in")
_STOPS = ("end", "stop", "offset", "tmax", "xmax", "to", "out")
_DURATIONS = ("duration", "dur", "length")
_NAMES = ("speaker", "talker", "source", "who", "person", "label", "name", "annotation", "text")


class _Columns(NamedTuple):
    start: int = 0
    stop: int = 1
    name: int = 2
    stop_is_duration: bool = False
    #: The cells of the header row, or 0 if there is none.
    width: int = 0


class _Row(NamedTuple):
    number: int
    cells: list[str]


def _audacity_cells(line: str) -> list[str]:
    if not (match := _AUDACITY_LINE.fullmatch(line.strip(" \t"))):
        return [line] if line.strip('" \t') else []
    name = (match[3] or "").split("\t")[0].strip()
    if len(name) > 1 and name[0] == name[-1] == '"':
        name = name[1:-1].replace('""', '"')
    return [match[1], match[2], name]


def _rows(lines: list[str], delimiter: str | None) -> list[_Row]:
    """Return the rows that hold something. Without a delimiter, they are Audacity's."""
    if delimiter is None:
        rows = [_Row(n, _audacity_cells(line)) for n, line in enumerate(lines, start=1)]
    else:
        reader = csv.reader((f"{x}\n" for x in lines), delimiter=delimiter, skipinitialspace=True)
        rows, number = [], 1
        try:
            for cells in reader:
                rows.append(_Row(number, [cell.strip() for cell in cells]))
                number = reader.line_num + 1
        except csv.Error:
            return []
    # A backslash starts the frequencies of a spectral selection.
    return [r for r in rows if any(r.cells) and not r.cells[0].lstrip('" \t').startswith("\\")]


def _header(cells: list[str]) -> _Columns | None:
    words = [re.findall(r"[A-Z]?[a-z]+|[A-Z]+", cell.replace("time", " ")) for cell in cells]
    taken: list[int] = []

    def find(keys: tuple[str, ...]) -> int | None:
        for key in keys:
            places = [n for n, found in enumerate(words) if key in map(str.lower, found)]
            if places := [n for n in places if n not in taken]:
                taken.append(min(places, key=lambda n: len(words[n])))
                return taken[-1]
        return None

    start, stop, duration, name = map(find, (_STARTS, _STOPS, _DURATIONS, _NAMES))
    end = duration if stop is None else stop
    if start is None or end is None:
        return None
    if name is None:
        others = [n for n, cell in enumerate(cells) if cell and n not in taken]
        name = next((n for n in others if n > end), others[-1] if others else len(cells))
    return _Columns(start, end, name, stop is None, len(cells))


def _times(row: _Row, columns: _Columns) -> tuple[float, float] | None:
    if len(row.cells) <= max(columns.start, columns.stop):
        return None
    start, stop = seconds_in(row.cells[columns.start]), seconds_in(row.cells[columns.stop])
    if start is None or stop is None:
        return None
    return start, start + stop if columns.stop_is_duration else stop


def _is_title(line: str) -> bool:
    """Tell text above the table from a first row that is mistyped."""
    cells = [cell for cell in re.split(r"[\t;]|,(?! )", line) if cell.strip('" ')]
    numbers = [seconds_in(cell) is not None for cell in cells]
    starts_with_time = re.match(r'[\s"]*-?\d*[.,:][\d:]+([.,]\d{3})?([\s,;"]|$)', line)
    has_end = re.match(r'\s*\S+\s+"?\d*[.,]\d+"?\s', line)
    has_cells = (len(cells) > 2 and any(numbers)) or numbers[:1] == [True]
    return not (starts_with_time or has_end or has_cells)


def _table(lines: list[str], delimiter: str | None) -> tuple[list[_Row], _Columns]:
    """Return the rows below any title and header, and what their columns hold."""
    rows, columns, first = _rows(lines, delimiter), _Columns(), 0
    for index, row in enumerate(rows):
        line = lines[row.number - 1]
        if _times(row, columns) or _AUDACITY_LINE.fullmatch(line.strip()):
            break
        header = _header(row.cells if delimiter else row.cells[0].split())
        if header and (delimiter or header[:3] == (0, 1, 2)):
            columns, first = header, index + 1
        elif index == first and columns.width:
            first += bool(_UNIT.fullmatch("".join(row.cells[columns.start :][:1])))
        elif index == first:
            first += _is_title(line)
    return rows[first:] if columns.width else rows[first:] or rows, columns


def table_regions(text: str, path: str) -> Iterator[Region]:
    """Yield the regions of an Audacity label file, or of a table with any usual delimiter."""
    lines = [line.replace("\xa0", " ").strip(" \x1a") for line in text.split("\n")]
    tables = {delimiter: _table(lines, delimiter) for delimiter in (None, *_DELIMITERS)}

    def merit(delimiter: str | None) -> tuple[bool, int, bool]:
        rows, columns = tables[delimiter]
        count = sum(_times(row, columns) is not None for row in rows)
        # Among equals, a header's delimiter comes first, and then Audacity's own form.
        return bool(count and columns.width), count, bool(columns.width and delimiter)

    delimiter = max(tables, key=merit)
    rows, columns = tables[delimiter]
    for row in rows:
        where, line = f"{path}, line {row.number}", lines[row.number - 1].strip()
        name = "".join(row.cells[columns.name : columns.name + 1])
        if (times := _times(row, columns)) is None or "\n" in name:
            raise ValueError(
                f"{where}: expected a start and an end in seconds and a label, separated by tabs, "
                f"commas or semicolons; found {line[:60]!r}."
            )
        # Decimal commas between commas, or a column of row numbers, would shift the cells.
        if any(row.cells[columns.width or 3 :]) and seconds_in(name) is not None:
            raise ValueError(
                f"{where}: it is not clear which numbers in {line[:60]!r} are the times. Write "
                "decimal points, and name every column in a header row, such as start,end,speaker."
            )
        yield Region(*times, name, where)
