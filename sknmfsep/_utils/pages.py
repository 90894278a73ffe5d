"""Putting audio, pictures and users' text into a page."""

import base64
import io
from collections.abc import Sequence
from html import escape
from pathlib import Path
from string import Template

import numpy as np


def data_uri(kind: str, content: bytes) -> str:
    """Return a URI that holds the content itself."""
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def audio_uri(audio: np.ndarray, sample_rate: int) -> str:
    """Return mono audio within full scale as lossless 16-bit FLAC."""
    import soundfile

    buffer = io.BytesIO()
    soundfile.write(buffer, audio, sample_rate, "PCM_16", format="FLAC")
    return data_uri("audio/flac", buffer.getvalue())


def table(cells: Sequence[Sequence[str]]) -> str:
    """Return a table of text, whose first row is the header."""
    rows = (
        "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row)
        for row, tag in zip(cells, ["th", *["td"] * len(cells)])
    )
    return f"<table>{''.join(f'<tr>{row}</tr>' for row in rows)}</table>"


def fill(template: Path, **parts: str) -> str:
    """Return a page; the parts are HTML already."""
    return Template(template.read_text(encoding="utf-8")).safe_substitute(parts)
