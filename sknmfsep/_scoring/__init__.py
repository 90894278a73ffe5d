"""Scorers, and tables of scores."""
