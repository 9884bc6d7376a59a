"""From a trained network to the next version in a model repository."""
