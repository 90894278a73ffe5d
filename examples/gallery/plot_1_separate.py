"""
Separate two voices
===================

Learn a dictionary for each voice from clean sentences, then split a mixture of two new ones.
"""

from IPython.display import Audio

from sknmfsep import SupervisedNMFSeparator
from sknmfsep.datasets import load_demo_speech, make_mixtures
from sknmfsep.plotting import SpectrogramDisplay

clips, labels = load_demo_speech(return_X_y=True)
separator = SupervisedNMFSeparator(random_state=0).fit(clips[2:], labels[2:])
X, y = make_mixtures(clips[:2], labels[:2])
man, woman = separator.transform(X)[0]
_ = SpectrogramDisplay.from_estimator(separator, X[0], y[0], pitch=True)

# %%
# The mixture:
Audio(X[0], rate=16000)

# %%
# The man:
Audio(man, rate=16000)

# %%
# The woman:
Audio(woman, rate=16000)
