"""Score who talks when in real meetings.

FOLDER holds WAV files, and RTTM files that say who talks in them, as pyannote.audio's tests/data.
"""

import argparse
import warnings
from collections import defaultdict
from pathlib import Path

import numpy as np
from common import RATE, row
from scipy.ndimage import maximum_filter1d
from scipy.optimize import linear_sum_assignment

from sknmfsep import ConversationSeparator
from sknmfsep.datasets import load_audio

STEP, EXAMPLE_STEPS = 160, 300


def as_flags(turns, n_steps):
    """Return (n_talkers, n_steps): who talks in each 10 ms."""
    flags = defaultdict(lambda: np.zeros(n_steps, bool))
    for start, stop, name in turns:
        flags[name][round(100 * start) : round(100 * stop)] = True
    return np.array([flags[name] for name in sorted(flags)])


def errors(truth, said):
    """Count the wrong steps in the best order of talkers, and the true steps, away from changes."""
    judged = ~maximum_filter1d(np.diff(truth, prepend=False), 51)
    said = np.pad(said, ((0, len(truth) - len(said)), (0, 0)))
    costs = ((truth[:, None] != said) & judged[:, None]).sum(axis=2)
    return costs[linear_sum_assignment(costs)].sum(), (truth & judged).sum()


def models(audio, truth):
    """Yield a model fitted on each person's first 3 s alone, and one that gets no labels."""
    steps, alone = audio[: truth.shape[1] * STEP].reshape(-1, STEP), truth & (truth.sum(0) == 1)
    examples = [steps[own][:EXAMPLE_STEPS].ravel() for own in alone]
    yield ConversationSeparator(random_state=0).fit(examples, range(len(truth)), unlabeled=[audio])
    yield ConversationSeparator(n_speakers=len(truth), random_state=0).fit([audio])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder, meetings, totals = parser.parse_args().folder, defaultdict(list), []
    warnings.simplefilter("ignore", UserWarning)
    for path in folder.glob("*.rttm"):
        for _, name, _, start, length, *_, who, _, _ in map(
            str.split, path.read_text().splitlines()
        ):
            meetings[name].append((float(start), float(start) + float(length), who))
    row("Turn error", ["talkers", "3 s of labels", "no labels"])
    for path in sorted(folder.glob("*.wav")):
        if path.stem not in meetings:
            continue
        audio = load_audio(path)[0]
        truth = as_flags(meetings[path.stem], len(audio) // STEP)
        # A talker who is never alone for a second gives nothing to learn from.
        if len(truth) > 1 and (truth & (truth.sum(0) == 1)).sum(axis=1).min() >= RATE // STEP:
            found = (model.predict_turns([audio])[0] for model in models(audio, truth))
            totals.append([errors(truth, as_flags(turns, truth.shape[1])) for turns in found])
            row(path.stem, [len(truth), *(f"{wrong / true:.0%}" for wrong, true in totals[-1])])
    row("All", ["", *(f"{wrong / true:.0%}" for wrong, true in np.sum(totals, axis=0))])


if __name__ == "__main__":
    main()
