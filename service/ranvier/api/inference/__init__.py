"""The Open Inference Protocol's tensors, over REST and gRPC."""
