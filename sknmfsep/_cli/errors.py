"""How problems reach the terminal."""

import sys

#: Bad input, as opposed to a fault of ours, which keeps its traceback.
USER_ERRORS = (ValueError, OSError, ImportError, MemoryError)


def complain(problem: object, kind: str = "error") -> None:
    """Print a problem on one line."""
    if isinstance(problem, OSError) and problem.filename:
        problem = f"{problem.filename}: {problem.strerror}"
    print(f"sknmfsep: {kind}: {' '.join(str(problem).splitlines())}", file=sys.stderr)
