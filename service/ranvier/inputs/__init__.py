"""Preparing images and text. Training imports these modules too, so both sides agree."""
