"""How each task is taught: its data, batches, loss and validation. A recipe adds the network and schedule."""
