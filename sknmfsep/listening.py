"""Listening tests: a blind page for listeners, and a summary of their ratings."""

from ._pages.listening import write_listening_test
from ._pages.ratings import summarize_ratings

__all__ = ["summarize_ratings", "write_listening_test"]
