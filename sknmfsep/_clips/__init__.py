"""Validating and mixing waveforms."""
