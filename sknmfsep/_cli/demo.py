"""The whole job on the embedded voices."""

from argparse import Namespace
from itertools import count
from pathlib import Path

import numpy as np

from .._audio.writing import write_wav
from .._estimators.conversation import ConversationSeparator
from .._scoring.evaluation import evaluate
from ..datasets import load_demo_speech, make_conversation, make_mixtures
from .errors import say
from .outputs import check_outputs
from .splitting import talking_times

_HELD_OUT = 8


def demo(args: Namespace) -> None:
    """Train on some sentences, then separate mixtures and a conversation of the others."""
    free = (Path(f"sknmfsep-demo{f'-{n}' if n > 1 else ''}") for n in count(1))
    folder, data = (
        args.output or next(name for name in free if not name.exists()),
        load_demo_speech(),
    )
    sources = sorted(set(data.target.tolist()))
    names = ["mixture", *(f"{s}.{kind}" for kind in ("truth", "estimate") for s in sources)]
    names += ["conversation", *(f"conversation.{source}" for source in sources)]
    paths = [folder / f"{name}.wav" for name in names]
    check_outputs(args, *paths)
    talk = ConversationSeparator(random_state=0).fit(data.data[_HELD_OUT:], data.target[_HELD_OUT:])
    held_out = data.data[:_HELD_OUT], data.target[:_HELD_OUT]
    (X, y), (recording, _, _) = (
        make_mixtures(*held_out, random_state=0),
        make_conversation(*held_out, random_state=0),
    )
    mixed = [X, *y.swapaxes(0, 1), *np.swapaxes(talk.separator_.predict(X), 0, 1)]
    for path, audio in zip(paths, [*mixed, recording, *talk.predict([recording])[0]]):
        write_wav(path, audio.reshape(-1), data.sample_rate)
    say("Two voices at once:", evaluate(talk.separator_, X, y, metrics=("sdr", "sir", "sar")))
    times = talking_times(
        talk.predict_turns([recording])[0], sources, len(recording) / data.sample_rate
    )
    say("", "A conversation:", *times, "", *(f"Wrote {path}" for path in paths))
    say("These voices are synthetic, so these scores say nothing about real ones.")
