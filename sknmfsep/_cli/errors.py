"""How results and problems reach the terminal."""

import os
import sys
from typing import Any

#: Bad input, as opposed to a fault of ours, which keeps its traceback.
USER_ERRORS = (ValueError, OSError, ImportError, MemoryError)


def say(*lines: object, file: Any = None) -> None:
    """Print lines. If the reader has gone, as after ``| head``, the work goes on without it."""
    file = file or sys.stdout
    text = "\n".join(map(str, lines)).encode(file.encoding or "utf-8", "backslashreplace")
    try:
        print(text.decode(file.encoding or "utf-8"), file=file, flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), file.fileno())


def complain(problem: object, kind: str = "error") -> None:
    """Print a problem on one line."""
    if isinstance(problem, OSError) and problem.filename:
        problem = f"{problem.filename}: {problem.strerror}"
    say(f"sknmfsep: {kind}: {' '.join(str(problem).splitlines())}", file=sys.stderr)
