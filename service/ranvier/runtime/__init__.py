"""Sessions, batching and the model repository. Knows tensors, not tasks or HTTP."""
