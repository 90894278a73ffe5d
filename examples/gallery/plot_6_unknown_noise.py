"""
Remove an unknown noise
=======================

The denoiser needs no examples of the voice or of the noise.
"""

import numpy as np
from IPython.display import Audio

from sknmfsep import SupervisedNMFSeparator, load_denoiser
from sknmfsep.datasets import load_demo_speech
from sknmfsep.plotting import SpectrogramDisplay

clips, labels = load_demo_speech(return_X_y=True)
speech, *training = clips[labels == "woman"]
whine = np.sin(2 * np.pi * 1150 * np.arange(len(speech)) / 16000)
noisy = speech + 0.04 * (whine + np.random.default_rng(0).standard_normal(len(speech)))

denoiser = load_denoiser()
_ = SpectrogramDisplay.from_estimator(denoiser, noisy)

# %%
# Before:
Audio(noisy, rate=16000)

# %%
# After:
Audio(denoiser.transform([noisy])[0][0], rate=16000)

# %%
# To keep a source that need not be speech, train on that source alone and add a few free atoms.
# They take the noise from the pauses, which works best for steady noises.
separator = SupervisedNMFSeparator(n_free_components=4, random_state=0)
separator.fit(training, ["woman"] * len(training))
Audio(separator.transform([noisy])[0][0], rate=16000)
