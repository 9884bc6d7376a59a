"""Bytes to values and back: JSON, raw tensors and compression."""
