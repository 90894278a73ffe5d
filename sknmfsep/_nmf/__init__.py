"""Non-negative factorisation of frames, knowing nothing of audio or of scikit-learn.

Frames are rows: ``frames ~ activations @ atoms``. The solvers see frames of unit norm, which is
what makes them indifferent to scale and lets their floors be constants.
"""
