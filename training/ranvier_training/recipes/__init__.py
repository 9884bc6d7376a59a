"""One short file per bundled model: `digits_cnn.py` holds the RECIPE for `digits-cnn`."""
