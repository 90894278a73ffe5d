"""One page with a conversation's timeline, and players for its tracks."""

import os
from html import escape
from pathlib import Path
from urllib.parse import quote

from .._utils.files import PathLike, write_text
from .._utils.pages import fill, table
from ..plotting._timeline import spans_by_talker

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")


def _clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{rest:02}" if hours else f"{minutes}:{rest:02}"


def _link(track: Path, page: PathLike) -> str:
    try:
        relative = Path(os.path.relpath(track, Path(page).parent))
    except ValueError:  # on another Windows drive
        return Path(track).absolute().as_uri()
    return quote(os.fsencode(relative.as_posix()))


def _lane(row: int, name: str, spans: list[tuple[float, float]], seconds: float) -> str:
    bars = "".join(f'<rect x="{a:.3f}" width="{b - a:.3f}" height="1"/>' for a, b in spans)
    return (
        f'<div class="name" id="name{row}">{escape(name)}</div>'
        f'<div class="lane" role="slider" tabindex="0" aria-labelledby="name{row}" '
        f'aria-valuemin="0" aria-valuemax="{seconds:.3f}" aria-valuenow="0">'
        f'<svg viewBox="0 0 {seconds:.3f} 1" preserveAspectRatio="none" '
        f'fill="{_COLOURS[row % len(_COLOURS)]}">{bars}</svg></div>'
    )


def _player(name: str, link: str) -> str:
    return (
        f"<figure><figcaption>{escape(name)}</figcaption>"
        f'<audio controls preload="metadata" aria-label="{escape(name)}" src="{link}"></audio>'
        f'<p class="missing" role="alert" hidden>This browser cannot play <a href="{link}">the '
        "track</a>. If you moved the page, move the tracks with it.</p></figure>"
    )


def write_conversation_report(
    path: PathLike,
    *,
    title: str,
    turns: list[tuple[float, float, str]],
    seconds: float,
    tracks: dict[str, Path],
) -> None:
    """Write a page with who talks when, each person's talking time and their tracks.

    Parameters
    ----------
    path : str or path
        The page, which is replaced whole.
    title : str
        Its heading, such as the recording's name.
    turns : list of (start, end, label)
        In seconds.
    seconds : float
        The length of the recording.
    tracks : dict of str to Path
        Each talker's audio file. The page links to these by relative paths, and holds no audio.
    """
    # The talkers with tracks come first, so that a lane and its player have the same index.
    spans, length = spans_by_talker(turns, tracks), max(seconds, 0.001)
    rows = [["Talker", "Talking time", "Share of the recording", "Turns"]]
    for name, own in spans.items():
        talking = sum(end - start for start, end in own)
        rows.append([str(name), _clock(talking), f"{talking / length:.0%}", str(len(own))])
    page = fill(
        Path(__file__).with_suffix(".html"),
        title=escape(title),
        length=_clock(seconds),
        seconds=f"{length:.3f}",
        lanes="".join(_lane(i, str(name), spans[name], length) for i, name in enumerate(spans)),
        players="".join(_player(str(name), _link(track, path)) for name, track in tracks.items()),
        times=table(rows, "Talking time"),
    )
    write_text(path, page)
