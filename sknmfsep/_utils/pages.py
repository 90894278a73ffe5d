"""Putting audio, pictures and users' text into a page."""

import base64
import io
from collections.abc import Sequence
from html import escape
from pathlib import Path
from string import Template

import numpy as np

_HEAD = """<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
  body { font: 16px/1.5 system-ui, sans-serif; max-width: 64rem; margin: 2rem auto;
    padding: 0 1rem; overflow-wrap: anywhere; }
  h1, h2 { line-height: 1.2; }
  audio { width: 100%; }
  figure { margin: 0; }
  button, input, select { font: inherit; }
  :focus-visible { outline: 3px solid #1a5fb4; outline-offset: 1px; }
  .scrolls { overflow-x: auto; margin: 1rem 0; }
  table { border-collapse: collapse; font-size: 14px; overflow-wrap: normal; }
  th, td { padding: .2rem .6rem; text-align: right; border-bottom: 1px solid #ddd; }
  thead th { vertical-align: bottom; }
  tr > :first-child { position: sticky; left: 0; background: white; text-align: left;
    min-width: 4rem; max-width: 9rem; overflow-wrap: break-word; }
</style>
<script>
// One player at a time. The event does not bubble, so it is caught on its way down.
document.addEventListener("play", ({ target }) => {
  if (target.paused) return;
  for (const other of document.querySelectorAll("audio")) if (other !== target) other.pause();
}, true);
</script>"""


def data_uri(kind: str, content: bytes) -> str:
    """Return a URI that holds the content itself."""
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def audio_uri(audio: np.ndarray, sample_rate: int) -> str:
    """Return mono audio within full scale as lossless 16-bit FLAC or, if very short, WAV."""
    import soundfile

    # Chromium cannot play a FLAC file of only a block or two of 4096 samples.
    buffer, kind = io.BytesIO(), "flac" if len(audio) > 2 * 4096 else "wav"
    soundfile.write(buffer, audio, sample_rate, "PCM_16", format=kind)
    return data_uri(f"audio/{kind}", buffer.getvalue())


def scrolling(content: str, name: str) -> str:
    """Return HTML in a box that scrolls sideways on a narrow screen, also by keyboard."""
    label = escape(name)
    return f'<div class="scrolls" role="group" tabindex="0" aria-label="{label}">{content}</div>'


def table(cells: Sequence[Sequence[str]], name: str) -> str:
    """Return a table of text, whose first row is the header."""
    header, *rows = (
        f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in row)}</tr>"
        for row, tag in zip(cells, ["th", *["td"] * len(cells)])
    )
    return scrolling(f"<table><thead>{header}</thead><tbody>{''.join(rows)}</tbody></table>", name)


def fill(template: Path, **parts: str) -> str:
    """Return a page; the parts are HTML already, and ``$head`` is what all pages share."""
    return Template(template.read_text(encoding="utf-8")).safe_substitute(parts, head=_HEAD)
