"""Judges new versions and canaries by real requests."""
