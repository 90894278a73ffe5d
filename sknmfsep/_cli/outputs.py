"""Checking a command's outputs before its work."""

from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path

from .._utils.files import PathLike, refuse_collisions, refuse_overwriting, refuse_unwritable


def check_outputs(args: Namespace, *outputs: Path | None, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse outputs that collide, exist without --force, are inputs, or cannot be written."""
    paths = [path for path in outputs if path is not None]
    given = [getattr(args, name, None) for name in ("model", "audio", "labels", "key", "noise")]
    refuse_collisions(paths, list(map(str, paths)))
    refuse_overwriting(paths, overwrite=args.force, inputs=[*filter(None, given), *inputs])
    refuse_unwritable(paths)
