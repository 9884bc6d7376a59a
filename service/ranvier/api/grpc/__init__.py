"""gRPC's conventions and its services."""
