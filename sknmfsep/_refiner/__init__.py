"""The pretrained network that corrects a first separation, as array mathematics."""
