"""One file per architecture. Each has a frozen dataclass of options whose `build` makes the network."""
