"""Using where the sources are, as array mathematics on spectra of several channels."""
