"""Bytes to typed calls and back. An HTTP route is one handler, which the lane and the ASGI app both call."""
