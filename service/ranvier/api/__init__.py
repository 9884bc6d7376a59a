"""The routes and methods that callers see, and the codecs between their bytes and the engine."""
