"""The wavelet-scattering transform."""
