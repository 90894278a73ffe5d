"""Listening tests: a blind page for listeners, and a summary of their ratings."""

from ._page import write_listening_test
from ._ratings import summarize_ratings

__all__ = ["summarize_ratings", "write_listening_test"]
