"""
Train for separation
====================

Discriminative training starts from the supervised model, and improves it on fresh mixtures.
The budget here is a quarter of the default, to keep the example short.
"""

from IPython.display import Audio

from sknmfsep import DiscriminativeNMFSeparator, SupervisedNMFSeparator
from sknmfsep.datasets import load_demo_speech
from sknmfsep.metrics import evaluate
from sknmfsep.plotting import MixingLevelDisplay, TrainingCurveDisplay

clips, labels = load_demo_speech(return_X_y=True)
models = {
    "supervised": SupervisedNMFSeparator(random_state=0),
    "discriminative": DiscriminativeNMFSeparator(max_iter=300, random_state=0),
}
for model in models.values():
    model.fit(clips[8:], labels[8:])
_ = TrainingCurveDisplay.from_estimator(models["discriminative"])

# %%
# The man's scores on held-out sentences, from 10 dB under the woman to 10 dB over her:
levels = [-10, -5, 0, 5, 10]
tables = {name: evaluate(m, clips[:8], labels[:8], tmr_db=levels) for name, m in models.items()}
_ = MixingLevelDisplay(tables, ["sdr", "sir"], source="man").plot()

# %%
# The man, separated by the trained model:
Audio(models["discriminative"].transform([clips[0] + clips[1]])[0][0], rate=16000)
