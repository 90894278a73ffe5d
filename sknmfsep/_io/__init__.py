"""Model files, and separating files and streams."""
