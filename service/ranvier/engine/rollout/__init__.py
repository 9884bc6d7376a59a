"""Judges a new version by real requests."""
