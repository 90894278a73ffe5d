"""The whole job on the embedded voices."""

from pathlib import Path

import numpy as np

from .._audio.writing import write_wav
from .._estimators.supervised import SupervisedNMFSeparator
from .._scoring.evaluation import ScoreTable, evaluate
from .._utils.files import PathLike, refuse_overwriting, refuse_unwritable
from ..datasets import load_demo_speech, make_mixtures

_HELD_OUT = 8


def run_demo(out_dir: PathLike, *, overwrite: bool) -> tuple[ScoreTable, list[Path]]:
    """Train, mix held-out sentences, separate them and write the audio, end to end."""
    demo = load_demo_speech()
    names = [
        "mixture",
        *(f"{s}.{kind}" for kind in ("truth", "estimate") for s in sorted({*demo.target})),
    ]
    paths = [Path(out_dir, f"{name}.wav") for name in names]
    refuse_overwriting(paths, overwrite=overwrite)
    refuse_unwritable(paths)
    separator = SupervisedNMFSeparator(random_state=0)
    separator.fit(demo.data[_HELD_OUT:], demo.target[_HELD_OUT:])
    X, y = make_mixtures(demo.data[:_HELD_OUT], demo.target[:_HELD_OUT], random_state=0)
    for path, audio in zip(paths, [X, *y.swapaxes(0, 1), *np.swapaxes(separator.predict(X), 0, 1)]):
        write_wav(path, audio.reshape(-1), demo.sample_rate)
    return evaluate(separator, X, y, metrics=("sdr", "sir", "sar")), paths
