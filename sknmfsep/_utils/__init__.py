"""Array libraries, threads and files: what every layer stands on."""
