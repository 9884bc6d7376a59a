"""One short file per model that `ranvier train` makes: `digits_cnn.py` holds the RECIPE for `digits-cnn`."""
