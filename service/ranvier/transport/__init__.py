"""Connections: the HTTP lane, the ASGI app and gRPC."""
