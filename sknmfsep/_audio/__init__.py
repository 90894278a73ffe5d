"""Checking, mixing, decoding and writing waveforms."""
