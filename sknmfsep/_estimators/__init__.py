"""Estimators, which validate, delegate and store."""
