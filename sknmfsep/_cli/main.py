"""The entry point, which turns errors into one line and an exit status."""

import signal
import warnings
from collections.abc import Sequence
from functools import cache, partial
from importlib import import_module

from .errors import USER_ERRORS, complain
from .parser import parse


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    # Unwinding on a request to stop removes the temporary files. nohup's choice stands.
    stops = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    previous = {stop: signal.getsignal(stop) for stop in stops}
    try:
        for stop in stops:
            if previous[stop] != signal.SIG_IGN:
                signal.signal(stop, signal.default_int_handler)
        args = parse(argv)
        # Only now, so that --help does not wait for scikit-learn.
        command = getattr(import_module(f".{args.module}", __package__), args.command)
        with warnings.catch_warnings():
            # A file that is read several times would repeat its warning.
            once = cache(partial(complain, kind="warning"))
            warnings.showwarning = lambda message, *_, **__: once(str(message))
            return command(args) or 0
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
