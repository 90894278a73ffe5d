"""
Separate live audio
===================

Blocks of any size go in, and the sources come out at most ``latency`` samples later.
"""

import numpy as np
from IPython.display import Audio

from sknmfsep import StreamingSeparator, SupervisedNMFSeparator
from sknmfsep.datasets import load_demo_speech
from sknmfsep.plotting import SpectrogramDisplay

clips, labels = load_demo_speech(return_X_y=True)
separator = SupervisedNMFSeparator(random_state=0).fit(clips[2:], labels[2:])
mixture = clips[0] + clips[1]

stream = StreamingSeparator(separator)
outputs = [stream.process(block) for block in mixture.reshape(-1, 256)]
sources = np.hstack([*outputs, stream.flush()])

difference = np.abs(sources - separator.transform([mixture])[0]).max()
print(f"Latency {1000 * stream.latency_seconds:.0f} ms; largest difference {difference:.0e}")
_ = SpectrogramDisplay(mixture, sources, names=stream.sources).plot()

# %%
# The woman, as streamed:
Audio(sources[1], rate=16000)
