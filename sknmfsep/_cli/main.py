"""The entry point, which turns errors into one line and an exit status."""

import signal
import warnings
from collections.abc import Sequence

from .errors import USER_ERRORS, complain
from .parser import build_parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    # Unwinding on a request to stop removes the temporary files. nohup's choice stands.
    stops = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    previous = {stop: signal.getsignal(stop) for stop in stops}
    try:
        for stop in stops:
            if previous[stop] != signal.SIG_IGN:
                signal.signal(stop, signal.default_int_handler)
        args = build_parser().parse_args(argv)
        from . import commands  # only now, so that --help does not wait for scikit-learn

        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: complain(message, "warning")
            return getattr(commands, args.command)(args) or 0
    except (KeyboardInterrupt, Exception) as error:
        if _interrupted(error):
            complain("interrupted")
            return 130
        if not isinstance(error, USER_ERRORS):
            raise
        complain(error)
        return 1
    finally:
        for stop, handler in previous.items():
            signal.signal(stop, handler)


def _interrupted(error: BaseException | None) -> bool:
    """Ctrl-C in the middle of an import can surface as another error."""
    return error is not None and (
        isinstance(error, KeyboardInterrupt) or _interrupted(error.__cause__ or error.__context__)
    )
