"""From clean clips to fitted stages: sampling, augmentation, the loop and held-out scores."""
