"""Make the picture and the audio on the manual's front page, from the demo voices.

python examples/make_front_page.py doc/_static
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import soundfile

from sknmfsep import ConversationSeparator
from sknmfsep.datasets import load_demo_speech, make_conversation

RATE, SECONDS = 16000, 14

clips, labels = load_demo_speech(return_X_y=True)
recording, _, _ = make_conversation(clips[:20], labels[:20], overlap=0.3, random_state=0)
separator = ConversationSeparator(n_speakers=2, random_state=0).fit([recording])
tracks = dict(zip(separator.output_names_, separator.transform([recording])[0]))

folder = Path(sys.argv[1])
figure, axes = plt.subplots(3, sharex=True, sharey=True, figsize=(9, 2.8), layout="constrained")
for ax, color, (name, audio) in zip(
    axes, ["0.35", "C0", "C1"], ({"recording": recording} | tracks).items()
):
    shown = audio[: SECONDS * RATE]
    soundfile.write(folder / f"{name}.mp3", shown, RATE)
    steps = shown.reshape(-1, 160)
    ax.fill_between(np.arange(len(steps)) / 100, steps.min(axis=1), steps.max(axis=1), color=color)
    ax.set(yticks=[], xlim=(0, SECONDS))
    ax.set_ylabel(name, rotation=0, ha="right", va="center")
    ax.spines[["top", "right", "left"]].set_visible(False)
axes[-1].set_xlabel("Time (s)")
figure.savefig(folder / "conversation.png", dpi=100)
