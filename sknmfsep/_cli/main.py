"""The entry point, which turns errors into one line and an exit status."""

import signal
import warnings
from collections.abc import Sequence

from .errors import USER_ERRORS, complain
from .parser import build_parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    args = build_parser().parse_args(argv)
    from . import commands  # only now, so that --help does not wait for scikit-learn

    # Unwinding on a request to stop removes the temporary files.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: complain(message, "warning")
            return getattr(commands, args.command)(args) or 0
    except USER_ERRORS as error:
        complain(error)
        return 1
    except KeyboardInterrupt:
        complain("interrupted")
        return 130
    finally:
        signal.signal(signal.SIGTERM, previous)
