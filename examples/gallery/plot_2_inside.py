"""
Look inside the model
=====================

Atoms are spectra. On a scattering front end, their harmonics lie on a nearly logarithmic axis.
"""

from sklearn.pipeline import make_pipeline

from sknmfsep import ScatteringTransformer, SupervisedNMFSeparator
from sknmfsep.datasets import load_demo_speech
from sknmfsep.plotting import ComponentsDisplay, SeparationDisplay

clips, labels = load_demo_speech(return_X_y=True)
model = make_pipeline(ScatteringTransformer(), SupervisedNMFSeparator(40, random_state=0))
model.fit(clips[2:], labels[2:])
_ = ComponentsDisplay.from_estimator(model)

# %%
# The activations say when each atom sounds in a mixture. The masks follow from them.
_ = SeparationDisplay.from_estimator(model, clips[0] + clips[1])
