"""Scores an exported model through the serving code. Nothing here needs PyTorch."""
