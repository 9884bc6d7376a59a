"""Sockets: HTTP and gRPC connections, and the listeners that accept them."""
