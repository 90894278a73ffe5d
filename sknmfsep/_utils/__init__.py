"""Arrays, threads, configuration and files: what every layer stands on."""
